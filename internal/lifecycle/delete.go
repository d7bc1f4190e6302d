package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// Delete takes a request away from whatever state it is in.
func (d *Driver) Delete(ctx context.Context, c *capq.Client, ref names.Ref, opts []capq.DeleteOption) error {
	return d.do(ctx, c, "Delete", ref, named, func(ctx context.Context, h *Handle) error {
		destroy, keep := slices.Contains(opts, capq.DestroyMachines()), slices.Contains(opts, capq.KeepMachines())
		var goal Goal
		switch {
		case destroy && keep:
			return names.Invalid("DeleteOption", "DestroyMachines and KeepMachines exclude each other")
		case keep && d.Machines == EndWithRequest:
			return names.Invalid("DeleteOption", "KeepMachines is not for this kind, whose machines cannot outlive their request")
		case keep:
			goal.Disposal = KeepMachines
		case destroy:
			goal.Disposal = DestroyMachines
		}
		return h.TakeAway(ctx, goal)
	})
}

// Discard is Delete for a janitor. It gives up on a request that is stuck, where Delete would wait for ever.
func (h *Handle) Discard(ctx context.Context, goal Goal) error {
	ctx, cancel := context.WithTimeout(ctx, h.Client.CleanupPatience())
	defer cancel()
	return h.Handle(h.Client, "Delete", h.Ref).Traced(ctx, func(ctx context.Context, h *Handle) error { return h.TakeAway(ctx, goal) })
}

func (h *Handle) newRemoval(goal Goal) removal {
	return removal{Traits: h.Traits, Goal: goal, seed: uuid.NewString(), resource: h.Resource()}
}

// TakeAway removes the request, and returns when it is gone.
func (h *Handle) TakeAway(ctx context.Context, goal Goal) error {
	m, err := run(lro.ForCleanup(ctx), h, h.newRemoval(goal))
	h.noteRemoval(ctx, m, err)
	return err
}

func (h *Handle) noteRemoval(ctx context.Context, m removal, err error) {
	if err == nil && m.seen.Name != "" {
		h.Client.Scheduler.Deleted(m.seen.ID)
		h.Log(ctx, slog.LevelInfo, "deleted")
	}
}

// Remover is Delete for a caller that must not wait. It makes the same decisions, a few at a time.
type Remover struct {
	h       *Handle
	removal removal
	next    Action
	sent    bool // next has been sent, and its operation is being followed
	due     time.Time
}

// Remover returns a Remover that is due at once.
func (h *Handle) Remover(goal Goal) *Remover {
	r := &Remover{h: h, removal: h.newRemoval(goal)}
	r.decide(Result{})
	return r
}

// Removed is how far a Remover has got.
type Removed struct {
	// Finished says that there is no more to do. If Err is nil too, the request and its machines are gone.
	Finished bool
	// Err is the outcome, or else the trouble that holds it up, if it is not only waiting for Google.
	Err error
	// First is the request as it was first found. It is zero if it never was.
	First View
	Due   time.Time
}

// Advance performs actions until the next would have to wait.
func (r *Remover) Advance(ctx context.Context) Removed {
	ctx = lro.Once(lro.ForCleanup(ctx))
	for r.next.Do != Finish && time.Until(r.due) <= 0 && ctx.Err() == nil {
		r.perform(ctx)
	}
	progress := Removed{Finished: r.next.Do == Finish, Err: r.next.Err, First: r.removal.first, Due: r.due}
	switch {
	case progress.Finished:
		r.h.noteRemoval(ctx, r.removal, progress.Err)
	case errors.Is(progress.Err, capq.ErrWrongState):
		progress.Err = nil // too late to cancel and too soon to delete
	}
	return progress
}

func (r *Remover) perform(ctx context.Context) {
	h, a := r.h, r.next
	switch a.Do {
	case Await:
		r.decide(Result{Of: Await})
	case Cancel, Remove, Destroy:
		r.change(ctx)
	default:
		result := h.perform(ctx, a)
		if ctx.Err() == nil {
			r.decide(result)
		}
	}
}

// change sends a change or, once it is sent, checks on its operation.
func (r *Remover) change(ctx context.Context) {
	h, result := r.h, Result{Of: r.next.Do}
	var unread error
	if r.sent {
		unread = h.op.Check(ctx)
	} else {
		result.Err = h.send(ctx, r.next)
		r.sent = true
	}
	if result.Err == nil && unread == nil && !h.op.Done && h.op.Age() < operationPatience {
		r.due = h.op.Due()
		return
	}
	r.decide(h.withOperation(result))
}

func (r *Remover) decide(result Result) {
	result.Now = time.Now()
	r.removal, r.next = r.removal.Next(result)
	r.sent, r.due = false, result.Now.Add(r.next.Pause())
	if r.next.Do == Await {
		r.due = result.Now.Add(changingPace)
	}
}
