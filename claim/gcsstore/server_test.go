package gcsstore_test

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/storage"
)

// startFakeServer runs fake-gcs-server on loopback until the test ends.
func startFakeServer(t *testing.T) *url.URL {
	program, err := exec.LookPath("fake-gcs-server")
	if err != nil && os.Getenv("CAPQ_REQUIRE_FAKE_GCS") == "" {
		t.Skip("fake-gcs-server is not on PATH: go install github.com/fsouza/fake-gcs-server@v1.56.1")
	}
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := listener.Addr().String()
	must(t, listener.Close())

	host, port, _ := net.SplitHostPort(address)
	cmd := exec.CommandContext(t.Context(), program, "-scheme=http", "-backend=memory",
		"-host="+host, "-port="+port, "-public-host="+address, "-external-url=http://"+address)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It ends by being killed.
	for range 3000 {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			must(t, conn.Close())
			return &url.URL{Scheme: "http", Host: address}
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("fake-gcs-server did not start")
	return nil
}

// A proxy stands before the fake server. It enforces the preconditions of
// deletes, which that server ignores, and lets a test see and spoil changes.
type proxy struct {
	server *url.URL
	client *storage.Client // calls the proxy
	bucket *storage.BucketHandle

	mu       sync.Mutex // makes a precondition and its delete one step
	changes  []*url.URL
	spoilers []http.HandlerFunc // each answers one change, in place of the server
}

func newProxy(t *testing.T) *proxy {
	p := &proxy{server: startFakeServer(t)}
	front := httptest.NewServer(p)
	t.Cleanup(front.Close)
	// With this variable set, the client looks for no credentials.
	t.Setenv("STORAGE_EMULATOR_HOST", front.URL)
	client, err := storage.NewClient(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, client.Close()) })
	p.client, p.bucket = client, client.Bucket("bucket")
	must(t, p.bucket.Create(t.Context(), "project", nil))
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		p.forward(w, r)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changes = append(p.changes, r.URL)
	switch {
	case len(p.spoilers) > 0:
		spoil := p.spoilers[0]
		p.spoilers = p.spoilers[1:]
		spoil(w, r)
	case r.Method == http.MethodDelete && p.failsPrecondition(r):
		w.WriteHeader(http.StatusPreconditionFailed)
	default:
		p.forward(w, r)
	}
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request) {
	forwarder := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(p.server) }}
	forwarder.ServeHTTP(w, r)
}

func (p *proxy) failsPrecondition(r *http.Request) bool {
	reply := httptest.NewRecorder()
	p.forward(reply, httptest.NewRequest(http.MethodGet, r.URL.EscapedPath(), nil))
	var object struct{ Generation string }
	exists := reply.Code == http.StatusOK && json.Unmarshal(reply.Body.Bytes(), &object) == nil
	wanted := r.URL.Query().Get("ifGenerationMatch")
	return exists && wanted != "" && wanted != object.Generation
}

// spoil sets the answers to the next changes, and forgets the changes so far.
func (p *proxy) spoil(spoilers ...http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.changes, p.spoilers = nil, spoilers
}

func (p *proxy) seenChanges() []*url.URL {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.changes
}

// loseReply makes the change, and says that it failed.
func (p *proxy) loseReply(w http.ResponseWriter, r *http.Request) {
	p.forward(httptest.NewRecorder(), r)
	w.WriteHeader(http.StatusServiceUnavailable)
}

func refuse(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, strconv.Itoa(status), status) }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
