package capq

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/auth"
	"github.com/googleapis/gax-go/v2/apierror"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"

	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/quota"
)

// maxRetryAfter keeps one wild header from silencing a client for days.
const maxRetryAfter = time.Hour

var tokenText = regexp.MustCompile(`(?i)bearer\s+[\w.~+/=-]{8,}|ya29\.[\w.-]+`)

// judge is the retry policy: it says what any error from Google's clients means.
func judge(err error) *lro.Failure {
	if reply, ok := errors.AsType[*googleapi.Error](err); ok {
		return judgeReply(reply, err)
	}
	if status := tokenStatus(err); status != 0 {
		// The body of a token exchange stays out of the message.
		e := &Error{Message: fmt.Sprintf("the credentials could not be exchanged for a token (HTTP %d)", status), Err: err}
		transient := transientStatus(status)
		if !transient {
			e.Err = errors.Join(ErrPermission, err)
		}
		return &lro.Failure{Err: e, Label: "credentials", Transient: transient}
	}
	sending, ok := errors.AsType[*url.Error](err)
	if !ok {
		// A parser's message may quote the reply.
		e := &Error{Message: "the reply was cut short or was not the JSON expected", Err: err}
		return &lro.Failure{Err: e, Label: "garbled", Transient: true, Uncertain: true}
	}
	// The URL stays out of the message, as it may hold an API key.
	f := &lro.Failure{Err: &Error{Message: sending.Err.Error(), Err: err}, Label: "connection"}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	// The auth library has no type for a universe that does not match.
	if badCertificate || errors.Is(err, http.ErrSchemeMismatch) || strings.Contains(f.Error(), "universe domain") {
		return f
	}
	op, ok := errors.AsType[*net.OpError](err)
	f.Transient, f.Uncertain = true, !ok || op.Op != "dial"
	f.Adrift = f.Uncertain
	return f
}

// tokenStatus returns the HTTP status of a failed exchange of credentials for a token, or zero.
func tokenStatus(err error) int {
	if e, ok := errors.AsType[*auth.Error](err); ok && e.Response != nil {
		return e.Response.StatusCode
	}
	if e, ok := errors.AsType[*oauth2.RetrieveError](err); ok && e.Response != nil {
		return e.Response.StatusCode
	}
	return 0
}

func transientStatus(status int) bool {
	return status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
}

func judgeReply(reply *googleapi.Error, cause error) *lro.Failure {
	var info apierror.ErrDetails
	// A copy, as the parser ignores the body of an error that it has wrapped before.
	if parsed, ok := apierror.ParseError(&googleapi.Error{Code: reply.Code, Body: reply.Body}, false); ok {
		info = parsed.Details()
	}
	e := &Error{Message: "HTTP " + strconv.Itoa(reply.Code), HTTPStatus: reply.Code, Details: replyDetails(reply, info), Err: cause}
	f := &lro.Failure{Err: e, Label: e.Message, Throttled: e.Is(ErrRateLimited)}
	f.After = min(max(retryAfter(reply.Header), info.RetryInfo.GetRetryDelay().AsDuration()), maxRetryAfter)
	switch {
	case f.Throttled:
		f.Transient = true
	case len(e.Details) == 0:
		e.Message += " with a body that is not Google's JSON"
		f.Transient, f.Uncertain = true, true
	case e.Is(ErrQuota) || e.Is(ErrStockout):
	case transientStatus(reply.Code) || reply.Code == 499: // 499: the front end cut the call off
		f.Transient, f.Uncertain = true, true
	default:
		f.Transient = slices.ContainsFunc(e.Details, func(d Detail) bool { return slices.Contains(busyCodes, fold(d.Code)) })
	}
	f.Adrift = f.Uncertain && (len(e.Details) == 0 || (reply.Code != http.StatusInternalServerError && reply.Code != http.StatusServiceUnavailable))
	return f
}

// replyDetails reads both of Google's error formats. It finds nothing in a body that is neither.
func replyDetails(reply *googleapi.Error, info apierror.ErrDetails) []Detail {
	// googleapi.Error drops the name of the status.
	var body struct{ Error *struct{ Status string } }
	if json.Unmarshal([]byte(reply.Body), &body) != nil || body.Error == nil {
		return nil
	}
	items := slices.Clone(reply.Errors)
	status := body.Error.Status
	// Compute calls its rate limits PERMISSION_DENIED, so the status is kept
	// beside a reason only where it says more.
	if len(items) == 0 || status == "FAILED_PRECONDITION" {
		items = append(items, googleapi.ErrorItem{Reason: status})
	}
	details := make([]Detail, len(items))
	for i, item := range items {
		d := Detail{
			Code:     item.Reason,
			Reason:   info.ErrorInfo.GetReason(),
			Message:  tokenText.ReplaceAllString(cmp.Or(item.Message, reply.Message), "[redacted]"),
			Metadata: info.ErrorInfo.GetMetadata(),
		}
		d.Quota, d.Limit = quota.Find(d.Message, d.Metadata)
		details[i] = d
	}
	return details
}

func retryAfter(h http.Header) time.Duration {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}
