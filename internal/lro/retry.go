package lro

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"
)

const (
	attemptTimeout = 30 * time.Second
	minPause       = 250 * time.Millisecond
	firstJitter    = 500 * time.Millisecond
	maxJitter      = 20 * time.Second
)

// ErrGarbled is for a reply that parsed but lacks what every real reply has.
var ErrGarbled = errors.New("the reply was incomplete")

// Doubt records the failed attempts of a change that may have taken effect.
type Doubt struct {
	Last   time.Time // when the latest of them ended; zero if there was none
	Adrift bool      // one of them was
}

// Any reports whether there was such an attempt.
func (d Doubt) Any() bool { return !d.Last.IsZero() }

// Call sends a request until it succeeds, fails for good, or RetryFor has passed.
func Call[T any](ctx context.Context, p *Poller, call func(context.Context) (T, error)) (T, error) {
	return Change(ctx, p, &Doubt{}, call)
}

// Change is Call for a request that changes something. It adds to doubt.
func Change[T any](ctx context.Context, p *Poller, doubt *Doubt, call func(context.Context) (T, error)) (T, error) {
	deadline := time.Now().Add(p.RetryFor)
	var backoff Backoff
	var last error
	for {
		v, err := attempt(ctx, p, deadline, attemptTimeout, call)
		if err == nil {
			return v, nil
		}
		if f, ok := errors.AsType[*Failure](err); ok && f.Uncertain {
			doubt.Last, doubt.Adrift = time.Now(), doubt.Adrift || f.Adrift
		}
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) && last != nil {
			return v, Interrupted(ctx, last)
		}
		if !Transient(err) {
			return v, err
		}
		last = err
		pause := backoff.Next(err)
		if ctx.Err() == nil && time.Until(deadline) < pause {
			return v, fmt.Errorf("gave up retrying: %w", err)
		}
		if gax.Sleep(ctx, pause) != nil {
			return v, Interrupted(ctx, err)
		}
	}
}

// Once sends a request one time, for callers that look again before they retry.
func Once[T any](ctx context.Context, p *Poller, call func(context.Context) (T, error)) (T, error) {
	return attempt(ctx, p, time.Now().Add(p.RetryFor), attemptTimeout, call)
}

// attempt waits for its turn, until sendBy at most, and sends one request.
func attempt[T any](ctx context.Context, p *Poller, sendBy time.Time, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	var zero T
	era, err := p.gate.enter(ctx, sendBy)
	if err != nil {
		return zero, err
	}
	callCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	v, err := call(callCtx)
	if err == nil {
		p.gate.succeeded(era)
		p.Observe(ctx, nil)
		return v, nil
	}
	var f *Failure
	switch {
	case ctx.Err() != nil:
		f = &Failure{Err: Interrupted(ctx, nil), Label: "interrupted", Transient: true, Uncertain: true}
	case callCtx.Err() != nil:
		// Not DeadlineExceeded, which callers would take for their own context's.
		f = &Failure{Err: fmt.Errorf("no reply within %v", timeout), Label: "timeout", Transient: true, Uncertain: true, Adrift: true}
	default:
		f = p.Judge(err)
	}
	if f.Throttled {
		p.gate.throttled(era, f)
	} else if !f.Transient {
		p.gate.succeeded(era)
	}
	p.Observe(ctx, f)
	return zero, f
}

// Interrupted is the error for an ended context. It keeps last, the latest real
// error, which may be nil.
func Interrupted(ctx context.Context, last error) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); !errors.Is(cause, err) {
		err = fmt.Errorf("%w (%w)", cause, err)
	} else {
		err = cause
	}
	switch {
	case last == nil:
		return err
	case errors.Is(last, ctx.Err()):
		return last
	}
	return fmt.Errorf("%w; last error: %w", err, last)
}

// Backoff yields growing, jittered pauses that are never below a floor. The zero value is ready.
type Backoff struct{ jitter gax.Backoff }

// Next returns the pause to make after err, which may be nil.
func (b *Backoff) Next(err error) time.Duration {
	b.jitter.Initial, b.jitter.Max = firstJitter, maxJitter
	floor := minPause
	if f, ok := errors.AsType[*Failure](err); ok {
		floor = max(floor, f.After)
	}
	return floor + b.jitter.Pause()
}

// Sleep makes the next pause. If ctx ends first, its error keeps err.
func (b *Backoff) Sleep(ctx context.Context, err error) error {
	if ctx.Err() != nil || gax.Sleep(ctx, b.Next(err)) != nil {
		return Interrupted(ctx, err)
	}
	return nil
}
