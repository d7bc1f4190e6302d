package capqtest

import (
	"net/http"
	"strings"
	"time"
)

// A bucket is a set of calls that share a rate limit.
type bucket struct {
	tpu, write      bool
	project, region string
}

// A window counts the calls to one bucket in one minute of the clock.
type window struct {
	start time.Time
	calls int
}

// overRate counts the call, and reports whether its bucket is empty.
func (x *exchange) overRate() bool {
	if x.rateLimit < 0 {
		return false
	}
	readsByPost := strings.HasSuffix(x.path, "/listManagedInstances") || strings.HasSuffix(x.path, "/wait")
	b := bucket{tpu: x.isTPU(), write: x.method != http.MethodGet && !readsByPost, project: x.project, region: x.region()}
	current, minute := x.windows[b], x.now.Truncate(time.Minute)
	if !current.start.Equal(minute) {
		current = window{start: minute}
	}
	current.calls++
	x.windows[b] = current
	return current.calls > x.rateLimit
}
