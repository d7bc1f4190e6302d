// Package lifecycle holds each verb once, over a Kind that says how to call one
// of Google's APIs and how to read its replies.
package lifecycle

import (
	"context"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// MaxMachines bounds the VMs or slices of one request.
const MaxMachines = 10_000

// parallelCalls is how many calls one verb has in flight at most.
const parallelCalls = 8

// Kind is one kind of request, whose public type is T.
type Kind[T any] struct {
	Package string
	Scheme  names.Scheme
	// QueuedPace is how often a lone waiter reads a queued request.
	QueuedPace time.Duration

	// These send one request each.
	Read   func(context.Context, *core.Client, names.Ref) (*T, error)
	Page   func(ctx context.Context, c *core.Client, parent names.Ref, token string, depth lro.Depth) (lro.Page[*T], error)
	Remove Change
	// Revoke is the service's cancel. Without one, Remove must be safe in every
	// state, which is to say that it refuses a request that has machines.
	Revoke Change
	// Force removes a request together with its machines.
	Force Change

	// Inspect returns those of the named machines that exist, in order. For a
	// regional request, the Zone of ref is that of its machines, if it is known.
	Inspect func(ctx context.Context, c *core.Client, ref names.Ref, members []string, addresses bool) ([]capq.Machine, error)
	// Destroy returns the changes that delete machines, for a kind with no Force.
	Destroy func([]capq.Machine) []Change

	Describe func(*T) Info
	// Members returns the names of the request's VMs or nodes, or nil if it does not say.
	Members func(*T) []string
	Clone   func(*T) *T
	// Stamp records the request ID in a value that Create returns.
	Stamp func(v *T, requestID string)

	feeds core.Slot[*lro.Feeds[names.Ref, *T]]
}

// Change sends one request that starts an operation.
type Change func(ctx context.Context, c *core.Client, ref names.Ref, requestID string) (*lro.Operation, error)

// Info is what the verbs need to know about a request.
type Info struct {
	Name string
	// ID tells apart the requests that have had this name.
	ID      string
	Created time.Time
	Status  capq.Status
	// ByUser says that a person, not the service, is ending the request.
	ByUser bool
}

// over reports whether the request can no longer give capacity.
func (i Info) over() bool { return i.Status.Err != nil }

// Spec is a caller's CreateArgs.
type Spec[T any] struct {
	Ref       names.Ref // as typed
	RequestID string
	// Nameless says that Create may make up a name.
	Nameless bool
	// Plan checks the rest of the arguments.
	Plan func(Draft) (Plan[T], error)
}

// Draft is what is settled before a Plan is made.
type Draft struct {
	Ref names.Ref
	// Tag is unique to the request ID, for naming VMs.
	Tag string
	// Racing says that the request must name its machines.
	Racing bool
	// Deadline, if set, is the longest that the request may stay queued.
	Deadline time.Duration
}

// Plan is a request that is ready to send. Its body is the same at every attempt.
type Plan[T any] struct {
	Insert Change
	// Sent is the request as it is sent, with no state.
	Sent *T
	// Differs names a field that the caller set and that v has otherwise, if any.
	Differs func(v *T) string
	// Lapsed refuses a time in the arguments that has passed. It stops an insert,
	// but not a restarted process from attaching to what it queued in time.
	Lapsed error
	// Secrets must not appear in errors.
	Secrets []string
	// Borrowed says that the caller chose the VMs' names, so they may be in use.
	Borrowed bool
	// Tagged says that the VMs' names hold Draft.Tag, which proves the request ours.
	Tagged bool
}

// Status returns the status of a request in some state, given the errors that
// ended it and those that hold it up.
func Status(phase capq.Phase, state string, fatal, holding []capq.Detail) capq.Status {
	s := capq.Status{Phase: phase, State: state}
	switch phase {
	case capq.PhaseEnded, capq.PhaseStopping, capq.PhaseDeleting:
		message := state
		if state == "FAILED" && len(fatal) == 0 {
			message += ", and the service gave no reason"
		}
		s.Err = &capq.Error{Message: message, Details: fatal, Err: capq.ErrUnfulfilled}
	case capq.PhaseReady:
	default:
		if len(holding) > 0 {
			s.Reason = &capq.Error{Details: holding}
		}
	}
	return s
}

// Failed returns the error of a failed operation. Its HTTP status may be zero.
func Failed(status int, details []capq.Detail) error {
	return &capq.Error{Message: "the operation failed", HTTPStatus: status, Details: details}
}

// Time parses a service's timestamp. One that is absent gives the zero time.
func Time(text string) time.Time {
	if text == "" {
		return time.Time{}
	}
	t, _ := time.Parse(time.RFC3339, text) // a bad timestamp must not hide the request
	return t
}
