package acquire

import (
	"context"
	"errors"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
)

func (e *entry) withdraw(ctx context.Context) error {
	<-e.finished
	defer e.post(func() { e.vacateBy = time.Time{} })
	if err := e.findAtLast(ctx); err != nil {
		return err
	}
	standing := e.Standing()
	destroy := e.mayDestroy(standing)
	err := e.Withdraw(ctx, destroy)
	if destroy || !errors.Is(err, capq.ErrFulfilled) {
		return err
	}
	err = &capq.Error{Verb: "acquire.First", Resource: e.Resource(), Err: capq.ErrFulfilled,
		Message: "its machines still run, as another call may be using them; if nothing uses them, Delete it with capq.DestroyMachines()"}
	e.settings().Log.WarnContext(ctx, "capq: spared running machines", "resource", e.Resource())
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spared = err; standing.Running {
		return nil // they were never this call's to clean up
	}
	return err
}

// mayDestroy reports whether no other call can be using the candidate's machines.
func (e *entry) mayDestroy(standing lifecycle.Standing) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e == e.winner:
		return true
	case standing.Running:
		return false
	case e.winner != nil && e.err == nil:
		return true // it was beaten, by a rule that every replica follows
	}
	return !standing.Attached && !e.contested
}

// findAtLast looks for a request from an earlier call, if an outage has kept the race from doing so.
func (e *entry) findAtLast(ctx context.Context) error {
	var backoff lro.Backoff
	for e.blind {
		_, err := e.Find(ctx)
		if e.blind = lro.Transient(err) || ctx.Err() != nil; !e.blind {
			break
		}
		select {
		case <-e.decided:
			return &capq.Error{Verb: "acquire.First", Resource: e.Resource(), Err: errors.Join(capq.ErrOutcomeUnknown, err),
				Message: "it could not be read, so a request from an earlier call may remain"}
		case <-time.After(backoff.Next(err)):
		}
	}
	return nil
}

// clean starts the cleanup, unless it is under way or has succeeded. For the winner, that is its release.
func (e *entry) clean(ctx context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cleanup != nil {
		if _, err := e.cleanup.Result(); err == nil || e.spared != nil {
			return
		}
	}
	e.cleanup = e.Client().Clean(ctx, e.Resource(), e.withdraw)
}

func (e *entry) awaitCleanup(ctx context.Context) {
	e.mu.Lock()
	cleanup := e.cleanup
	e.mu.Unlock()
	select {
	case <-cleanup.Done():
	case <-ctx.Done():
	}
}
