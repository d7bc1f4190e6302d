package engine

import (
	"context"
	"errors"
	"time"

	"github.com/capq-go/capq/internal/lifecycle"
)

// removalPace is the least time between two turns of a removal. It slows many removals to about 20 turns a second in all.
func (r *Record) removalPace() time.Duration {
	removing := r.Tally(func(s Stage) bool { return s == Removing })
	return min(time.Duration(removing)*50*time.Millisecond, heldPace)
}

func (w *work) removeAt(pace time.Duration) func(context.Context, Entry) {
	return func(ctx context.Context, e Entry) { w.remove(ctx, e, pace) }
}

// remove takes the removal of an entry's request as far as it goes without waiting.
func (w *work) remove(ctx context.Context, e Entry, pace time.Duration) {
	if w.op != nil {
		w.checkInsert(ctx)
	}
	if w.remover == nil {
		w.remover = w.h.Remover(w.goal(e))
		w.removal = Removal{Final: len(e.Unanswered) == 0}
	}
	progress := w.remover.Advance(ctx)
	if errors.Is(progress.Err, lifecycle.ErrSpared) {
		progress.Err = nil // ours has gone
	}
	w.due, w.trouble = progress.Due, progress.Err
	if !progress.Finished {
		w.due = time.Now().Add(max(time.Until(w.due), pace))
		return
	}
	w.remover = nil
	w.removal.Ended, w.removal.Err, w.removal.Found = true, progress.Err, progress.First
	if progress.First.Name == "" {
		w.due = time.Now().Add(lonePace) // an insert may yet land
	} else {
		w.op = nil
	}
}

func (w *work) goal(e Entry) lifecycle.Goal {
	goal := lifecycle.Goal{Target: lifecycle.AnyOfName, Disposal: lifecycle.DestroyMachines}
	if e.Roster.live().Certain() {
		goal.Roster = e.Roster.live()
	}
	if w.policy.Mode == Claim {
		goal.While = func(v lifecycle.View) bool { return !w.copied(e, v) }
		return goal
	}
	// A race's names may be others' too, and a person may mean to keep its machines.
	goal.Target, goal.ID = lifecycle.WithID, e.ID
	if e.ID == "" || (e.Tries > 1 && len(e.Machines) == 0) { // each try may have made a request
		goal.Target = lifecycle.AsOrdered
	}
	switch {
	case e.Spare:
		goal.Disposal = lifecycle.RefuseIfFulfilled
	case !e.Expired(w.h.Traits, time.Now()):
		goal.Disposal = lifecycle.DestroyUnlessKept
	}
	return goal
}
