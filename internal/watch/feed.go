package watch

import (
	"math"
	"time"

	"github.com/capq-go/capq/internal/lro"
)

const (
	// For more than smallFleet targets, a list is read no more often than
	// fleetPace, or longListPace if it has several pages.
	fleetPace    = 7 * time.Second
	longListPace = 8500 * time.Millisecond
	smallFleet   = 10
	// entriesPerGet is how many list entries are held to cost as much as one get.
	entriesPerGet = 200
	// relearnAfter is how long a list stays written off as too long or forbidden.
	relearnAfter = 10 * time.Minute
)

// A feed holds the targets of one collection, and chooses between reading them
// by one list and by a get each.
type feed[K comparable, T any] struct {
	*Feeds[K, T]
	key     K
	targets map[string]*target[K, T]
	born    time.Time

	tick    job // plans, or reads the next page
	planned time.Time
	listing bool // lists stand in for routine gets

	cost         float64 // of a list, in gets, as last seen
	offUntil     time.Time
	listedAt     time.Time // when the latest list began
	identifiedAt time.Time // and the latest that had identities
	scan         *scan     // the list in progress
	trouble      error     // its latest failure
	audit        audit

	failing map[*target[K, T]]error // in a feed that never lists, with the latest failure of each
}

func newFeed[K comparable, T any](fs *Feeds[K, T], key K) *feed[K, T] {
	f := &feed[K, T]{Feeds: fs, key: key, targets: map[string]*target[K, T]{}, failing: map[*target[K, T]]error{}, born: time.Now()}
	f.tick.start = f.step
	return f
}

// welcome arranges the first read for a new subscriber of t.
func (f *feed[K, T]) welcome(t *target[K, T]) {
	t.follow()
	if len(f.targets) == maxLongPolls+1 {
		f.stopLongPolls()
	}
	switch {
	case len(f.targets) == 1 || f.source.NeverList:
		t.getBy(time.Now(), true)
	case f.scan != nil: // it plans again when it ends
	case len(f.targets) <= smallFleet:
		f.sched.by(&f.tick, time.Now())
	default: // gather newcomers, so that one read serves them all
		f.sched.by(&f.tick, lro.Later(time.Now(), f.planned.Add(minPace)))
	}
}

func (f *feed[K, T]) remove(t *target[K, T]) {
	delete(f.targets, t.name)
	delete(f.failing, t)
	f.sched.drop(&t.get)
	if t.cancel != nil {
		t.cancel()
	}
	if t.stopHold != nil {
		t.stopHold()
	}
	if t.follower != nil {
		f.sched.unfollow(t.follower)
	}
	t.audited(Mark{})
	if len(f.targets) == 0 {
		delete(f.byKey, f.key)
		f.stopScan()
		f.sched.drop(&f.tick)
	}
}

// pageCost is the cost of a page, in gets.
func pageCost(entries int) float64 { return 1 + float64(entries)/entriesPerGet }

// weigh returns how often to list, and whether that is cheaper than gets.
//
// The interval follows the square-root rule, which minimises the requests sent
// for a given total delay: the more waiters share a read, the more often it pays.
func (f *feed[K, T]) weigh() (every time.Duration, cheaper bool) {
	var getRate, urgency float64
	floor := ramp(f.born, fleetPace)
	if f.cost > pageCost(500) {
		floor = ramp(f.born, longListPace)
	}
	for _, t := range f.targets {
		pace := t.pace()
		getRate += 1 / pace.Seconds()
		urgency += 1 / (pace.Seconds() * pace.Seconds())
		if len(f.targets) <= smallFleet {
			floor = min(floor, pace)
		}
	}
	cost := max(f.cost, 1)
	every = max(floor, time.Duration(math.Sqrt(cost/urgency)*float64(time.Second)))
	return every, len(f.targets) > 1 && cost/every.Seconds() < getRate
}

// step reads the next page of the list in progress, or plans the next reads.
func (f *feed[K, T]) step() (send func()) {
	if f.scan != nil {
		return f.readPage()
	}
	now := time.Now()
	f.planned = now
	if now.Sub(f.listedAt) > relearnAfter {
		f.cost = 0
	}
	every, cheaper := f.weigh()
	f.listing = cheaper && !now.Before(f.offUntil)

	var newcomers []*target[K, T]
	for _, t := range f.targets {
		switch {
		case !f.listing:
			t.getBy(t.routine(), false)
		case t.needed || t.cancel != nil:
		case t.hasNewcomer():
			newcomers = append(newcomers, t)
			fallthrough
		default:
			f.sched.drop(&t.get)
		}
	}
	due := f.listedAt.Add(every)
	switch {
	case !f.listing:
		due = now.Add(fleetPace)
	case f.audit.pending > 0 && due.After(now):
		newcomers = nil // the audit plans again when it ends
	case !due.After(now) || float64(len(newcomers)) > max(f.cost, 1):
		f.startScan()
		return f.readPage()
	}
	for _, t := range newcomers {
		t.getBy(now, true)
	}
	if len(f.targets) > 1 {
		f.sched.at(&f.tick, due)
	}
	return nil
}
