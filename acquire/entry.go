package acquire

import (
	"context"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
)

// An entry is one candidate in a race. A goroutine of its own does its calls,
// and posts what it learns.
type entry struct {
	*race
	lifecycle.Ticket
	index    int
	start    chan struct{} // closed to have it queued
	finished chan struct{} // closed when its goroutine has ended
	stop     context.CancelFunc
	blind    bool // it could not be read; this belongs to its goroutine, and then to its cleanup

	// These belong to the race's goroutine, which holds mu to write those that outcome reads.
	surveyed, queued, out        bool
	startedAt, readyAt, vacateBy time.Time
	standing                     lifecycle.Standing
	status                       capq.Status
	err                          error
	contested                    bool // it was seen fulfilled in a race that has replicas
	stalls                       int  // how often its machines could not be read
	reported                     string

	// These are guarded by mu.
	cleanup *core.Cleanup
	spared  error
}

func (e *entry) racing() bool { return !e.startedAt.IsZero() && !e.out }

func (e *entry) enter() {
	ctx, stop := context.WithCancel(e.ctx)
	e.stop = stop
	earlier := e.Client().Cleanups(e.Resource())
	go func() {
		defer close(e.finished)
		if err := e.compete(ctx, earlier); ctx.Err() == nil {
			e.post(func() { e.fail(err) })
		}
	}()
}

// compete returns why the candidate failed, unless ctx ends first.
func (e *entry) compete(ctx context.Context, earlier []*core.Cleanup) error {
	// What an earlier race is still removing must not be attached to.
	for _, cleanup := range earlier {
		select {
		case <-cleanup.Done():
		case <-ctx.Done():
			return nil
		}
	}
	// Detached, because a request left by a crashed call must be found even to be withdrawn.
	survey, cancel := e.Client().Detach(ctx)
	found, err := e.Find(survey)
	if cancel(); err != nil {
		e.blind = lro.Transient(err)
		return err
	}
	if !found {
		e.post(func() { e.surveyed = true })
		select {
		case <-e.start:
		case <-ctx.Done():
			return nil
		}
		deadline, _ := ctx.Deadline()
		if err := e.Queue(ctx, deadline); err != nil {
			return err
		}
	}
	standing := e.Standing()
	e.post(func() { e.admit(standing) })
	return e.Follow(ctx, func(s capq.Status) { e.post(func() { e.observe(s) }) })
}

func (e *entry) begin() {
	e.mu.Lock()
	e.startedAt = time.Now()
	e.mu.Unlock()
	e.nextStart = e.startedAt.Add(e.Stagger)
	close(e.start)
	e.notify()
}

// admit notes that the candidate has a request.
func (e *entry) admit(standing lifecycle.Standing) {
	e.mu.Lock()
	e.standing, e.surveyed, e.queued = standing, true, true
	e.mu.Unlock()
	if e.startedAt.IsZero() && !e.out {
		e.begin()
	}
	e.observe(standing.Status)
}

func (e *entry) observe(s capq.Status) {
	// A watch may post what a direct read has already overtaken.
	if e.out || (!e.readyAt.IsZero() && s.Phase != capq.PhaseReady && s.Err == nil) {
		return
	}
	e.mu.Lock()
	e.status = s
	e.mu.Unlock()
	if s.Phase != capq.PhaseReady {
		e.readyAt = time.Time{}
	} else if e.readyAt.IsZero() {
		e.readyAt = time.Now()
	}
	e.notify()
}

func (e *entry) fail(err error) {
	if e.racing() {
		e.nextStart = time.Time{}
	}
	e.retire(err)
}

// retire takes the candidate out of the race and, unless it won, starts its cleanup.
func (e *entry) retire(err error) {
	if e.out {
		return
	}
	e.stop()
	e.mu.Lock()
	e.out, e.surveyed, e.err = true, true, err
	e.contested = !e.readyAt.IsZero() && slices.ContainsFunc(e.entries, func(o *entry) bool { return o.standing.Attached })
	e.mu.Unlock()
	if e != e.winner {
		e.clean(e.ctx)
	}
	if err != nil {
		e.notify()
	}
}

func (e *entry) outcome() Outcome {
	e.mu.Lock()
	defer e.mu.Unlock()
	o := Outcome{Index: e.index, Resource: e.Resource(), Fate: NotStarted, Status: e.status, Attached: e.standing.Attached, Err: e.err}
	var ended bool
	if e.cleanup != nil {
		ended, o.CleanupErr = e.cleanup.Result()
	}
	switch {
	case e.spared != nil:
		o.Fate, o.CleanupErr = Spared, e.spared
	case o.CleanupErr != nil:
		o.Fate = Left
	case e.cleanup != nil && !ended:
		o.Fate = Cleaning
	case e.startedAt.IsZero():
	case ended:
		o.Fate = Gone
	case e == e.winner:
		o.Fate = Won
	default:
		o.Fate = Racing
	}
	return o
}

// notify calls OnChange if the outcome differs from the last it was given.
func (e *entry) notify() {
	if e.OnChange == nil {
		return
	}
	if o := e.outcome(); o.String() != e.reported {
		e.reported = o.String()
		e.OnChange(o)
	}
}
