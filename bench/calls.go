package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
	"github.com/capq-go/capq/output"
	qr "github.com/capq-go/capq/queuedresource"
	rr "github.com/capq-go/capq/resizerequest"
	"github.com/capq-go/capq/tpu"
)

// canned gives each path the emulator's first answer, so that the emulator's own time is not counted.
type canned struct {
	emulator *capqtest.Emulator
	bodies   map[string][]byte
}

func (c canned) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.bodies[req.URL.Path] == nil {
		c.bodies[req.URL.Path] = must(io.ReadAll(must(c.emulator.RoundTrip(req)).Body))
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(c.bodies[req.URL.Path]))}, nil
}

// race times the functions in turns, so that noise falls on all, and returns the median microseconds of each.
func race(batch int, funcs ...func()) []float64 {
	const rounds = 41
	samples := make([][]float64, len(funcs))
	for range rounds {
		for i, f := range funcs {
			start := time.Now()
			for range batch {
				f()
			}
			samples[i] = append(samples[i], float64(time.Since(start).Nanoseconds())/1e3/float64(batch))
		}
	}
	medians := make([]float64, len(funcs))
	for i := range funcs {
		medians[i] = slices.Sorted(slices.Values(samples[i]))[rounds/2]
	}
	return medians
}

func filled(ctx context.Context, n int, k *anykind.Kind) (*capqtest.Emulator, job) {
	e := newEmulator()
	jobs := populate(ctx, e, fleet(n, []*anykind.Kind{k})(0))
	e.SetTiming(capqtest.Timing{})
	return e, jobs[n/2]
}

// direct is a kind's calls with nothing between them and the benchmark.
type direct struct{ get, getOutput, list func() }

func directly[Ref output.Input[Ref], Parent, T any](ctx context.Context, c *capq.Client, ref Ref, parent Parent,
	get func(context.Context, *capq.Client, Ref) (*T, error),
	getOutput func(context.Context, *capq.Client, output.Input[Ref]) *output.Output[*T],
	list func(context.Context, *capq.Client, Parent) iter.Seq2[*T, error],
) direct {
	return direct{
		get:       func() { must(get(ctx, c, ref)) },
		getOutput: func() { must(getOutput(ctx, c, ref).Await(ctx)) },
		list: func() {
			for _, err := range list(ctx, c, parent) {
				check(err)
			}
		},
	}
}

func calls(t *testing.T) {
	header("Time, and its ratio to Google's bare client", "Get", "List of 100", "GetOutput", "GetOutput, to the bare call in a goroutine")
	ctx := t.Context()
	cell := func(ours, theirs float64) string {
		return fmt.Sprintf("%.0f µs, %.2fx", ours, ours/theirs) + missed(ours/theirs > 1.2, "1.2x")
	}
	for _, k := range mixed {
		e, j := filled(ctx, 100, k)
		transport := canned{e, map[string][]byte{}}
		c, g, zone := newClient(transport), newGoogle(transport), j.zone()
		ours := map[string]direct{
			"resize": directly(ctx, c, rr.Ref{Zone: zone, InstanceGroupManager: j.group(), Name: j.Name},
				rr.Parent{Zone: zone, InstanceGroupManager: j.group()}, rr.Get, rr.GetOutput, rr.List),
			"queued": directly(ctx, c, qr.Ref{Zone: zone, Name: j.Name}, qr.Parent{Zone: zone}, qr.Get, qr.GetOutput, qr.List),
			"tpu":    directly(ctx, c, tpu.Ref{Zone: zone, Name: j.Name}, tpu.Parent{Zone: zone}, tpu.Get, tpu.GetOutput, tpu.List),
		}[k.Name]
		gets := race(1000, func() { g.get(ctx, j) }, ours.get, ours.getOutput, func() {
			state := make(chan string)
			go func() { state <- g.get(ctx, j) }()
			<-state
		})
		lists := race(20, func() { g.list(ctx, j, func(string, string) {}) }, ours.list)
		row(titles[k.Name], cell(gets[1], gets[0]), cell(lists[1], lists[0]), cell(gets[2], gets[0]), fmt.Sprintf("%.2fx", gets[2]/gets[3]))
		check(c.Close())
	}
}

func emulator(t *testing.T) {
	header("Emulator", "Time")
	get := func(n int, loopback bool) func() {
		e, j := filled(t.Context(), n, &anykind.Resize)
		client, root := &http.Client{Transport: e}, "http://bench.invalid"
		if loopback {
			server := httptest.NewServer(e)
			t.Cleanup(server.Close)
			client, root = server.Client(), server.URL
		}
		url := root + "/compute/v1/" + j.kind.Resource(j.Request)
		return func() {
			resp, err := client.Get(url)
			check(err)
			must(io.Copy(io.Discard, resp.Body))
			check(resp.Body.Close())
		}
	}
	// Beta, whose schema nothing else has loaded.
	start := time.Now()
	capqtest.New().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/compute/beta/projects/p/zones/us-east5-a/instances", nil))
	cold := time.Since(start)
	row("Start in process, and answer a first call", fmt.Sprintf("%.2f ms", cold.Seconds()*1e3)+missed(cold > 5*time.Millisecond, "5 ms"))
	for i, where := range []string{"in process", "on loopback"} {
		times := race(300, get(100, i == 1), get(10_000, i == 1))
		row("Get "+where+", with 100 and with 10,000 stored", fmt.Sprintf("%.1f µs, %.1f µs", times[0], times[1]))
	}
}
