package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lro"
)

const minPace = time.Second

// A target is one member that has subscribers. It reads by get, and decides how
// far to believe what a list says about it.
type target[K comparable, T any] struct {
	feed *feed[K, T]
	name string
	subs []*Subscription[K, T]

	mark    Mark      // of the newest value; zero until the first
	changed time.Time // when the state last changed
	readAt  time.Time // when the latest get, or list that agreed, began

	get      job
	needed   bool   // the get is one that no list can stand in for
	cancel   func() // of the get in flight, if any
	getRead  uint64 // the number of the latest get
	failures int    // gets in a row that are to be retried

	listMark Mark   // what the latest list said; zero if it was absent
	listRead uint64 // the number of the latest list that had it
	sampled  Mark   // what a list said, while a get checks it

	follower *follower // nil until a hint could serve it
	stopHold func()    // of the long poll in flight, if any
}

func newTarget[K comparable, T any](f *feed[K, T], name string) *target[K, T] {
	t := &target[K, T]{feed: f, name: name, changed: time.Now()}
	t.get.start = t.startGet
	return t
}

// ramp starts fast and slows to pace, as changes tend to come close together.
func ramp(since time.Time, pace time.Duration) time.Duration {
	return min(max(time.Since(since)/2, minPace), pace)
}

// pace is how often t would be read if it were alone.
func (t *target[K, T]) pace() time.Duration {
	switch {
	case t.mark.Stage != Queued:
	case t.follower != nil && t.follower.calm:
		return SlowestWaiting
	case t.stopHold != nil && !t.wantsWhole():
		return heldPace
	}
	return ramp(t.changed, max(t.mark.Pace, minPace))
}

// wake has t read by the given time, and its feed plan again at the pace that t has now.
func (t *target[K, T]) wake(due time.Time) {
	t.getBy(due, true)
	if f := t.feed; f.listing && f.scan == nil {
		f.sched.by(&f.tick, due)
	}
}

// follow has hints serve t while it is queued in a collection with few waiters.
func (t *target[K, T]) follow() {
	f := t.feed
	wants := func() bool {
		mayBeQueued := t.mark.Stage == Queued || t.mark == Mark{}
		return mayBeQueued && (len(f.targets) <= smallFleet || f.source.NeverList)
	}
	if t.follower != nil || !wants() {
		return
	}
	if hints := f.source.Hints(f.key, t.name); len(hints) > 0 {
		who := fmt.Sprint(f.key) // one list of their own would serve all in a collection, so they count once
		if f.source.NeverList {
			who += t.name
		}
		t.follower = &follower{who: who, hints: hints, wants: wants, wake: t.wake}
		f.sched.follow(t.follower)
	}
}

// hasNewcomer reports whether a subscriber has had no value yet.
func (t *target[K, T]) hasNewcomer() bool {
	return slices.ContainsFunc(t.subs, func(sub *Subscription[K, T]) bool { return sub.mark == Mark{} })
}

func (t *target[K, T]) wantsWhole() bool {
	return slices.ContainsFunc(t.subs, func(sub *Subscription[K, T]) bool { return sub.Whole })
}

// routine is when the next get is due if no list stands in for it.
func (t *target[K, T]) routine() time.Time {
	if t.hasNewcomer() {
		return time.Now()
	}
	return t.readAt.Add(t.pace())
}

// getBy asks for a get. One that is in flight, or waiting to be retried, stands for it.
func (t *target[K, T]) getBy(due time.Time, needed bool) {
	if t.cancel == nil && t.failures == 0 {
		t.needed = t.needed || needed
		t.feed.sched.by(&t.get, due)
	}
}

func (t *target[K, T]) startGet() (run func()) {
	f := t.feed
	t.getRead, t.readAt, t.needed = f.sched.number(), time.Now(), false
	run, t.cancel = send(f.sched, func(ctx context.Context) (T, error) {
		return f.source.Get(ctx, f.key, t.name)
	}, t.got)
	return run
}

