package main

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
)

// A job is a request, and what will become of it.
type job struct {
	anykind.Request
	kind                 *anykind.Kind
	queued, provisioning time.Duration
	idle                 bool // it only fills the collection
}

// A contestant waits for every job, and calls seen as it notices that each is ready.
type contestant func(ctx context.Context, transport http.RoundTripper, jobs []job, seen func(job))

func each(jobs []job, wait func(job), seen func(job)) {
	var all sync.WaitGroup
	for _, j := range jobs {
		all.Go(func() {
			wait(j)
			seen(j)
		})
	}
	all.Wait()
}

func withCapq(wait func(context.Context, *capq.Client, job)) contestant {
	return func(ctx context.Context, transport http.RoundTripper, jobs []job, seen func(job)) {
		c := newClient(transport)
		each(jobs, func(j job) { wait(ctx, c, j) }, seen)
		check(c.Close())
	}
}

var (
	blocking = withCapq(func(ctx context.Context, c *capq.Client, j job) { must(j.kind.Wait(ctx, c, j.Request)) })
	future   = withCapq(func(ctx context.Context, c *capq.Client, j job) { must(j.kind.WaitOutput(ctx, c, j.Request)) })
	iterator = withCapq(func(ctx context.Context, c *capq.Client, j job) {
		for v, err := range j.kind.Watch(ctx, c, j.Request) {
			if must(v, err).Phase == capq.PhaseReady {
				return
			}
		}
	})

	backoffLoop = getLoop(func() func() time.Duration { return (&gax.Backoff{Initial: time.Second, Max: time.Minute}).Pause })
	steadyLoop  = getLoop(func() func() time.Duration { return func() time.Duration { return 10 * time.Second } })
)

func getLoop(pauses func() func() time.Duration) contestant {
	return func(ctx context.Context, transport http.RoundTripper, jobs []job, seen func(job)) {
		g := newGoogle(transport)
		each(jobs, func(j job) {
			for pause := pauses(); g.get(ctx, j) != j.kind.Ready; {
				time.Sleep(pause())
			}
		}, seen)
	}
}

func listLoop(ctx context.Context, transport http.RoundTripper, jobs []job, seen func(job)) {
	g := newGoogle(transport)
	collections := map[string]map[string]job{}
	var firsts []job
	key := func(j job) string { return j.kind.Name + j.Zone + j.Group }
	for _, j := range jobs {
		if collections[key(j)] == nil {
			collections[key(j)], firsts = map[string]job{}, append(firsts, j)
		}
		collections[key(j)][j.Name] = j
	}
	each(firsts, func(first job) {
		for waiting := collections[key(first)]; ; time.Sleep(10 * time.Second) {
			g.list(ctx, first, func(name, state string) {
				if j, ok := waiting[name]; ok && state == j.kind.Ready {
					delete(waiting, name)
					seen(j)
				}
			})
			if len(waiting) == 0 {
				return
			}
		}
	}, func(job) {})
}

// A score is the mean over the trials of a contest.
type score struct {
	requests, bytes float64
	lag             float64 // seconds from ready to noticed
	peak            int     // requests in the busiest second
}

// populate creates the jobs, and returns those to wait for.
func populate(ctx context.Context, e *capqtest.Emulator, jobs []job) []job {
	c := newClient(e)
	each(jobs, func(j job) { must(j.kind.Create(ctx, c, j.Request)) }, func(job) {})
	check(c.Close())
	e.SetTiming(capqtest.Timing{Latency: roundTrip})
	return slices.DeleteFunc(slices.Clone(jobs), func(j job) bool { return j.idle })
}

func grant(e *capqtest.Emulator, jobs []job) {
	start := time.Now()
	for _, j := range slices.SortedFunc(slices.Values(jobs), func(a, b job) int { return cmp.Compare(a.queued, b.queued) }) {
		time.Sleep(time.Until(start.Add(j.queued)))
		e.SetTiming(capqtest.Timing{Latency: roundTrip, Provisioning: j.provisioning})
		check(e.Grant(j.kind.Resource(j.Request)))
	}
}

func contest(t *testing.T, trials int, plan func(trial int) []job, wait contestant) (s score) {
	for trial := range trials {
		synctest.Test(t, func(t *testing.T) {
			e := newEmulator()
			jobs := populate(t.Context(), e, plan(trial))
			m, start := newMeter(e), time.Now()
			go grant(e, jobs)
			wait(t.Context(), m, jobs, func(j job) {
				m.mu.Lock()
				defer m.mu.Unlock()
				s.lag += (time.Since(start) - j.queued - j.provisioning).Seconds() / float64(len(jobs)*trials)
			})
			s.requests += float64(m.requests) / float64(trials)
			s.bytes += float64(m.bytes) / float64(trials)
			s.peak = max(s.peak, slices.Max(slices.Collect(maps.Values(m.perSecond))))
		})
	}
	return s
}
