package core

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// Cleanup is the removal of one request, running in the background.
type Cleanup struct {
	done chan struct{}
	err  error
}

// Done is closed when the cleanup has ended.
func (t *Cleanup) Done() <-chan struct{} { return t.done }

// Result reports whether the cleanup has ended, and how.
func (t *Cleanup) Result() (ended bool, err error) {
	select {
	case <-t.done:
		return true, t.err
	default:
		return false, nil
	}
}

// tasks is what Close waits for.
type tasks struct {
	mu      sync.Mutex
	holds   int
	running map[*Cleanup]string // to the resource
	failed  map[string]error    // by resource
	changed chan struct{}       // closed and dropped when a hold or cleanup ends
}

// Hold keeps Close waiting for a caller that has yet to start its cleanups.
func (c *Client) Hold() (release func(), err error) {
	ts := &c.tasks
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if c.Closed() {
		return nil, ErrClosed
	}
	ts.holds++
	return sync.OnceFunc(func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.holds--
		ts.notify()
	}), nil
}

// Clean runs work on a context detached from ctx. Close waits for it, and
// reports its error unless a later cleanup of the same resource succeeds.
func (c *Client) Clean(ctx context.Context, resource string, work func(context.Context) error) *Cleanup {
	ts, t := &c.tasks, &Cleanup{done: make(chan struct{})}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.running == nil {
		ts.running, ts.failed = map[*Cleanup]string{}, map[string]error{}
	}
	ts.running[t] = resource
	go func() {
		ctx, cancel := c.Detach(ctx)
		t.err = work(ctx)
		cancel()
		ts.mu.Lock()
		defer ts.mu.Unlock()
		delete(ts.running, t)
		if delete(ts.failed, resource); t.err != nil {
			ts.failed[resource] = t.err
		}
		close(t.done)
		ts.notify()
	}()
	return t
}

// Cleanups returns the cleanups of a resource that are running.
func (c *Client) Cleanups(resource string) []*Cleanup {
	c.tasks.mu.Lock()
	defer c.tasks.mu.Unlock()
	var found []*Cleanup
	for t, r := range c.tasks.running {
		if r == resource {
			found = append(found, t)
		}
	}
	return found
}

func (ts *tasks) notify() {
	if ts.changed != nil {
		close(ts.changed)
		ts.changed = nil
	}
}

// wait returns when no cleanup runs, and no hold is left if those count, or at the timeout.
func (ts *tasks) wait(timeout <-chan time.Time, holds bool) {
	for {
		ts.mu.Lock()
		if len(ts.running) == 0 && (!holds || ts.holds == 0) {
			ts.mu.Unlock()
			return
		}
		if ts.changed == nil {
			ts.changed = make(chan struct{})
		}
		changed := ts.changed
		ts.mu.Unlock()
		select {
		case <-changed:
		case <-timeout:
			return
		}
	}
}

func (ts *tasks) failures() error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	var errs []error
	for _, resource := range slices.Sorted(maps.Keys(ts.failed)) {
		errs = append(errs, ts.failed[resource])
	}
	return errors.Join(errs...)
}
