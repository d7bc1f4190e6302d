package acquire

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// shortWait is the longest that the others are held up by one slow candidate.
	shortWait = 5 * time.Second
	// vacateWithin is how long a candidate that timed out keeps its place in flight.
	vacateWithin = 30 * time.Second
)

// A race is one call of First. One goroutine, the caller's, makes all its decisions.
type race struct {
	Options
	ctx       context.Context // also ends when a client closes
	unhold    func()
	entries   []*entry
	events    chan func() // run by the race's goroutine
	began     time.Time
	nextStart time.Time

	decided chan struct{} // closed once winner is final
	winner  *entry
	mu      sync.Mutex // guards what an Outcome is made from
}

func newRace(ctx context.Context, opts Options, candidates []capq.Candidate) (*race, error) {
	all, err := tickets(opts, candidates)
	if err != nil {
		return nil, err
	}
	r := &race{Options: opts, ctx: ctx, events: make(chan func()), decided: make(chan struct{}), began: time.Now()}
	var undo []func()
	r.unhold = func() {
		for _, f := range undo {
			f()
		}
	}
	held := map[*core.Client]bool{}
	for i, t := range all {
		r.entries = append(r.entries, &entry{race: r, Ticket: t, index: i, start: make(chan struct{}), finished: make(chan struct{})})
		if c := t.Client(); !held[c] {
			release, err := c.Hold()
			if err != nil {
				r.unhold()
				return nil, refusal(err)
			}
			var cancel func()
			r.ctx, cancel = c.UntilClose(r.ctx)
			undo, held[c] = append(undo, release, cancel), true
		}
	}
	return r, nil
}

// settings are those of the first candidate's client.
func (r *race) settings() *core.Settings { return r.entries[0].Client().Settings() }

// cleanupContext is for waiting on cleanups when ctx may have ended.
func (r *race) cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), r.settings().CleanupTimeout)
}

func (r *race) run() (lease *Lease, err error) {
	ctx, span := r.settings().StartSpan(r.ctx, "acquire.First")
	defer func() { r.settings().EndSpan(span, err) }()
	r.ctx = ctx
	for _, e := range r.entries {
		e.enter()
	}
	// Deferred too, so that a panic in OnChange leaks nothing.
	conclude := sync.OnceFunc(func() {
		close(r.decided)
		for _, e := range r.entries {
			e.retire(nil)
		}
	})
	defer func() {
		if conclude(); lease == nil && r.winner != nil {
			r.winner.clean(ctx)
		}
	}()
	machines := r.contest()
	var cause error
	if ctx.Err() != nil {
		cause = lro.Interrupted(ctx, nil)
	}
	conclude()
	if r.winner == nil {
		r.awaitCleanups(r.settings().CleanupTimeout)
		return nil, &Error{Err: cause, Outcomes: r.outcomes()}
	}
	span.SetAttributes(attribute.String("capq.resource", r.winner.Resource()))
	r.winner.notify()
	r.awaitCleanups(shortWait)
	return newLease(ctx, r, machines), nil
}

// contest runs until there is a winner, whose machines it returns, or there can be none.
func (r *race) contest() []capq.Machine {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for r.ctx.Err() == nil && slices.ContainsFunc(r.entries, func(e *entry) bool { return !e.out }) {
		var alarms []time.Time
		if best := r.best(); best == nil {
			alarms = r.schedule()
		} else if due := r.dueTime(best); time.Now().Before(due) {
			alarms = []time.Time{due}
		} else if machines := r.confirm(); r.winner != nil {
			return machines
		} else {
			continue
		}
		if timer.Stop(); len(alarms) > 0 {
			timer.Reset(time.Until(slices.MinFunc(alarms, time.Time.Compare)))
		}
		select {
		case event := <-r.events:
			event()
		case <-timer.C:
		case <-r.ctx.Done():
		}
	}
	return nil
}

// schedule starts and times out the candidates that are due, and returns when it must run again.
func (r *race) schedule() (alarms []time.Time) {
	now := time.Now()
	pending := func(t time.Time) bool {
		if now.Before(t) {
			alarms = append(alarms, t)
		}
		return now.Before(t)
	}
	// A request left by an earlier call may make the others needless.
	if slices.ContainsFunc(r.entries, func(e *entry) bool { return !e.surveyed }) && pending(r.began.Add(shortWait)) {
		return alarms
	}
	inFlight := 0
	for _, e := range r.entries {
		if e.racing() && r.CandidateTimeout > 0 && !pending(e.startedAt.Add(r.CandidateTimeout)) {
			e.vacateBy = now.Add(vacateWithin)
			e.retire(ErrCandidateTimeout)
			alarms = append(alarms, now) // that may have been the last
		}
		if e.racing() || pending(e.vacateBy) {
			inFlight++
		}
	}
	for _, e := range r.entries {
		if e.out || e.racing() {
			continue
		}
		if (r.MaxInFlight > 0 && inFlight >= r.MaxInFlight) || pending(r.nextStart) {
			break
		}
		e.begin()
		if inFlight++; r.CandidateTimeout > 0 {
			pending(now.Add(r.CandidateTimeout))
		}
	}
	return alarms
}

// post has the race's goroutine run event, unless the race is over.
func (r *race) post(event func()) {
	select {
	case r.events <- event:
	case <-r.decided:
	}
}

func (r *race) outcomes() []Outcome {
	outcomes := make([]Outcome, len(r.entries))
	for i, e := range r.entries {
		outcomes[i] = e.outcome()
	}
	return outcomes
}

func (r *race) awaitCleanups(limit time.Duration) {
	timeout, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for _, e := range r.entries {
		if e != r.winner {
			e.awaitCleanup(timeout)
			e.notify()
		}
	}
}
