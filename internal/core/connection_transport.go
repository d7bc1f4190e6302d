package core

import (
	"context"
	"net/http"
	"sync/atomic"

	"golang.org/x/oauth2"

	"github.com/capq-go/capq/internal/fault"
)

// A call passes through outerTransport, tokenTransport, Google's transport that
// adds the credentials, innerTransport and the pool, in that order. With a
// caller's own HTTP client, that client's transport comes after the first.

// outerTransport names capq and limits replies, even on a caller's own HTTP client.
type outerTransport struct {
	next  http.RoundTripper
	agent []string
}

func (t outerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// Every request here was built by a generated client for this one attempt.
	req.Header["User-Agent"] = t.agent
	next := t.next
	if next == nil {
		next = http.DefaultTransport
	}
	resp, err := next.RoundTrip(req)
	if err == nil && resp != nil && resp.Body != nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, fault.MaxReply)
	}
	return resp, err
}

// authorizedKey is the context key of a flag that says that a call has its credentials.
type authorizedKey struct{}

// tokenTransport marks the error of a call that never got as far as innerTransport.
type tokenTransport struct{ next http.RoundTripper }

func (t tokenTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	var authorized atomic.Bool
	resp, err := t.next.RoundTrip(req.WithContext(context.WithValue(req.Context(), authorizedKey{}, &authorized)))
	if err != nil && !authorized.Load() {
		return nil, &fault.NoToken{Err: err}
	}
	return resp, err
}

// innerTransport tells tokenTransport that the call is on its way.
type innerTransport struct{ next http.RoundTripper }

func (t innerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req.Context().Value(authorizedKey{}).(*atomic.Bool).Store(true)
	return t.next.RoundTrip(req)
}

// markTokenSource does the job of tokenTransport for a client made by package oauth2.
func markTokenSource(transport http.RoundTripper) http.RoundTripper {
	theirs, ok := transport.(*oauth2.Transport)
	if !ok || theirs.Source == nil {
		return transport
	}
	return &oauth2.Transport{Source: markedSource{theirs.Source}, Base: theirs.Base}
}

type markedSource struct{ source oauth2.TokenSource }

func (s markedSource) Token() (*oauth2.Token, error) {
	token, err := s.source.Token()
	if err != nil {
		return nil, &fault.NoToken{Err: err}
	}
	return token, nil
}
