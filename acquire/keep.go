package acquire

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// minRequeue also gives a person who is deleting the VMs time to delete the request.
	minRequeue = 15 * time.Second
	maxRequeue = 10 * time.Minute
)

// Keep yields a lease from [First], and a new one each time the last is lost to
// preemption or expiry. The loop's body may run until [Lease.Done], or return at
// once: the next lease is sought only when the last is lost.
//
// Between races Keep pauses for 15 seconds or more, growing to about 10 minutes
// while they fail or their leases are brief. It ends with an error when ctx
// ends, when a person deletes or cancels a request, when a lost lease cannot be
// released, or when trying again cannot help. However the loop ends, the lease
// is released first, for up to the client's CleanupTimeout; the client's Close
// reports anything that is left.
//
// Google does not say who deleted a request, so Keep takes any other program for
// a person. Run one Keep for a set of names, and do not Sweep them: Keep removes
// its own dead requests.
func Keep(ctx context.Context, opts Options, candidates ...capq.Candidate) iter.Seq2[*Lease, error] {
	return func(yield func(*Lease, error) bool) {
		k := keeper{yield: yield}
		for !k.stopped {
			if err := k.round(ctx, opts, candidates); err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

type keeper struct {
	yield   func(*Lease, error) bool
	stopped bool // by the loop's body
	backoff gax.Backoff
}

// round is one race and the life of its lease. An error ends the loop.
func (k *keeper) round(ctx context.Context, opts Options, candidates []capq.Candidate) error {
	r, err := newRace(ctx, opts, candidates)
	if err != nil {
		return err
	}
	defer r.unhold()
	lease, err := r.run()
	if failed, ok := errors.AsType[*Error](err); ok {
		if !worthRepeating(failed) {
			return err
		}
		r.settings().Log.WarnContext(ctx, "capq: every candidate failed; will queue again", "cause", r.settings().Label(err))
		if gax.Sleep(r.ctx, minRequeue+k.jitter()) != nil {
			return lro.Interrupted(r.ctx, err)
		}
		return nil
	}
	if err := k.hold(r, lease); err != nil || k.stopped {
		return err
	}
	if gax.Sleep(r.ctx, k.jitter()) != nil {
		return lro.Interrupted(r.ctx, nil)
	}
	return nil
}

// hold yields a lease, and releases it once it is lost or the loop ends.
func (k *keeper) hold(r *race, lease *Lease) (err error) {
	defer func() {
		// The losers are waited for only at the end, so that a slow one delays no race.
		entries := []*entry{r.winner}
		if err != nil || k.stopped {
			entries = r.entries
		}
		ctx, cancel := r.cleanupContext(r.ctx)
		defer cancel()
		// A release that is only slow goes on in the background.
		if left := lease.release(ctx, entries); !k.stopped && (err != nil || r.winner.outcome().Fate == Left) {
			err = errors.Join(err, left)
		}
	}()
	// The body may be deaf to ctx, or itself call Close, so this cannot wait for it to return.
	defer context.AfterFunc(r.ctx, func() {
		lease.end(lro.Interrupted(r.ctx, nil))
		if r.winner.Client().Closed() {
			r.winner.clean(r.ctx)
			r.unhold()
		}
	})()

	began, lost := time.Now(), lease.Done()
	if k.stopped = true; !k.yield(lease, nil) { // set first, in case of a panic
		return nil
	}
	k.stopped = false
	<-lost
	if time.Since(began) > maxRequeue {
		k.backoff = gax.Backoff{}
	}
	return afterLoss(r, lease)
}

// afterLoss returns an error unless the service took the lease.
func afterLoss(r *race, lease *Lease) error {
	if byPerson(lease.Err()) && !expired(lease) {
		return stoppedBy(lease.Err())
	}
	if r.ctx.Err() != nil || gax.Sleep(r.ctx, minRequeue) != nil {
		return lro.Interrupted(r.ctx, nil)
	}
	if !errors.Is(lease.Err(), ErrReleased) {
		look, cancel := context.WithTimeout(r.ctx, minRequeue)
		defer cancel()
		if _, err := r.winner.Peek(look); errors.Is(err, capq.ErrNotFound) && !r.winner.Standing().Outlived() {
			return stoppedBy(err)
		}
	}
	r.settings().Log.InfoContext(r.ctx, "capq: lease lost; will queue again", "resource", lease.Resource)
	return nil
}

func (k *keeper) jitter() time.Duration {
	k.backoff.Initial, k.backoff.Max = minRequeue, maxRequeue
	return k.backoff.Pause()
}

func stoppedBy(err error) error {
	return fmt.Errorf("capq: acquire: not queueing again, as someone ended the request: %w", err)
}

func byPerson(err error) bool {
	return errors.Is(err, lifecycle.ErrByUser) || errors.Is(err, capq.ErrNotFound)
}

// expired reports whether the run has reached its end, which Google may put down to the user.
func expired(l *Lease) bool {
	return !errors.Is(l.Err(), capq.ErrNotFound) && slices.ContainsFunc(l.Machines, func(m capq.Machine) bool {
		return !m.TerminationTime.IsZero() && time.Until(m.TerminationTime) < time.Minute
	})
}

// worthRepeating reports whether another race could end otherwise, and nobody has asked for a stop.
func worthRepeating(failed *Error) bool {
	hopeful := false
	for _, o := range failed.Outcomes {
		if o.Fate == Spared || (o.Fate == Left && !errors.Is(o.CleanupErr, capq.ErrOutcomeUnknown)) || (o.Status.State != "" && byPerson(o.Err)) {
			return false
		}
		hopeless := !errors.Is(o.Err, capq.ErrUnfulfilled) && slices.ContainsFunc(
			[]error{capq.ErrInvalid, capq.ErrPermission, capq.ErrAlreadyExists, capq.ErrNotFound},
			func(class error) bool { return errors.Is(o.Err, class) })
		hopeful = hopeful || !hopeless
	}
	return hopeful && failed.Err == nil
}
