package acquire

import (
	"context"
	"errors"
	"time"

	"github.com/capq-go/capq"
)

func (e *entry) withdraw(ctx context.Context) error {
	<-e.finished
	defer e.post(func() { e.vacateBy = time.Time{} })
	standing := e.Standing()
	won := func() bool {
		select {
		case <-e.decided:
			return e.winner != nil
		default:
			return false
		}
	}
	destroy := !standing.Attached || (won() && (e == e.winner || !standing.Running))
	err := e.Withdraw(ctx, destroy)
	if destroy || !errors.Is(err, capq.ErrFulfilled) {
		return err
	}
	if !standing.Running {
		// It may be a replica's winner, unless this call gets one of its own.
		if <-e.decided; won() {
			return e.Withdraw(ctx, true)
		}
	}
	err = &capq.Error{Verb: "acquire.First", Resource: e.Resource(), Err: capq.ErrFulfilled,
		Message: "its machines still run, as another call made the request; if nothing uses them, Delete it with capq.DestroyMachines()"}
	e.settings().Log.WarnContext(ctx, "capq: spared running machines", "resource", e.Resource())
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.spared = err; standing.Running {
		return nil // they were never this call's to clean up
	}
	return err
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
