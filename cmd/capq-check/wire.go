package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"

	"google.golang.org/api/googleapi"
	htransport "google.golang.org/api/transport/http"

	"github.com/capq-go/capq/internal/core"
)

// An api is the start of a URL's path.
type api string

const (
	computeV1    api = "/compute/v1/"
	computeAlpha api = "/compute/alpha/"
	tpuAlpha     api = "/v2alpha1/"
)

// A wire carries one life's calls, both the SDK's and the probes'. It remembers the
// SDK's inserts, so that a probe can repeat exactly what was sent.
type wire struct {
	client     *http.Client
	next       http.RoundTripper
	connection *core.Connection

	mu      sync.Mutex
	inserts map[string]insert // the first that was accepted, by the collection's relative name
	changed bool
}

type insert struct {
	query     url.Values
	body      []byte
	operation operation
}

func newWire(ctx context.Context, connection *core.Connection) (*wire, error) {
	shared, _, err := htransport.NewClient(ctx, connection.Options(connection.ComputeRoot)...)
	if err != nil {
		return nil, err
	}
	w := &wire{next: shared.Transport, connection: connection, inserts: map[string]insert{}}
	w.client = &http.Client{Transport: w, CheckRedirect: shared.CheckRedirect}
	return w, nil
}

// RoundTrip passes a call on, and takes note of it if it is a POST with a body.
func (w *wire) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPost || req.Body == nil || req.Body == http.NoBody {
		return w.next.RoundTrip(req)
	}
	req = req.Clone(req.Context())
	body, err := copyOf(&req.Body)
	if err != nil {
		return nil, err
	}
	resp, err := w.next.RoundTrip(req)
	if err == nil && resp.StatusCode/100 == 4 {
		return resp, nil
	}
	var reply []byte
	if err == nil {
		reply, err = copyOf(&resp.Body)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = true
	if err != nil {
		return nil, err
	}
	_, rest, _ := strings.Cut(req.URL.Path, "/projects/")
	_, known := w.inserts["projects/"+rest]
	sent := insert{query: req.URL.Query(), body: body}
	if !known && resp.StatusCode == http.StatusOK && json.Unmarshal(reply, &sent.operation) == nil {
		w.inserts["projects/"+rest] = sent
	}
	return resp, nil
}

// copyOf reads a body, and leaves one that can be read again.
func copyOf(body *io.ReadCloser) ([]byte, error) {
	data, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(data))
	return data, err
}

// mayHaveChanged is false if every insert was refused outright, so that nothing needs removing.
func (w *wire) mayHaveChanged() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.changed
}

// insertOf returns the call that made a resource.
func (w *wire) insertOf(resource string) (insert, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sent, known := w.inserts[path.Dir(resource)]
	if !known {
		return insert{}, errors.New("no insert was accepted")
	}
	return sent, nil
}

// call makes one call to a life's API, with no retry, as a probe must see the first answer.
func call[Reply any](ctx context.Context, l *life, method, target string, body []byte) (reply Reply, err error) {
	root := l.wire.connection.ComputeRoot
	if l.api == tpuAlpha {
		root = l.wire.connection.TPURoot
	}
	req, err := http.NewRequestWithContext(ctx, method, root+string(l.api)+target, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := l.wire.client.Do(req)
	if err != nil {
		return reply, err
	}
	defer func() { _ = resp.Body.Close() }() // nothing is lost with a body that was only read
	if err := googleapi.CheckResponse(resp); err != nil {
		return reply, fmt.Errorf("%s %s: %w", method, target, err)
	}
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply, err
}

func get[Reply any](ctx context.Context, l *life, target string) (Reply, error) {
	return call[Reply](ctx, l, http.MethodGet, target, nil)
}

// httpStatus returns the status of a call that was refused, and otherwise zero.
func httpStatus(err error) int {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return 0
	}
	return refusal.Code
}
