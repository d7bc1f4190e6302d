package acquire

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
)

// ErrReleased is the Err of a lease that was released.
var ErrReleased = errors.New("the lease was released")

// Lease is the winner of a race. It is safe for concurrent use.
type Lease struct {
	// Index says which candidate won.
	Index int
	// Resource is the relative name of its request, which the kind's ParseRef accepts.
	Resource string
	// Machines are its VMs or TPU workers, as they were when it won.
	Machines []capq.Machine

	race  *race
	held  context.Context // its cause is why the lease ended
	end   context.CancelCauseFunc
	guard func()
}

func newLease(ctx context.Context, r *race, machines []capq.Machine) *Lease {
	l := &Lease{Index: r.winner.index, Resource: r.winner.Resource(), Machines: machines, race: r}
	l.held, l.end = context.WithCancelCause(context.WithoutCancel(ctx))
	l.guard = sync.OnceFunc(func() {
		go func() {
			ctx, cancel := r.winner.Client().UntilClose(l.held)
			defer cancel()
			l.end(r.winner.Guard(ctx))
		}()
	})
	return l
}

// Outcomes returns the present outcome of each candidate, in order.
func (l *Lease) Outcomes() []Outcome { return l.race.outcomes() }

// Done returns a channel that is closed when any of the machines is lost, the
// request is deleted, the lease is released or the client is closed. From its
// first call, the machines are read every 30 seconds.
func (l *Lease) Done() <-chan struct{} {
	l.guard()
	return l.held.Done()
}

// Err returns nil until Done is closed, and then why: [capq.ErrUnfulfilled] for
// lost machines, [capq.ErrNotFound], [ErrReleased] or [capq.ErrClosed].
func (l *Lease) Err() error { return context.Cause(l.held) }

// Release destroys the winner's machines and request, and waits for that and
// for the cleanup of the losers. Its error names each thing that is left.
//
// The work goes on if ctx ends, and Release may be repeated. If ctx has ended
// already, as in a deferred call after an interrupt, Release waits for up to
// the client's CleanupTimeout. A nil Lease has nothing to release.
func (l *Lease) Release(ctx context.Context) error {
	if l == nil {
		return nil
	}
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = l.race.cleanupContext(ctx)
		defer cancel()
	}
	return l.release(ctx, l.race.entries)
}

// release ends the lease, and sees to the cleanups of entries, among which must be the winner.
func (l *Lease) release(ctx context.Context, entries []*entry) error {
	l.end(ErrReleased)
	var errs []error
	for _, e := range entries {
		e.clean(ctx)
	}
	for _, e := range entries {
		e.awaitCleanup(ctx)
		switch o := e.outcome(); {
		case o.Fate == Cleaning:
			cause := lro.Interrupted(ctx, nil)
			errs = append(errs, &capq.Error{Verb: "acquire.Release", Resource: o.Resource, Err: cause,
				Message: fmt.Sprintf("%v; it is still being removed, for as long as the client is open", cause)})
		case o.Fate == Left, o.Fate == Spared && !e.Standing().Running:
			errs = append(errs, o.CleanupErr)
		}
	}
	return errors.Join(errs...)
}
