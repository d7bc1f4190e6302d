package lro

import (
	"context"
	"time"

	"github.com/googleapis/gax-go/v2"
)

const (
	// Compute holds operations.wait for up to two minutes.
	longPollTimeout = 2*time.Minute + attemptTimeout
	firstFollow     = 5 * time.Second
	longestFollow   = 30 * time.Second
	maxOperationGap = 10 * time.Second
)

// Progress is one reading of an operation.
type Progress struct {
	Done bool
	Err  error // why a finished operation failed
}

// Operation is a change that a service has begun.
type Operation struct {
	Progress
	Poll func(context.Context) (Progress, error)
	// LongPoll says that Poll blocks while the operation runs, though it may not.
	LongPoll bool

	began, polled time.Time
}

// Follow polls op until it is done or some seconds have passed, so that the
// caller can look at the resource too: an operation may lag far behind it.
// The error is that of the last poll. The operation's own is in op.Err.
func (p *Poller) Follow(ctx context.Context, op *Operation) error {
	start := time.Now()
	if op.began.IsZero() {
		op.began = start
		if !op.LongPoll {
			op.polled = start
		}
	}
	timeout := attemptTimeout
	if op.LongPoll {
		timeout = longPollTimeout
	}
	var backoff Backoff
	var last error
	for limit := min(max(start.Sub(op.began), firstFollow), longestFollow); !op.Done && time.Since(start) < limit; {
		pause := time.Until(op.polled.Add(min(max(time.Since(op.began)/4, minPause), maxOperationGap)))
		if last != nil {
			pause = max(pause, backoff.Next(last))
		}
		if pause > 0 && gax.Sleep(ctx, pause) != nil {
			return Interrupted(ctx, last)
		}
		op.polled = time.Now()
		progress, err := attempt(ctx, p, start.Add(p.RetryFor), timeout, op.Poll)
		switch {
		case err == nil:
			op.Progress = progress
		case ctx.Err() != nil:
			return Interrupted(ctx, last)
		case !Transient(err):
			return err
		}
		last = err
	}
	return last
}
