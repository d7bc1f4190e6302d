package engine

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lifecycle"
)

const (
	// sendWithin is how long after a pass has begun its inserts may be on their way.
	sendWithin = time.Minute
	// strayWithin is how long after that one that got no answer may still land.
	strayWithin = 2 * time.Minute
	landsWithin = sendWithin + strayWithin
	// resendAfter is how long another process's insert is given to show. It doubles with each try.
	resendAfter = 15 * time.Second
	// maxUnanswered is how many inserts of one part may come to nothing before its request is given up.
	maxUnanswered = 6
)

// account strikes off the tries that can no longer land, and acts on a refusal.
func (d *decider) account(e *Entry, news News) {
	for _, a := range news.Answers {
		i := slices.IndexFunc(e.Unanswered, func(t Try) bool { return t.Number == a.Try })
		if i < 0 || a.Outcome == InDoubt {
			continue
		}
		part := e.Unanswered[i].Part
		e.Unanswered = slices.Delete(slices.Clone(e.Unanswered), i, i+1)
		if a.Outcome == Refused && e.Stage == Planned {
			d.refused(e, Try{a.Try, part}, a.Err)
			// Nothing was made, and a removal would be forbidden too.
			if part == e.FirstPart && len(e.Unanswered) == 0 && e.ID == "" && forbiddenOutright(a.Err) {
				d.dropped[e.Resource] = true
			}
		}
	}
	if len(e.Unanswered) == 0 {
		return
	}
	found := news.Removal.Found
	// While a request is being created, its operation may still refuse it.
	if s := news.Sighting; s.Presence == Present && (s.View.HalfMade() || s.View.Status.Phase != capq.PhaseCreating) {
		found = s.View
	}
	switch {
	case e.Stage != Planned && d.landed(e, news):
		e.Unanswered = nil
	case found.Name != "" && (d.Mode == Claim || found.Match != lifecycle.Unlike):
		// If a part exists and only one try can have made it, that try has landed.
		e.Unanswered = slices.DeleteFunc(slices.Clone(e.Unanswered), func(t Try) bool {
			return (!found.HalfMade() || found.NextPart != t.Part) && e.unanswered(t.Part) == 1
		})
	}
}

// forbiddenOutright leaves out an operation that failed, which may have left something.
func forbiddenOutright(err error) bool {
	_, outright := errors.AsType[*fault.Failure](err)
	return outright && errors.Is(err, capq.ErrPermission)
}

func (e *Entry) unanswered(part string) (n int) {
	for _, t := range e.Unanswered {
		if t.Part == part {
			n++
		}
	}
	return n
}

// landed reports whether every try has had time to land. It goes by how long this
// process has watched, or by the record with room for any difference between clocks.
func (d *decider) landed(e *Entry, news News) bool {
	return !news.Inserting && (news.Watched >= landsWithin || d.Now.Sub(e.TriedAt) >= landsWithin+lifecycle.WorstSkew)
}

func (d *decider) refused(e *Entry, try Try, why error) {
	taken := errors.Is(why, capq.ErrAlreadyExists)
	overtaken := slices.ContainsFunc(e.Unanswered, func(t Try) bool { return t.Number > try.Number && t.Part != try.Part })
	switch {
	case overtaken: // its part was seen, so another try made it
	case taken && len(e.Unanswered) > 0: // it may have collided with another try, which a sighting will show
	case e.unanswered(try.Part) > 0:
		e.Problem = NewProblem(why) // it counts only if the other try comes to nothing too
	case taken && d.Mode == Claim && e.Tries > 1:
	case taken && d.Mode != Claim && e.Tries == 1:
		d.fail(e, NewProblem(why))
		d.dropped[e.Resource] = true // what has the name is not ours to remove
	default:
		d.fail(e, NewProblem(why))
	}
}

// resend tries again the inserts that are known not to have landed yet, and sends the next part of what is half made.
func (d *decider) resend() {
	for i := range d.Entries {
		e := &d.Entries[i]
		news := d.News[e.Resource]
		s := news.Sighting
		lacking := (s.Presence == Absent && s.Err == nil) || (s.Presence == Present && s.View.HalfMade())
		if e.Stage != Planned || !lacking || news.Inserting {
			continue
		}
		part := s.View.NextPart
		if s.Presence == Absent {
			part = e.FirstPart
		}
		ownEnded := slices.ContainsFunc(news.Answers, func(a Answer) bool { return a.Try == e.Tries })
		oneRefused := e.unanswered(part) > 0 && !e.Problem.IsZero()
		switch {
		case oneRefused && (news.Watched >= showsWithin || d.landed(e, news)):
			d.fail(e, e.Problem)
		case oneRefused:
		case e.unanswered(part) > 0 && !ownEnded && !d.passed(e.TriedAt, resendAfter<<min(e.unanswered(part)-1, 4)):
		case e.unanswered(part) >= maxUnanswered && d.Mode == Claim && !d.landed(e, news):
			// Replicas whose clocks differ can use up the tries in a moment, and one may yet land.
		case e.unanswered(part) >= maxUnanswered:
			d.fail(e, NewProblem(neverAppeared(news.Answers)))
		default:
			d.try(e, part)
		}
	}
}

func neverAppeared(answers []Answer) error {
	err := fmt.Errorf("%w: the request was sent %d times and has not appeared", capq.ErrOutcomeUnknown, maxUnanswered)
	if len(answers) == 0 {
		return err
	}
	return fmt.Errorf("%w: %w", err, answers[len(answers)-1].Err)
}

func (d *decider) try(e *Entry, part string) {
	e.Tries, e.TriedAt, e.Problem = e.Tries+1, d.Now, Problem{}
	e.Unanswered = append(slices.Clip(e.Unanswered), Try{e.Tries, part})
	d.sends = append(d.sends, e.Resource)
}
