package main

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/api/option"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
)

const roundTrip = 50 * time.Millisecond

// A meter counts what passes between a client and the emulator. Bytes are those
// of URLs, headers and bodies, uncompressed and with no bearer token.
type meter struct {
	emulator *capqtest.Emulator

	mu              sync.Mutex
	requests, bytes int
	perSecond       map[int64]int
}

func newEmulator() *capqtest.Emulator {
	e := capqtest.New()
	e.SetCapacity("", 0)
	e.SetTiming(capqtest.Timing{})
	// A stockout in every reply would only make the baselines heavier.
	e.SetAssumptions(capqtest.Assumptions{SilentQueue: true})
	return e
}

func newMeter(e *capqtest.Emulator) *meter { return &meter{emulator: e, perSecond: map[int64]int{}} }

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	second := time.Now().Unix()
	resp, err := m.emulator.RoundTrip(req)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	m.perSecond[second]++
	if m.bytes += len(req.URL.RequestURI()) + headerBytes(req.Header) + int(req.ContentLength); err == nil {
		m.bytes += headerBytes(resp.Header) + int(resp.ContentLength)
	}
	return resp, err
}

func headerBytes(h http.Header) (n int) {
	if *noHeaders {
		return 0
	}
	for name, values := range h {
		n += len(name + ": " + strings.Join(values, ", ") + "\r\n")
	}
	return n
}

func options(transport http.RoundTripper, path string) []option.ClientOption {
	return []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: transport}), option.WithEndpoint("http://bench.invalid" + path)}
}

func newClient(transport http.RoundTripper) *capq.Client {
	return must(capq.NewClient(context.Background(), capq.Config{Project: "p"}, options(transport, "")...))
}
