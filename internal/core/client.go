// Package core is the inside of a capq.Client, which the kind packages reach by
// conversion so that the public type has no methods meant only for them.
package core

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// Version is capq's version, as it appears in the user agent.
const Version = "0.1.0"

// ErrClosed is capq.ErrClosed.
var ErrClosed = errors.New("the client is closed")

// Settings are the parts of a Client that never change.
type Settings struct {
	Connection
	Telemetry
	Defaults       names.Ref
	CleanupTimeout time.Duration
}

// Client is what capq.Client is defined as.
type Client struct {
	settings Settings
	poller   *lro.Poller
	slots    sync.Map // from *Slot[T] to T

	// open ends when Close is called, and alive when it is done with cleanups.
	open, alive   context.Context
	shut, destroy context.CancelCauseFunc
	tasks         tasks
}

// New returns a Client. The Observe of poll is set here.
func New(settings Settings, poll lro.Config) *Client {
	c := &Client{settings: settings}
	c.alive, c.destroy = context.WithCancelCause(context.Background())
	c.open, c.shut = context.WithCancelCause(c.alive)
	poll.Observe = c.settings.observe
	c.poller = lro.New(c.alive, poll)
	return c
}

// Settings returns the client's settings, which must not be changed.
func (c *Client) Settings() *Settings { return &c.settings }

// Poller returns the client's poller.
func (c *Client) Poller() *lro.Poller { return c.poller }

// Closed reports whether Close has been called.
func (c *Client) Closed() bool { return c.open.Err() != nil }

// UntilClose returns a context that also ends, with ErrClosed, when Close is called.
func (c *Client) UntilClose(ctx context.Context) (context.Context, context.CancelFunc) {
	return until(ctx, c.open)
}

// Detach returns a context with the values of ctx that lasts until Close gives up on cleanups.
func (c *Client) Detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return until(context.WithoutCancel(ctx), c.alive)
}

func until(ctx, end context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if end.Err() != nil {
		cancel(ErrClosed)
	}
	stop := context.AfterFunc(end, func() { cancel(ErrClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Close ends the calls in progress, lets cleanups finish, and reports those that did not.
func (c *Client) Close() error {
	c.tasks.mu.Lock()
	c.shut(ErrClosed)
	c.tasks.mu.Unlock()

	timeout := time.NewTimer(c.settings.CleanupTimeout)
	defer timeout.Stop()
	c.tasks.wait(timeout.C, true)
	c.destroy(ErrClosed)
	c.tasks.wait(nil, false)
	c.poller.Drain()
	return c.tasks.failures()
}