func (t *target[K, T]) got(v T, err error) {
	t.cancel = nil
	if fault.Transient(err) {
		for _, sub := range t.subs {
			sub.trouble = err
		}
		t.needed = true
		t.failures++
		t.feed.sched.at(&t.get, time.Now().Add(lro.Pause(t.failures, err)+t.feed.outagePause(t, err)))
		return
	}
	t.failures = 0
	t.feed.endOutage(t)
	t.feed.getAnswered()
	if err == nil {
		t.publish(Reading[T]{Value: v}, t.feed.source.Mark(v), t.getRead)
		t.audited(t.mark)
	} else {
		t.audited(Mark{})
		t.fail(err)
	}
	if newcomer := t.hasNewcomer(); newcomer || (len(t.subs) > 0 && !t.feed.listing) {
		t.getBy(t.routine(), newcomer)
	}
}

// fail ends the subscriptions that the latest get counts for.
func (t *target[K, T]) fail(err error) {
	for _, sub := range slices.Clone(t.subs) {
		if sub.joined < t.getRead {
			sub.err = err
			sub.signal()
			sub.leave()
		}
	}
}

// publish gives r to the subscribers that joined before the read began and have not seen its like.
func (t *target[K, T]) publish(r Reading[T], m Mark, read uint64) {
	if m.State != t.mark.State {
		t.changed = time.Now()
	}
	t.mark = m
	t.follow()
	given := false
	for _, sub := range t.subs {
		sub.trouble = nil
		if sub.joined >= read || sub.mark == m {
			continue
		}
		sub.mark, sub.reading, sub.unread = m, r, true
		if given {
			sub.reading.Value = t.feed.source.Clone(r.Value)
		}
		given = true
		sub.signal()
	}
}

// listed takes what a list says. A list may lag, even so far as to show an older
// request of the same name, so it is believed only for a request that still
// waits, or that it has seen move forward. All else is settled by a get. The
// result says that the news is believed but v is not deep enough to deliver.
func (t *target[K, T]) listed(v T, m Mark, depth Depth, read uint64) (shallow bool) {
	if depth < Brief {
		m.ID = t.listMark.ID
	}
	if depth < Noted {
		m.Note = t.mark.Note
	}
	if m.Stage == Provisioning && t.mark.Stage == Provisioning && !t.wantsWhole() {
		m.State = t.mark.State // the steps of provisioning matter only to those who watch each change
	}
	repeated := m == t.listMark
	t.listMark, t.listRead = m, read
	if t.cancel != nil || t.getRead > read {
		return false
	}
	newcomer := t.hasNewcomer()
	if m == t.mark && !newcomer {
		t.readAt = time.Now()
		return false
	}
	_, deleted := t.feed.sched.deleted[m.ID]
	fulfilledAlready := t.mark == Mark{} && m.Stage == Ready && !deleted
	believed := believe(t.mark, m, newcomer) || (fulfilledAlready && t.feed.audit.trusted())
	switch {
	case !believed && fulfilledAlready:
		t.feed.scan.fulfilled = append(t.feed.scan.fulfilled, t.name)
	case !believed && repeated:
		t.getBy(t.routine(), true)
	case !believed:
		t.getBy(urgent, true)
	case depth < Full && (!m.waits() || t.wantsWhole()):
		return true
	default:
		t.readAt = time.Now()
		t.publish(Reading[T]{Value: v, Listed: true}, m, read)
	}
	return false
}

// believe reports whether a list may be taken at its word, given what was known before.
func believe(known, listed Mark, newcomer bool) bool {
	forward := listed.ID == known.ID && known.Stage != Other && listed.Stage > known.Stage
	switch {
	case !listed.waits():
		// A newcomer may be waiting for a later request of the same name.
		return forward && !newcomer
	case known == Mark{}:
		// Whoever made the request has seen it past creation, so a list that says otherwise lags.
		return listed.Stage != Creating
	}
	return forward || listed == known
}

// unlisted takes absence from a list, which proves nothing.
func (t *target[K, T]) unlisted() {
	due := t.routine()
	if t.listMark != (Mark{}) {
		due, t.listMark = urgent, Mark{}
	}
	t.getBy(due, true)
}
