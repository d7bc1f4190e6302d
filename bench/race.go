package main

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/acquire"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
)

const (
	raceZones  = 4
	meanWait   = time.Hour
	raceTrials = 400
)

// A market grants each request after a wait of its own, drawn from an exponential distribution.
type market struct {
	*capqtest.Emulator
	kind   *anykind.Kind
	draw   func() time.Duration
	timers []*time.Timer
}

func (m *market) order(n int) anykind.Request {
	r := anykind.Request{Name: fmt.Sprint("job-", n), Zone: fmt.Sprintf("us-east%d-a", n%raceZones), Anonymous: m.kind.TPU}
	m.timers = append(m.timers, time.AfterFunc(5*time.Second+m.draw(), func() { _ = m.Grant(r.Name) })) // it may have been withdrawn
	return r
}

func allAtOnce(ctx context.Context, m *market, c *capq.Client) (winner string) {
	var candidates []capq.Candidate
	for n := range raceZones {
		candidates = append(candidates, m.kind.Candidate(c, m.order(n)))
	}
	return must(acquire.First(ctx, acquire.Options{}, candidates...)).Resource
}

// oneAfterAnother moves on from a zone that has left a request queued for half an hour.
func oneAfterAnother(ctx context.Context, m *market, c *capq.Client) (winner string) {
	for n := 0; ; n++ {
		r := m.order(n)
		must(m.kind.Create(ctx, c, r))
		patience, cancel := context.WithTimeout(ctx, 30*time.Minute)
		v, err := m.kind.Wait(patience, c, r)
		if cancel(); err == nil {
			return v.Resource
		}
		if m.kind.Delete(ctx, c, r) != nil { // it was granted after all
			return must(m.kind.Wait(ctx, c, r)).Resource
		}
	}
}

func races(t *testing.T) {
	header("Kind", "First: minutes to capacity", "One zone after another", "Gain", "Machine-minutes wasted per race")
	for _, k := range []*anykind.Kind{&anykind.Resize, &anykind.TPU} {
		measure := func(get func(context.Context, *market, *capq.Client) string) (minutes, wasted float64) {
			for trial := range raceTrials {
				synctest.Test(t, func(t *testing.T) {
					r := random(trial)
					m := &market{Emulator: newEmulator(), kind: k, draw: func() time.Duration { return time.Duration(r.ExpFloat64() * float64(meanWait)) }}
					m.SetTiming(capqtest.Timing{Latency: roundTrip, Operation: 2 * time.Second, Provisioning: max(provisioning(r, k), time.Minute), Teardown: 2 * time.Minute})
					c, start := newClient(m), time.Now()
					winner := get(t.Context(), m, c)
					minutes += time.Since(start).Minutes() / raceTrials
					time.Sleep(time.Hour)
					check(c.Close())
					for _, timer := range m.timers {
						timer.Stop()
					}
					for _, machine := range m.Machines() {
						if machine.Request != winner {
							wasted += machine.End.Sub(machine.Start).Minutes() / raceTrials
						}
					}
				})
			}
			return minutes, wasted
		}
		ours, wasted := measure(allAtOnce)
		theirs, _ := measure(oneAfterAnother)
		row(titles[k.Name], fmt.Sprintf("%.1f", ours), fmt.Sprintf("%.1f", theirs), gain(theirs, ours, 3), fmt.Sprintf("%.2f", wasted))
	}
}
