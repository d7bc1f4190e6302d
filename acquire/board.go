package acquire

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/engine"
	"github.com/capq-go/capq/internal/lifecycle"
)

// A board is a race's record as its caller sees it.
type board struct {
	record   *engine.Record
	trouble  map[string]error // by resource
	stopped  error            // why the race's goroutine ended, if a client closed
	retryFor time.Duration
	outcomes []Outcome
	// news has the changes that OnChange has yet to be given, while the caller is listening.
	news      []Outcome
	listening bool
	// stopsForUser says that a person who ends one request ends the race.
	stopsForUser bool
}

// decided reports whether the race has a winner, or can have none.
func (b *board) decided() bool {
	r := b.record
	return r.Tally(engine.Stage.Held) > 0 || r.Intent == engine.Release || r.Hopeless() || b.stoppedByUser()
}

func (b *board) stoppedByUser() bool {
	return b.stopsForUser && slices.ContainsFunc(b.record.Options, func(o engine.Option) bool { return o.Problem.ByUser })
}

// clean reports whether no cleanup is under way.
func (b *board) clean() bool {
	return b.stopped != nil || !slices.ContainsFunc(b.record.Entries, func(e engine.Entry) bool {
		switch {
		case b.record.Seeking(e):
			return !b.unreadable(e)
		case e.Stage.Held():
			return b.record.Intent == engine.Release
		}
		return e.Stage == engine.Removing || e.Stage.Open()
	})
}

// unreadable reports whether the search for an earlier request has failed for so long that nobody should wait for it.
func (b *board) unreadable(e engine.Entry) bool {
	return b.trouble[e.Resource] != nil && time.Since(e.Since) > b.retryFor
}

// show brings the board up to date with the record. The caller holds mu.
func (r *race) show() {
	b := &r.board
	b.record = r.record
	entries := map[string]engine.Entry{}
	for _, e := range r.record.Entries {
		entries[e.Resource] = e
	}
	for i, before := range b.outcomes {
		now := b.outcome(before, r.record.Options[i], entries[before.Resource])
		b.outcomes[i] = now
		if b.listening && now.String() != before.String() {
			b.news = append(b.news, now)
		}
	}
	if r.lease != nil {
		r.lease.follow(entries[r.lease.Resource], b)
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

// outcome returns how a candidate stands, given its entry, which is zero if it has none.
func (b *board) outcome(o Outcome, option engine.Option, e engine.Entry) Outcome {
	over := b.record.Intent == engine.Release || b.record.Tally(engine.Stage.Held) > 0
	o.Err, o.CleanupErr = nil, nil
	if err := option.Problem.Err(); err != nil {
		o.Err = lifecycle.VerbError("acquire.First", o.Resource, err)
	}
	if e.State != "" {
		o.Status = e.Status
	}
	o.Attached = o.Attached || e.Origin != engine.Made
	switch {
	case b.record.Seeking(e) && over && b.unreadable(e):
		o.Fate, o.CleanupErr = Left, left(e, fmt.Errorf("%w: it could not be read, so a request from an earlier call may remain: %w", capq.ErrOutcomeUnknown, b.trouble[e.Resource]))
	case b.record.Seeking(e) && b.stopped != nil:
		o.Fate, o.CleanupErr = Left, left(e, fmt.Errorf("%w: %w before it was read, so a request from an earlier call may remain", capq.ErrOutcomeUnknown, b.stopped))
	case e.Stage == engine.Sought, e.Stage == "" && o.Fate == NotStarted:
		o.Fate = NotStarted
	case e.Stage == "":
		o.Fate = Gone
	case e.Stage == engine.Left && e.Spare && e.Spared():
		o.Fate, o.CleanupErr = Spared, left(e, fmt.Errorf("%w, and its machines still run, as another call may be using them; if nothing does, Delete it with capq.DestroyMachines()", capq.ErrFulfilled))
	case e.Stage == engine.Foreign, e.Stage == engine.Left && e.Spared():
		o.Fate, o.CleanupErr = Spared, left(e, e.Problem.Err())
	case e.Stage == engine.Left:
		o.Fate, o.CleanupErr = Left, left(e, e.Problem.Err())
	case e.Stage.Held() && b.record.Intent == engine.Hold:
		o.Fate = Won
	case e.Stage.Open() && !over:
		o.Fate, o.Err = Racing, nil
	case b.stopped != nil:
		o.Fate, o.CleanupErr = Left, left(e, errors.Join(b.stopped, b.trouble[e.Resource]))
	default:
		o.Fate = Cleaning
	}
	return o
}

func left(e engine.Entry, why error) error {
	return lifecycle.VerbError("acquire.Release", e.Resource, why)
}

// reporter returns a function that gives onChange the changes so far, and one that stops keeping them.
func (r *race) reporter(onChange func(Outcome)) (report, stop func()) {
	r.board.listening = onChange != nil
	stop = func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.board.listening, r.board.news = false, nil
	}
	return func() {
		r.mu.Lock()
		news := r.board.news
		r.board.news = nil
		r.mu.Unlock()
		for _, o := range news {
			onChange(o)
		}
	}, stop
}

func (r *race) outcomes() []Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.board.outcomes)
}

// failure returns the error of a race that nobody won. Cause is why its context ended, if it did.
func (r *race) failure(cause error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case cause != nil:
	case r.record.Has(engine.Foreign):
		cause = errors.New("not queueing, as an earlier call has left something that this one cannot use")
	case r.board.stoppedByUser():
		cause = errStoppedByUser
	}
	return &Error{Err: cause, Outcomes: slices.Clone(r.board.outcomes)}
}
