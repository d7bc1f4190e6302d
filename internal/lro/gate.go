package lro

import (
	"context"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"
)

const (
	firstGap   = 250 * time.Millisecond
	maxGap     = 8 * time.Second
	openBelow  = 5 * time.Millisecond
	gapRecover = 0.95
)

// A gate slows a whole client after the service has throttled it. It is open
// until then. Afterwards requests pass one at a time, at a gap that doubles with
// each refusal and shrinks with each answer.
type gate struct {
	turn chan struct{} // held by the caller that is next to pass

	mu   sync.Mutex
	gap  time.Duration // zero while open
	next time.Time     // the earliest that a request may pass
	last *Failure      // the latest refusal
	// era counts slowdowns. Only requests sent since the latest one may move the
	// gap, so a thousand refusals of one burst count once.
	era int
}

func (g *gate) state() (gap time.Duration, next time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.gap, g.next
}

// enter waits until a request may be sent. If that is after deadline, it fails
// with the refusal that closed the gate.
func (g *gate) enter(ctx context.Context, deadline time.Time) (era int, err error) {
	if ctx.Err() != nil {
		return 0, Interrupted(ctx, nil)
	}
	g.mu.Lock()
	era, open, refusal := g.era, g.gap == 0, g.last
	g.mu.Unlock()
	if open {
		return era, nil
	}
	queued, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-queued.Done():
	}
	for queued.Err() == nil {
		era, wait := g.pass()
		if wait <= 0 {
			return era, nil
		}
		_ = gax.Sleep(queued, wait) // the loop tests the context
	}
	if ctx.Err() != nil {
		return 0, Interrupted(ctx, refusal)
	}
	return 0, refusal
}

// pass takes the next slot, or says how far off it is.
func (g *gate) pass() (era int, wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if wait = time.Until(g.next); wait <= 0 {
		g.next = time.Now().Add(g.gap)
	}
	return g.era, wait
}

func (g *gate) throttled(era int, f *Failure) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if era == g.era {
		g.era++
		g.gap = min(max(2*g.gap, firstGap), maxGap)
	}
	g.last = f
	g.next = later(g.next, time.Now().Add(max(g.gap, f.After)))
}

func (g *gate) succeeded(era int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gap == 0 || era != g.era {
		return
	}
	g.gap = min(time.Duration(float64(g.gap)*gapRecover), firstGap)
	if g.gap < openBelow {
		g.gap = openBelow
		// Opening on a queue would release it as one burst.
		if len(g.turn) == 0 {
			g.gap = 0
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
