package watch

import (
	"math/rand/v2"
	"time"
)

const (
	// Behind a hint there is always a slow direct read, in case the list is wrong.
	// A client sends one about every slowGap, and each reader has one at most every minSlow.
	slowGap = 10 * time.Second
	minSlow = 2 * time.Minute

	// SlowestWaiting bounds the time between one waiter's direct reads, however many share the client.
	SlowestWaiting = 10 * time.Minute
	// SlowestHeld does the same for a grant.
	SlowestHeld = time.Hour
)

// Cursor is where a reader stands with a hint. The zero value has never read.
type Cursor struct {
	summary   string
	changedAt time.Time
	readAt    time.Time
	spread    float64 // keeps readers that began together from reading together
}

// Due reports whether the reader should read for itself, given what the list says now.
func (c *Cursor) Due(g Glance, slowest time.Duration, now time.Time) bool {
	slow := min(max(time.Duration(g.Readers)*slowGap, minSlow), slowest)
	return c.Changed(g, now) || now.Sub(c.readAt) >= time.Duration(float64(slow)*c.spread)
}

// Changed is Due without the slow direct read.
func (c *Cursor) Changed(g Glance, now time.Time) bool {
	return g.Summary != c.summary || now.Sub(c.changedAt) < g.Lead
}

// Read notes a read that began after the glance, which is zero if there was no hint.
func (c *Cursor) Read(g Glance, now time.Time) {
	if g.Summary != c.summary && g.Summary != "" && c.summary != "" {
		c.changedAt = now
	}
	c.summary, c.readAt, c.spread = g.Summary, now, 1-rand.Float64()/4
}

// Unread reports whether there has been no Read.
func (c *Cursor) Unread() bool { return c.readAt.IsZero() }
