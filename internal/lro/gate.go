package lro

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/capq-go/capq/internal/fault"
)

const (
	firstGap   = 250 * time.Millisecond
	maxGap     = 8 * time.Second
	openBelow  = 5 * time.Millisecond
	gapRecover = 0.95
	// tokenGrace is how long a 401 is put down to a token that expired on its way.
	tokenGrace = time.Minute
)

// A gate slows one quota bucket after the service has throttled it. It is open
// until then. Afterwards requests pass one at a time, by rank, at a gap that
// doubles with each refusal and shrinks with each answer.
type gate struct {
	mu    sync.Mutex
	line  []*ticket // the first passes next
	timer *time.Timer

	gap     time.Duration  // zero while open
	next    time.Time      // the earliest that a request may pass
	refusal *fault.Failure // the latest
	movedAt time.Time      // when a request last got past the rate limit
	// era counts slowdowns. Only requests sent since the latest one may move the
	// gap, so a thousand refusals of one burst count once.
	era int

	first401, last401 time.Time // of a run of them with no other answer between
}

// A ticket is a request that waits at a gate.
type ticket struct {
	rank   rank
	passed chan int // gets the era
}

// enter waits until a request may be sent. It fails with the latest refusal once
// the bucket has stood still for patience, counting from since at the earliest.
func (g *gate) enter(ctx context.Context, r rank, since time.Time, patience time.Duration) (era int, err error) {
	t, era := g.join(r)
	if t == nil {
		return era, nil
	}
	for {
		left := patience - time.Since(g.stillSince(since))
		if left <= 0 {
			return 0, g.leave(t)
		}
		select {
		case era := <-t.passed:
			return era, nil
		case <-ctx.Done():
			return 0, Interrupted(ctx, g.leave(t))
		case <-time.After(left):
		}
	}
}

// join returns a place in the line or, if the gate is open, only the era.
func (g *gate) join(r rank) (_ *ticket, era int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.gap == 0 {
		return nil, g.era
	}
	t := &ticket{r, make(chan int, 1)}
	behind := len(g.line)
	for behind > 0 && g.line[behind-1].rank < r {
		behind--
	}
	g.line = slices.Insert(g.line, behind, t)
	g.admit()
	return t, 0
}

// leave takes t out of the line, and returns the refusal that it waited behind.
func (g *gate) leave(t *ticket) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.line = slices.DeleteFunc(g.line, func(other *ticket) bool { return other == t })
	g.admit()
	return g.refusal
}

// admit lets the first in line pass if it is time, and sets the timer for the next.
func (g *gate) admit() {
	if len(g.line) > 0 && time.Until(g.next) <= 0 {
		g.line[0].passed <- g.era
		g.line = g.line[1:]
		g.next = time.Now().Add(g.gap)
	}
	if g.timer != nil {
		g.timer.Stop()
	}
	if len(g.line) > 0 {
		g.timer = time.AfterFunc(time.Until(g.next), func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.admit()
		})
	}
}

func (g *gate) slowed() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.gap > 0
}

// stillSince returns when the bucket last moved, or since if that is later.
func (g *gate) stillSince(since time.Time) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Later(since, g.movedAt)
}

// learn takes the outcome of a request that passed in era. F is nil for a success.
// It makes a 401 permanent once there has been nothing else for tokenGrace.
func (g *gate) learn(era int, f *fault.Failure) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	switch {
	case f == nil, !f.Transient:
		g.movedAt, g.last401 = now, time.Time{}
		g.speedUp(era)
	case f.Throttled:
		g.slowDown(era, f)
	case f.Unauthenticated:
		if now.Sub(g.last401) > tokenGrace {
			g.first401 = now
		}
		g.last401 = now
		f.Transient = now.Sub(g.first401) < tokenGrace
	}
}

func (g *gate) slowDown(era int, f *fault.Failure) {
	if era == g.era {
		g.era++
		g.gap = min(max(2*g.gap, firstGap), maxGap)
	}
	g.refusal = f
	g.next = Later(g.next, time.Now().Add(max(g.gap, f.After)))
}

func (g *gate) speedUp(era int) {
	if g.gap == 0 || era != g.era {
		return
	}
	g.gap = min(time.Duration(float64(g.gap)*gapRecover), firstGap)
	if g.gap < openBelow {
		g.gap = openBelow
		// Opening on a line would release it as one burst.
		if len(g.line) == 0 {
			g.gap = 0
		}
	}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
