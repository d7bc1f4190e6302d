package acquire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/engine"
)

// ErrCandidateTimeout is the error of a candidate that outlasted Options.CandidateTimeout.
var ErrCandidateTimeout = errTimeout

var errTimeout = engine.ErrTimeout

// Fate is what has become of a candidate's request.
type Fate string

// The fates. A request may still bill if it is Won, Cleaning, Spared or Left.
const (
	NotStarted Fate = "not started" // nothing was queued
	Racing     Fate = "racing"
	Won        Fate = "won"
	Cleaning   Fate = "cleaning up"
	Gone       Fate = "gone"   // nothing of it remains
	Spared     Fate = "spared" // its machines may be another call's, so they still run
	Left       Fate = "left"   // cleanup failed
)

// Outcome is how one candidate has fared.
type Outcome struct {
	Index    int    // in the arguments
	Resource string // the relative name, which the kind's ParseRef accepts
	Fate     Fate
	Status   capq.Status // the last seen in the race
	Attached bool        // the request was there before this call
	// Err is why the candidate failed. It is nil for one that was merely beaten.
	Err error
	// CleanupErr is why it was Left or Spared.
	CleanupErr error
}

// String returns the request, its fate and any errors, on one line.
func (o Outcome) String() string {
	parts := []string{o.Resource, string(o.Fate)}
	if o.Err == nil && o.Status.State != "" {
		parts[1] += fmt.Sprintf(" (last seen %v)", o.Status)
	}
	for _, err := range []error{o.Err, o.CleanupErr} {
		if e, ok := errors.AsType[*capq.Error](err); ok {
			parts = append(parts, cmp.Or(e.Message, e.Error())) // it would name the request again
		} else if err != nil {
			parts = append(parts, err.Error())
		}
	}
	return strings.Join(slices.Compact(parts), ": ")
}

// Error is the error of a race that nobody won. With [errors.Is] it matches the
// context's error and that of every candidate.
type Error struct {
	// Err is why the race was called off, or nil if every candidate failed.
	Err      error
	Outcomes []Outcome
}

// Error returns a line for each candidate.
func (e *Error) Error() string {
	lines := []string{"capq: acquire: every candidate failed"}
	if e.Err != nil {
		lines[0] = "capq: acquire: " + e.Err.Error()
	}
	for _, o := range e.Outcomes {
		lines = append(lines, o.String())
	}
	return strings.Join(lines, "\n\t")
}

// Unwrap returns every cause.
func (e *Error) Unwrap() (errs []error) {
	add := func(err error) {
		if err != nil {
			errs = append(errs, err)
		}
	}
	add(e.Err)
	for _, o := range e.Outcomes {
		add(o.Err)
		add(o.CleanupErr)
	}
	return errs
}
