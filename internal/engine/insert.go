package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// An insert's operation is given operationFirst before its request is read too, and is forgotten after operationLast.
	operationFirst = 5 * time.Second
	operationLast  = 30 * time.Minute
)

// A sending is one insert that has been written down.
type sending struct {
	entry   Entry
	track   *track
	done    chan struct{}
	h       *lifecycle.Handle // its own, for use after the track is the pass's again
	outcome Outcome
}

// startInserts sends the tries that have just been written, each once and by the given time.
func (en *Engine) startInserts(ctx context.Context, d Decision, sendBy time.Time) []<-chan struct{} {
	if len(d.Sends) == 0 {
		return nil
	}
	due := map[string]bool{}
	for _, resource := range d.Sends {
		due[resource] = true
	}
	var all []*sending
	for _, e := range d.Record.Entries {
		if t := en.Memory.tracks[e.Resource]; due[e.Resource] {
			all = append(all, &sending{entry: e, track: t, done: t.begin(e, true), h: t.h.Named(t.h.Ref.Name)})
		}
	}
	// Close waits for this, since an insert that is cut short may land with nobody to see it.
	task, closed := en.Client.Begin()
	ctx, cancel := en.Client.Detach(ctx)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		defer cancel()
		en.sendAll(ctx, all, sendBy, closed)
		if closed == nil {
			defer task.End()
			en.checkStillWanted(ctx, task, all, sendBy)
		}
	}()
	return []<-chan struct{}{finished}
}

func (en *Engine) sendAll(ctx context.Context, all []*sending, sendBy time.Time, closed error) {
	ctx, cancel := context.WithDeadline(lro.Once(ctx), sendBy)
	defer cancel()
	if closed != nil {
		cancel()
	}
	var group errgroup.Group
	group.SetLimit(lifecycle.ParallelCalls)
	for _, s := range all {
		group.Go(func() error {
			defer close(s.done)
			s.outcome = en.send(ctx, &s.track.work, s.entry)
			return nil
		})
	}
	_ = group.Wait() // the errors are the tracks' answers
}

func (en *Engine) send(ctx context.Context, w *work, e Entry) Outcome {
	try := e.Unanswered[len(e.Unanswered)-1]
	if w.sender == nil {
		h, err := en.prepare(e)
		if err != nil {
			return w.answer(try.Number, Refused, err)
		}
		w.sender = h
	}
	if lapsed := w.sender.Order.Lapsed; lapsed != nil {
		return w.answer(try.Number, Refused, lapsed)
	}
	op, err := w.sender.Insert(ctx, try.Part)
	switch {
	case op.Doubt.Any():
		return w.answer(try.Number, InDoubt, err)
	case fault.Transient(err) || (err != nil && ctx.Err() != nil):
		return w.answer(try.Number, Unsent, err)
	case err != nil:
		return w.answer(try.Number, Refused, err)
	case op.Err() != nil: // the service remembers the request ID, and how an earlier try ended
		return w.answer(try.Number, Refused, op.Err())
	}
	w.noteOutcome(nil)
	w.op, w.opTry, w.due = op, try.Number, op.Due()
	w.sender.Log(ctx, slog.LevelInfo, "created", slog.String("request_id", e.RequestID))
	return InDoubt
}

func (w *work) answer(try int, outcome Outcome, err error) Outcome {
	if errors.Is(err, context.DeadlineExceeded) { // which callers would take for their own context's
		err = errors.New("the insert was not answered in time")
	}
	if w.sender != nil {
		err = w.sender.Order.Explain(err)
	}
	err = lifecycle.VerbError("", "", err)
	w.answers = append(w.answers, Answer{try, outcome, err})
	w.noteOutcome(err)
	if outcome == Refused {
		w.due = time.Time{}
	}
	return outcome
}

// neverSent reports whether no try can have had any effect, so that there is nothing to read.
func (w *work) neverSent(e Entry) bool {
	if len(w.answers) == 0 || w.status != nil || e.ID != "" {
		return false
	}
	last := w.answers[len(w.answers)-1]
	others := slices.ContainsFunc(e.Unanswered, func(t Try) bool { return t.Number != last.Try })
	return last.Outcome == Unsent && last.Try == e.Tries && !others
}

// checkInsert reads the operation of this process's insert, and reports whether there is no use in reading the request yet.
func (w *work) checkInsert(ctx context.Context) bool {
	op := w.op
	if op == nil {
		return false
	}
	var unread error
	if !op.Done {
		unread = op.Check(ctx)
	}
	if op.Done || op.Age() > operationLast || (unread != nil && !fault.Transient(unread)) {
		w.op = nil
	}
	if op.Err() != nil {
		w.answer(w.opTry, Refused, op.Err())
		return true
	}
	return w.op != nil && unread == nil && op.Age() < operationFirst && w.h.Insertion == lifecycle.EndsWhenQueued
}

// checkStillWanted loads the record again after a claim's inserts. A process that
// stalled may have sent one after the others stopped looking for it, or after the release.
func (en *Engine) checkStillWanted(ctx context.Context, task *core.Task, all []*sending, sendBy time.Time) {
	if en.Mode != Claim {
		return
	}
	late := time.Now().After(sendBy)
	record, _, err := en.Ledger.Load(ctx)
	for tries := 1; err != nil; tries++ {
		// An insert that was on time is still in the record, so the next pass sees to it.
		if !late || lro.Sleep(ctx, lro.Pause(tries, nil), nil) != nil {
			return
		}
		record, _, err = en.Ledger.Load(ctx)
	}
	stages := map[string]Stage{}
	for _, e := range cmp.Or(record, &Record{}).Entries {
		stages[e.Resource] = e.Stage
	}
	var orphans sync.WaitGroup
	for _, s := range all {
		stage := stages[s.entry.Resource]
		if s.outcome == InDoubt && (stage == "" || (late && stage == Removing)) {
			orphans.Go(func() { task.Report(s.entry.Resource, removeOrphan(ctx, s)) })
		}
	}
	orphans.Wait()
}

// removeOrphan removes a request that no record will, for as long as its insert may land.
func removeOrphan(ctx context.Context, s *sending) error {
	s.h.Log(ctx, slog.LevelWarn, "cleaning up an insert that came after its release")
	goal := lifecycle.Goal{Target: lifecycle.AnyOfName, Disposal: lifecycle.DestroyMachines, Roster: s.entry.Roster.live()}
	for until := time.Now().Add(strayWithin); ; {
		final := time.Now().After(until)
		err := s.h.TakeAway(ctx, goal)
		if err == nil && !final {
			err = lro.Sleep(ctx, lonePace, nil)
		}
		if err != nil || final {
			return s.h.Wrap(err)
		}
	}
}
