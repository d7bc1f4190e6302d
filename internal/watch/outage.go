package watch

import (
	"math/rand/v2"
	"time"

	"github.com/capq-go/capq/internal/lro"
)

// In an outage a list stands in for its targets. A feed that never lists stays
// as quiet by spreading their gets, so that one goes about every probePace.
const probePace = 10 * time.Second

// outagePause notes that a get of t has failed, and returns how much longer than usual to pause.
func (f *feed[K, T]) outagePause(t *target[K, T], err error) time.Duration {
	if !f.source.NeverList {
		return 0
	}
	f.failing[t] = err
	others := len(f.failing) - 1
	return rand.N(2*probePace*time.Duration(others) + 1)
}

// endOutage sends the other targets back to their usual pauses, as a get of t has been answered.
func (f *feed[K, T]) endOutage(t *target[K, T]) {
	delete(f.failing, t)
	for other, err := range f.failing {
		if other.cancel == nil {
			f.sched.by(&other.get, time.Now().Add(lro.Pause(other.failures, err)))
		}
	}
	clear(f.failing)
}
