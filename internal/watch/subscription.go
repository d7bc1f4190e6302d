package watch

import (
	"context"
	"slices"

	"github.com/capq-go/capq/internal/lro"
)

// Feeds serves all waiters on one Source.
type Feeds[K comparable, T any] struct {
	sched  *Scheduler
	source Source[K, T]
	byKey  map[K]*feed[K, T]
}

// NewFeeds returns Feeds whose reads s schedules.
func NewFeeds[K comparable, T any](s *Scheduler, source Source[K, T]) *Feeds[K, T] {
	return &Feeds[K, T]{sched: s, source: source, byKey: map[K]*feed[K, T]{}}
}

// Interest is what a subscriber needs.
type Interest struct {
	// Whole asks for every value in full. Without it, a value in a stage before
	// Ready may have only the fields of depth Bare.
	Whole bool
}

// Reading is a value, and how it was read.
type Reading[T any] struct {
	Value  T
	Listed bool // from a list, which may lag
}

// Subscription is one waiter's mailbox. It holds only the newest value, so a
// slow subscriber holds up nobody.
type Subscription[K comparable, T any] struct {
	Interest
	target *target[K, T]
	joined uint64 // only reads with a higher number count
	wake   chan struct{}

	mark    Mark // of the newest value; zero until the first
	reading Reading[T]
	unread  bool
	err     error // ends the subscription
	trouble error // the latest failed read, until one succeeds
}

// Subscribe starts to follow one member. The caller must Close the result.
func (fs *Feeds[K, T]) Subscribe(collection K, name string, interest Interest) *Subscription[K, T] {
	s := fs.sched
	s.mu.Lock()
	defer s.mu.Unlock()
	f := fs.byKey[collection]
	if f == nil {
		f = newFeed(fs, collection)
		fs.byKey[collection] = f
	}
	t := f.targets[name]
	if t == nil {
		t = newTarget(f, name)
		f.targets[name] = t
	}
	sub := &Subscription[K, T]{Interest: interest, target: t, joined: s.reads, wake: make(chan struct{}, 1)}
	t.subs = append(t.subs, sub)
	f.welcome(t)
	return sub
}

// Next returns the first value, and after that each that differs from the one
// before. It fails if a read fails for good or ctx ends.
func (sub *Subscription[K, T]) Next(ctx context.Context) (Reading[T], error) {
	for {
		r, ok, err := sub.take(ctx)
		if ok || err != nil {
			return r, err
		}
		select {
		case <-sub.wake:
		case <-ctx.Done():
		}
	}
}

func (sub *Subscription[K, T]) take(ctx context.Context) (r Reading[T], ok bool, err error) {
	f := sub.target.feed
	f.sched.mu.Lock()
	defer f.sched.mu.Unlock()
	switch {
	case sub.unread:
		r, sub.reading, sub.unread = sub.reading, r, false
		return r, true, nil
	case sub.err != nil:
		return r, false, sub.err
	case ctx.Err() == nil:
		return r, false, nil
	case sub.trouble == nil && f.listing:
		return r, false, lro.Interrupted(ctx, f.trouble)
	}
	return r, false, lro.Interrupted(ctx, sub.trouble)
}

// Close ends the subscription. Reads that nobody else needs stop with it.
func (sub *Subscription[K, T]) Close() {
	s := sub.target.feed.sched
	s.mu.Lock()
	defer s.mu.Unlock()
	sub.leave()
}

func (sub *Subscription[K, T]) leave() {
	t := sub.target
	i := slices.Index(t.subs, sub)
	if i < 0 {
		return
	}
	if t.subs = slices.Delete(t.subs, i, i+1); len(t.subs) == 0 {
		t.feed.remove(t)
	}
}

func (sub *Subscription[K, T]) signal() {
	select {
	case sub.wake <- struct{}{}:
	default:
	}
}
