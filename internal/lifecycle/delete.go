package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// A removal is the taking away of one request.
type removal[T any] struct {
	destroy, keep bool
	// id, or else only, says which request is meant. With neither, it is the one first read.
	id   string
	only func(*T) bool
	// members are machines known to be the request's, to destroy even if it has gone.
	members []string
	created time.Time

	address   names.Ref // where changes are sent
	pinned    bool
	requestID string // of a change that is to be sent again
	acted     bool   // a change was sent in the current state
}

// Delete takes a request away from whatever state it is in.
func (k *Kind[T]) Delete(ctx context.Context, c *capq.Client, ref names.Ref, opts []capq.DeleteOption) error {
	return k.do(ctx, c, "Delete", ref, named, func(ctx context.Context, x *call[T]) error {
		r := removal[T]{destroy: slices.Contains(opts, capq.DestroyMachines()), keep: slices.Contains(opts, capq.KeepMachines())}
		switch {
		case r.destroy && r.keep:
			return names.Invalid("DeleteOption", "DestroyMachines and KeepMachines exclude each other")
		case r.keep && k.Force != nil:
			return names.Invalid("DeleteOption", "KeepMachines is for the Compute kinds: TPU nodes cannot outlive their request")
		}
		return x.remove(ctx, r)
	})
}

// remove reads the request and takes one step, over and over, until a read says
// that it is gone. So it never acts on a state that it has not just seen.
func (x *call[T]) remove(ctx context.Context, r removal[T]) error {
	r.address, r.pinned = x.ref, r.id != ""
	if r.pinned && names.IsNumber(r.id) {
		r.address = x.ref.Named(r.id) // cannot hit a new request of the same name
	}
	var backoff lro.Backoff
	var state string
	var trouble error
	for {
		v, info, err := x.get(ctx)
		moved := err == nil && info.Status.State != state
		switch {
		case Gone(err):
			return x.removed(ctx, &r)
		case err == nil && !r.means(v, info):
			theirs := x.Members(v)
			r.members = slices.DeleteFunc(slices.Clone(r.members), func(name string) bool { return slices.Contains(theirs, name) })
			return x.removed(ctx, &r)
		case ctx.Err() != nil:
			return lro.Interrupted(ctx, cmp.Or(trouble, err))
		case err != nil && !lro.Transient(err):
			return err
		case err != nil:
			trouble = err
		case !moved && trouble != nil && !passing(trouble):
			return trouble // refused, and not for having lost a race
		default:
			if moved {
				state, r.acted, r.requestID, backoff = info.Status.State, false, "", lro.Backoff{}
			} else if Gone(trouble) {
				r.address = x.ref // it is there, but not by its ID
			}
			r.id, r.created = info.ID, info.Created
			err = x.step(ctx, &r, v, info)
			if errors.Is(err, capq.ErrFulfilled) {
				return err
			}
			// An attempt that the context cut short says less than the one before.
			if ctx.Err() == nil || moved || trouble == nil {
				trouble = err
			}
		}
		if !moved || lro.Transient(trouble) || ctx.Err() != nil {
			if err := backoff.Sleep(ctx, trouble); err != nil {
				return err
			}
		}
	}
}

func (r *removal[T]) means(v *T, info Info) bool {
	if r.id != "" {
		return info.ID == r.id
	}
	return r.only == nil || r.only(v)
}

// passing reports whether a change that was refused is worth sending again.
func passing(err error) bool {
	is := func(class error) bool { return errors.Is(err, class) }
	if lro.Transient(err) || is(capq.ErrWrongState) || is(capq.ErrNotFound) || is(capq.ErrAlreadyExists) {
		return true
	}
	_, refusedOutright := errors.AsType[*lro.Failure](err)
	return !refusedOutright && !is(capq.ErrPermission) && !is(capq.ErrInvalid) && !is(capq.ErrQuota)
}

