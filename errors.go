package capq

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/capq-go/capq/internal/core"
)

// The classes of error, for [errors.Is]. One error may match two, as a request
// that failed for lack of capacity matches ErrUnfulfilled and ErrStockout.
var (
	// ErrInvalid is bad input. If capq found it, Error.Field is set and nothing was changed.
	ErrInvalid = errors.New("invalid input")
	// ErrNotFound says that the request, or something it needs, does not exist.
	ErrNotFound = errors.New("not found")
	// ErrAlreadyExists says that the name is taken.
	ErrAlreadyExists = errors.New("the name is taken")
	// ErrPermission says that the credentials were refused or lack a permission.
	ErrPermission = errors.New("permission denied")
	// ErrWrongState says that the state of the request does not allow the call.
	ErrWrongState = errors.New("wrong state")
	// ErrRateLimited says that Google throttled the call for as long as it was retried.
	ErrRateLimited = errors.New("rate limited")
	// ErrQuota says that a standing quota is used up.
	ErrQuota = errors.New("quota exceeded")
	// ErrStockout says that the zone has no capacity.
	ErrStockout = errors.New("no capacity")
	// ErrUnfulfilled says that the request can no longer give capacity.
	ErrUnfulfilled = errors.New("the request cannot be fulfilled")
	// ErrFulfilled says that the request has machines, so nothing was changed.
	ErrFulfilled = errors.New("the request is fulfilled")
	// ErrMachinesUnknown says that the request does not name its VMs, so nothing was touched.
	ErrMachinesUnknown = errors.New("the VMs of the request cannot be known")
	// ErrOutcomeUnknown says that a change may or may not have been made. The
	// Error has the name of the request and the request ID.
	ErrOutcomeUnknown = errors.New("outcome unknown")
	// ErrClosed says that the Client was closed.
	ErrClosed = core.ErrClosed
)

// Error is the error of every verb, for [errors.As].
type Error struct {
	Verb      string // such as "tpu.Create"
	Resource  string // the relative name, which the kind's ParseRef accepts
	RequestID string // of the change, if one was sent
	Field     string // the input at fault, if capq found it invalid
	Message   string // what happened

	HTTPStatus int      // of the reply or the failed operation, if it had one
	Details    []Detail // every error that the service listed
	Last       *Status  // the last known status, if the verb read one
	Err        error    // the cause: Google's error, the context's, or both
}

// Detail is one error as a service reported it.
type Detail struct {
	Code     string // such as QUOTA_EXCEEDED, rateLimitExceeded or RESOURCE_EXHAUSTED
	Reason   string // a finer code, from the error's ErrorInfo
	Message  string
	Location string            // the field of the request that it is about
	Quota    string            // the name of the quota that is used up
	Limit    float64           // of that quota
	Metadata map[string]string // from the error's ErrorInfo
}

// String returns the codes and the message.
func (d Detail) String() string {
	text := join(": ", join("/", d.Code, d.Reason), d.Message)
	if !strings.Contains(d.Message, d.Quota) {
		text += fmt.Sprintf(" (quota %s, limit %v)", d.Quota, d.Limit)
	}
	return text
}

// Error says what was being done, what happened, and what to do next.
func (e *Error) Error() string {
	text := e.Message
	if e.Verb == "" { // a cause, to be quoted by another error
		details := make([]string, len(e.Details))
		for i, d := range e.Details {
			details[i] = d.String()
		}
		return join(": ", text, join("; ", details...))
	}
	if e.RequestID != "" {
		text += " (request ID " + e.RequestID + ")"
	}
	if class := classOf(e); class != nil && class.advice != "" && e.Field == "" {
		text = strings.TrimSuffix(text, ".") + ". " + class.advice
	}
	return join(": ", "capq", join(" ", e.Verb, e.Resource), text)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Is reports whether the error is of the class target.
func (e *Error) Is(target error) bool {
	if e.Field != "" && target == ErrInvalid {
		return true
	}
	return slices.Contains(classify(e.HTTPStatus, e.Details), target)
}

func join(sep string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), sep)
}
