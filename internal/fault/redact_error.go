package fault

import (
	"encoding/json"
	"regexp"
	"time"

	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/api/googleapi"
)

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// detail returns a copy of d with no secret in it.
func (r *redactor) detail(d Detail) Detail {
	d.Message, d.Location, d.Quota = r.hide(d.Message), r.hide(d.Location), r.hide(d.Quota)
	if d.Metadata == nil {
		return d
	}
	metadata := make(map[string]string, len(d.Metadata))
	for key, value := range d.Metadata {
		// Google's estimate of the wait must outlive a script that has a date in it.
		_, err := time.Parse(time.RFC3339, value)
		if key == "estimatedAvailabilityTime" && err == nil {
			metadata[key] = value
		} else {
			metadata[r.hide(key)] = r.hide(value)
		}
	}
	d.Metadata = metadata
	return d
}

// reply returns a copy of Google's error with no secret in it, nor in the error that it wraps.
func (r *redactor) reply(reply *googleapi.Error) *googleapi.Error {
	clean := &googleapi.Error{Code: reply.Code, Header: reply.Header, Message: r.hide(reply.Message), Body: r.body(reply.Body)}
	for _, item := range reply.Errors {
		clean.Errors = append(clean.Errors, googleapi.ErrorItem{Reason: item.Reason, Message: r.hide(item.Message)})
	}
	if clean.Body == reply.Body {
		clean.Details = reply.Details
	}
	parsed, ok := apierror.ParseError(clean, false)
	if ok {
		clean.Wrap(parsed)
	}
	return clean
}

// body hides secrets in the body of a reply. One that was JSON stays JSON.
func (r *redactor) body(body string) string {
	if len(body) > maxText || !json.Valid([]byte(body)) {
		return r.hide(body)
	}
	return jsonString.ReplaceAllStringFunc(body, func(literal string) string {
		var text string
		_ = json.Unmarshal([]byte(literal), &text) // the body is valid
		hidden := r.hide(text)
		if hidden == text {
			return literal
		}
		quoted, _ := json.Marshal(hidden) // a string always marshals
		return string(quoted)
	})
}
