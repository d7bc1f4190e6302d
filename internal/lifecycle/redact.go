package lifecycle

import (
	"encoding/json"
	"errors"
	"strings"

	"google.golang.org/api/googleapi"

	"github.com/capq-go/capq"
)

// Shorter values, such as "true", are not secrets, and hiding them would garble messages.
const minSecret = 6

// redact hides the secrets that a service quoted in err, which it changes in place.
func redact(err error, secrets []string) error {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		if body := hide(reply.Body, secrets); body != reply.Body {
			reply.Body, reply.Details = body, nil
		}
		reply.Message = hide(reply.Message, secrets)
		for i := range reply.Errors {
			reply.Errors[i].Message = hide(reply.Errors[i].Message, secrets)
		}
	}
	if e, ok := errors.AsType[*capq.Error](err); ok {
		Redact(e.Details, secrets)
	}
	return err
}

// Redact hides secrets in the messages of details, and returns them.
func Redact(details []capq.Detail, secrets []string) []capq.Detail {
	for i := range details {
		details[i].Message = hide(details[i].Message, secrets)
	}
	return details
}

// hide works line by line, as a service may quote part of a script, or escape it.
func hide(text string, secrets []string) string {
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= minSecret {
				quoted, _ := json.Marshal(line) // a string always marshals
				text = strings.ReplaceAll(text, line, "[redacted]")
				text = strings.ReplaceAll(text, string(quoted[1:len(quoted)-1]), "[redacted]")
			}
		}
	}
	return text
}
