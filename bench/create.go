package main

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
)

// creates times an insert whose operation takes 2 to 60 seconds. Each contestant ends with the request in hand.
func creates(t *testing.T) {
	const trials = 300
	measure := func(create func(context.Context, http.RoundTripper)) (s score) {
		for trial := range trials {
			synctest.Test(t, func(t *testing.T) {
				e, takes := newEmulator(), uniform(random(trial), 2*time.Second, time.Minute)
				e.SetTiming(capqtest.Timing{Latency: roundTrip, Operation: takes})
				m, start := newMeter(e), time.Now()
				create(t.Context(), m)
				s.requests += float64(m.requests) / trials
				s.lag += (time.Since(start) - takes).Seconds() / trials
			})
		}
		return s
	}
	j := job{Request: anykind.Named("job"), kind: &anykind.Resize}
	theirs := measure(func(ctx context.Context, transport http.RoundTripper) {
		g := newGoogle(transport)
		check(must(g.insert(ctx, j)).Wait(ctx))
		g.get(ctx, j)
	})
	header("Create", "capq: requests, lag", "Gain on insert, Operation.Wait and get")
	for _, k := range []anykind.Kind{anykind.Resize, anykind.Queued} {
		ours := measure(func(ctx context.Context, transport http.RoundTripper) {
			c := newClient(transport)
			must(k.Create(ctx, c, j.Request))
			check(c.Close())
		})
		row(titles[k.Name], fmt.Sprintf("%.1f, %.2f s", ours.requests, ours.lag), gain(theirs.requests, ours.requests, 2)+", "+gain(theirs.lag, ours.lag, 5))
	}
}