// step does the one thing that brings a request in this state nearer to gone.
func (x *call[T]) step(ctx context.Context, r *removal[T], v *T, info Info) error {
	remove := x.Remove
	if r.destroy && x.Force != nil {
		remove = x.Force
	}
	switch info.Status.Phase {
	case capq.PhaseQueued, capq.PhaseUnknown:
		if x.Revoke == nil {
			break
		}
		// A new state that cannot be cancelled may be final, but it may also have VMs.
		if err := x.send(ctx, r, x.Revoke); info.Status.Phase != capq.PhaseUnknown || !r.keep || !errors.Is(err, capq.ErrWrongState) {
			return err
		}
	case capq.PhaseReady:
		if err := x.dispose(ctx, r, v); err != nil {
			return err
		}
	case capq.PhaseEnded:
		if info.Status.State == "CANCELLED" {
			r.members = nil // it made none, whereas a failure may have left some
		}
	case capq.PhaseProvisioning:
		// Google does not say whether force works here, so ask once.
		if r.destroy && x.Force != nil && !r.acted {
			if err := x.send(ctx, r, remove); !errors.Is(err, capq.ErrInvalid) {
				return err
			}
		}
		return x.awaitChange(ctx, info)
	case capq.PhaseCreating, capq.PhaseStopping, capq.PhaseDeleting:
		return x.awaitChange(ctx, info)
	}
	return x.send(ctx, r, remove)
}

// dispose deals with the machines of a fulfilled request, before it is deleted.
func (x *call[T]) dispose(ctx context.Context, r *removal[T], v *T) error {
	switch {
	case r.keep, r.destroy && x.Force != nil:
		return nil
	case x.Force != nil:
		return fmt.Errorf("%w and its nodes are running; pass capq.DestroyMachines() to destroy them with it "+
			"(capq.KeepMachines() is only for the Compute kinds)", capq.ErrFulfilled)
	case !r.destroy:
		return fmt.Errorf("%w, and deleting it would leave billing any VMs that it still has; pass capq.DestroyMachines() "+
			"to destroy them, or capq.KeepMachines() to leave them running", capq.ErrFulfilled)
	}
	if members := x.Members(v); members != nil {
		r.members = members
	}
	if r.members == nil {
		return fmt.Errorf("%w, but %w, as it does not list their names; nothing was changed", capq.ErrFulfilled, capq.ErrMachinesUnknown)
	}
	if err := x.destroy(ctx, r.members, r.created); err != nil {
		return err
	}
	r.members, r.keep = nil, true
	return nil
}

// send makes one attempt at a change, and gives its operation time to finish.
func (x *call[T]) send(ctx context.Context, r *removal[T], change Change) error {
	switch {
	case r.requestID != "":
	case r.pinned && !r.acted:
		// Replicas that remove the same request agree on the ID, so the service may drop repeats.
		r.requestID = uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s %s %s %t", x.path(), r.id, x.last.State, r.destroy)).String()
	default:
		r.requestID = uuid.NewString()
	}
	x.requestID = r.requestID
	op, err := lro.Once(ctx, x.c.Poller(), x.change(change, r.address, r.requestID))
	if lro.Transient(err) {
		return err
	}
	r.requestID, r.acted = "", true
	if err != nil {
		return err
	}
	x.await(ctx, op)
	return op.Err
}

// await gives an operation a while to finish. It is only a hint of when to read
// again, so failing to poll it is no error.
func (x *call[T]) await(ctx context.Context, op *lro.Operation) {
	const patience = 90 * time.Second
	for start := time.Now(); !op.Done && time.Since(start) < patience; {
		if x.c.Poller().Follow(ctx, op) != nil {
			return
		}
	}
}

// removed finishes once the request is gone.
func (x *call[T]) removed(ctx context.Context, r *removal[T]) error {
	if r.destroy && x.Force == nil && len(r.members) > 0 {
		// A group that is not found took its VMs with it.
		if err := x.destroy(ctx, r.members, r.created); err != nil && !Gone(err) {
			return fmt.Errorf("the request is gone, but not its VMs: %w", err)
		}
	}
	if r.acted {
		x.log(ctx, slog.LevelInfo, "deleted")
	}
	return nil
}
