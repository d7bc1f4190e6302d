package engine

import (
	"time"

	"github.com/capq-go/capq/internal/lifecycle"
)

// News is what a process has learned about one entry. The zero value is nothing.
type News struct {
	Sighting Sighting
	// Answers are to this process's own inserts.
	Answers []Answer
	// Inserting says that one of them, or its operation, is still under way.
	Inserting bool
	// Underway says that the service is working on one.
	Underway bool
	// Watched is how long this process has known of the latest try, by its own clock.
	Watched time.Duration
	Removal Removal
}

// Presence is whether a request exists.
type Presence int

// The answers.
const (
	Unread Presence = iota
	Absent          // by the service's own word
	Present
)

// Sighting is a request and its machines, as they were read after the entry reached its stage.
type Sighting struct {
	Presence Presence
	// View is the request or, if it is absent, how it ended where that is known.
	View lifecycle.View
	// Inspected says that the machines were read. Verdict and Why are then how they are.
	Inspected bool
	Machines  []lifecycle.Machine
	Verdict   lifecycle.Verdict
	Why       string
	// Strays are VMs of an earlier race, if Checked says that they were looked for.
	Checked bool
	Strays  []lifecycle.Machine
	// Err is why the request or its machines could not be read.
	Err error
}

// Outcome is what became of an insert.
type Outcome int

// The outcomes.
const (
	InDoubt Outcome = iota // it may have landed, or may yet
	Unsent                 // it had no effect, and is worth sending again
	Refused                // by the service, or by its operation
)

// Answer is the outcome of a try, other than its acceptance, which only a sighting confirms.
type Answer struct {
	Try     int
	Outcome Outcome
	Err     error
}

// Removal is the end of one attempt to remove a request.
type Removal struct {
	Ended bool
	// Err is why the request or its machines remain.
	Err error
	// Final says that no insert could still land when the attempt began.
	Final bool
	// Found is the request as the attempt first found it, if it did.
	Found lifecycle.View
}
