package capqtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Effect is what a [Fault] does to a call.
type Effect string

// The effects.
const (
	Reply         Effect = "reply"          // an HTTP error with Fault.Status; the default
	Throttle      Effect = "throttle"       // a rate limit, as that service reports one
	Drop          Effect = "drop"           // the connection is cut
	Hang          Effect = "hang"           // no answer until the caller gives up
	Truncate      Effect = "truncate"       // half of a reply
	Garble        Effect = "garble"         // HTTP 200 with a page of HTML
	FailOperation Effect = "fail-operation" // the operation ends in Fault.Failure, and changes nothing
	SlowOperation Effect = "slow-operation" // the change is made, but its operation runs for Fault.Delay longer
	Unreachable   Effect = "unreachable"    // a list says that its location cannot be reached
)

// Fault makes some calls go wrong. The first that matches a call applies.
type Fault struct {
	// Method and Path choose the calls. Path is a regular expression, which may
	// match any part of the URL's path. Empty matches all.
	Method, Path string
	// Times is how often the fault strikes. Zero is no limit.
	Times int
	// Rate, if set, is the chance of striking each call, drawn from Seed.
	Rate float64
	Seed uint64

	Effect Effect
	// Committed lets the call take effect, so that only its reply goes wrong.
	// With Delay, it takes effect that much later.
	Committed bool
	Delay     time.Duration

	// Status is for Reply, and defaults to 503. Body replaces Google's usual one.
	Status int
	Body   string
	// RetryAfter sets that header.
	RetryAfter time.Duration
	// Failure is for FailOperation.
	Failure Failure
}

type fault struct {
	Fault
	path   *regexp.Regexp
	random *rand.Rand
	struck int
}

// Inject adds a fault. It panics if the fault is malformed, as that is a mistake in the test.
func (e *Emulator) Inject(f Fault) {
	if err := e.inject(f); err != nil {
		panic("capqtest: " + err.Error())
	}
}

func (e *Emulator) inject(f Fault) error {
	path, err := regexp.Compile(f.Path)
	switch {
	case err != nil:
		return err
	case !slices.Contains([]Effect{"", Reply, Throttle, Drop, Hang, Truncate, Garble, FailOperation, SlowOperation, Unreachable}, f.Effect):
		return fmt.Errorf("no effect is named %q", f.Effect)
	case !(f.Rate >= 0 && f.Rate <= 1) || f.Times < 0 || (f.Status != 0 && (f.Status < 200 || f.Status > 599)):
		return errors.New("a fault needs a rate of 0 to 1, times of 0 or more, and a status of 200 to 599")
	}
	defer e.lock()()
	e.faults = append(e.faults, &fault{Fault: f, path: path, random: rand.New(rand.NewPCG(f.Seed, uint64(len(e.faults))))})
	return nil
}

// ClearFaults removes every fault.
func (e *Emulator) ClearFaults() {
	defer e.lock()()
	e.faults = nil
}

func (w *world) strike(req *http.Request) *fault {
	for _, f := range w.faults {
		if (f.Times == 0 || f.struck < f.Times) && (f.Method == "" || f.Method == req.Method) &&
			f.path.MatchString(req.URL.Path) && (f.Rate == 0 || f.random.Float64() < f.Rate) {
			f.struck++
			return f
		}
	}
	return nil
}

// call serves one API call, with any fault, and records it.
func (e *Emulator) call(req *http.Request, body []byte) reply {
	defer e.lock()()
	record := Call{Time: e.now, Method: req.Method, Path: req.URL.Path, Query: req.URL.Query(), Body: string(body)}
	x := &exchange{Emulator: e, ctx: req.Context(), method: req.Method, url: req.URL, query: record.Query, body: body}
	for name, values := range req.Header { // in process, nothing has made the names canonical
		if strings.EqualFold(name, "X-Goog-FieldMask") {
			x.maskText = strings.Join(values, ",")
		}
	}
	x.findRoute()
	var r reply
	if f := e.strike(req); f != nil {
		r = f.apply(x)
	} else if x.overRate() {
		r = rateLimited(isTPU(req.URL.Path)).reply(isTPU(req.URL.Path))
	} else {
		r = x.serve()
	}
	if r.effect != Drop && r.effect != Hang {
		record.Status = r.status
	}
	if len(e.calls) >= 2*callsKept {
		e.calls = slices.Clone(e.calls[callsKept:])
	}
	e.calls = append(e.calls, record)
	return r
}

func (f *fault) apply(x *exchange) reply {
	switch f.Effect {
	case FailOperation:
		x.doom = &f.Failure
		return x.serve()
	case SlowOperation:
		x.stall = f.Delay
		return x.serve()
	case Unreachable:
		x.unreachable = true
		return x.serve()
	default:
	}
	r := reply{status: http.StatusOK, body: []byte(`{"kind":"compute#operation"}`)}
	if f.Committed && f.Delay > 0 {
		ended, cancel := context.WithCancel(x.ctx)
		cancel() // nobody waits for the answer
		x.ctx = ended
		x.after(f.Delay, func() { x.serve() })
	} else if f.Committed {
		r = x.serve()
	}
	tpu := isTPU(x.url.Path)
	switch f.Effect {
	case Throttle:
		r = rateLimited(tpu).reply(tpu)
	case Garble:
		r = reply{status: http.StatusOK, body: []byte("<html><body>Please sign in to the network.</body></html>")}
	case "", Reply:
		status := f.Status
		if status == 0 {
			status = http.StatusServiceUnavailable
		}
		r = withStatus(status, "").reply(tpu)
		if f.Body != "" {
			r.body = []byte(f.Body)
		}
	default:
	}
	r.effect, r.retryAfter = f.Effect, f.RetryAfter
	return r
}
