package watch

import (
	"context"
	"time"
)

const (
	// A long poll costs two tokens of quota every two minutes, so for more than
	// maxLongPolls waiters in a collection one list is cheaper.
	maxLongPolls = 8
	// heldPace is how often a target is read while a long poll stands in for its gets.
	heldPace = 5 * time.Minute
)

// LongPoll runs await, which returns when the request has left the queue, in
// place of routine reads if that is cheaper. If it fails, those reads go on.
func (sub *Subscription[K, T]) LongPoll(await func(context.Context) error) {
	t := sub.target
	s := t.feed.sched
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.stopHold != nil || len(t.subs) == 0 || len(t.feed.targets) > maxLongPolls || s.ctx.Err() != nil {
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	t.stopHold = stop
	s.inFlight.Go(func() {
		defer stop()
		_ = await(s.Polling(ctx)) // whatever ended it, a get says what became of the request
		s.mu.Lock()
		defer s.mu.Unlock()
		t.stopHold = nil
		if len(t.subs) > 0 && s.ctx.Err() == nil {
			t.wake(time.Now())
		}
	})
}

// stopLongPolls leaves a collection that has grown to its list.
func (f *feed[K, T]) stopLongPolls() {
	for _, t := range f.targets {
		if t.stopHold != nil {
			t.stopHold()
		}
	}
}
