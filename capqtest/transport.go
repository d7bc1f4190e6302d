package capqtest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing/iotest"
	"time"
)

// maxBody is far above any real request: Google allows 512 KB of metadata.
const maxBody = 4 << 20

var errDropped = errors.New("capqtest: connection reset")

// A reply is what a call comes to.
type reply struct {
	status     int
	body       []byte
	retryAfter time.Duration
	effect     Effect
}

// RoundTrip serves a request in process, so that e is an [http.RoundTripper].
func (e *Emulator) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer func() { _ = req.Body.Close() }()
	}
	r, err := e.answer(req)
	if err != nil {
		return nil, err
	}
	var body io.Reader = bytes.NewReader(r.body)
	if r.effect == Truncate {
		body = io.MultiReader(bytes.NewReader(r.body[:len(r.body)/2]), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	resp := &http.Response{
		StatusCode: r.status, Status: strconv.Itoa(r.status) + " " + http.StatusText(r.status),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, ContentLength: int64(len(r.body)), Body: io.NopCloser(body), Request: req,
	}
	r.describe(resp.Header)
	return resp, nil
}

// ServeHTTP serves the APIs, and the controls under /capq/.
func (e *Emulator) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r, err := e.answer(req)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	r.describe(w.Header())
	if r.status == http.StatusRequestEntityTooLarge {
		w.Header().Set("Connection", "close") // so that the rest is never read
	}
	if r.effect == Truncate {
		r.body = r.body[:len(r.body)/2]
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // the caller may have gone
}

func (r reply) describe(h http.Header) {
	h.Set("Content-Type", "application/json; charset=UTF-8")
	h.Set("Content-Length", strconv.Itoa(len(r.body)))
	if r.effect == Garble {
		h.Set("Content-Type", "text/html")
	}
	if r.retryAfter > 0 {
		h.Set("Retry-After", strconv.Itoa(int((r.retryAfter+time.Second-1)/time.Second)))
	}
}

// answer is the network between a caller and the services.
func (e *Emulator) answer(req *http.Request) (reply, error) {
	ctx := req.Context()
	var body []byte
	if req.Body != nil && req.ContentLength <= maxBody {
		var err error
		body, err = io.ReadAll(io.LimitReader(req.Body, maxBody+1))
		if err != nil {
			return reply{}, err
		}
	}
	if req.ContentLength > maxBody || len(body) > maxBody {
		return withStatus(http.StatusRequestEntityTooLarge, "The request body is over 4 MiB.").reply(isTPU(req.URL.Path)), nil
	}
	if strings.HasPrefix(req.URL.Path, controlPrefix) {
		return e.control(req, body), nil
	}
	latency := e.Timing().Latency
	if err := sleep(ctx, latency/2); err != nil {
		return reply{}, err
	}
	r := e.call(req, body)
	switch r.effect {
	case Drop:
		return r, errors.Join(errDropped, sleep(ctx, latency/2))
	case Hang:
		<-ctx.Done()
	default:
	}
	return r, sleep(ctx, latency-latency/2)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		timer := time.NewTimer(d)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func isTPU(path string) bool { return strings.HasPrefix(path, "/v2") }
