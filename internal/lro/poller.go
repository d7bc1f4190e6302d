// Package lro is the one retrying poller. It sends every request of a client:
// single calls, polls of operations, and the shared reads that serve waiters.
// It knows no resource type and no error format.
package lro

import (
	"context"
	"errors"
	"time"
)

// Config is what a Poller needs from its client.
type Config struct {
	// Judge says what an error from a call means.
	Judge func(error) *Failure
	// Observe is told of each request sent; its Failure is nil for a success.
	Observe func(context.Context, *Failure)
	// RetryFor is how long Call keeps trying.
	RetryFor time.Duration
	// PollRate caps the reads per second that are sent for waiters.
	PollRate float64
}

// Poller holds what the calls of one client share.
type Poller struct {
	Config
	gate  gate
	sched scheduler
}

// New returns a Poller. Its reads for waiters run on ctx.
func New(ctx context.Context, cfg Config) *Poller {
	p := &Poller{Config: cfg, gate: gate{turn: make(chan struct{}, 1)}}
	p.sched = scheduler{ctx: ctx, gate: &p.gate, gap: time.Duration(float64(time.Second) / cfg.PollRate)}
	return p
}

// Drain waits for the reads in flight. The context given to New must have ended.
func (p *Poller) Drain() { p.sched.drain() }

// Failure is a request that did not succeed.
type Failure struct {
	Err       error
	Label     string        // codes only, so safe for logs and metrics
	Transient bool          // trying again may help
	Throttled bool          // the service asks the client to slow down
	Uncertain bool          // the request may have taken effect all the same
	Adrift    bool          // and may still be on its way, as the service itself never answered
	After     time.Duration // the least pause that the service asks for
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Transient reports whether err is a failure that may pass.
func Transient(err error) bool {
	f, ok := errors.AsType[*Failure](err)
	return ok && f.Transient
}
