package lro

import (
	"context"
	"errors"
	"time"
)

const (
	// After probeAfter failures of a list, a get tests whether only lists are down.
	probeAfter = 5
	// wholePageFrom is how many whole values make it better to read a page again than to get each.
	wholePageFrom = 12
	// Identities are a third of a list's bytes. Reading them seldom only delays
	// the news that a name has passed to a new request, as what ends a wait is read in full.
	identifyEvery = 2 * time.Minute
)

// A scan is one pass over the pages of a collection.
type scan struct {
	read   uint64 // its number; later pages may be of the first page's moment
	depth  Depth
	token  string
	whole  bool // the current page is being read again in full
	cost   float64
	cancel func()

	failures int
	backoff  Backoff
}

func (f *feed[K, T]) startScan() {
	f.scan, f.listedAt = &scan{read: f.p.sched.number()}, time.Now()
	if time.Since(f.identifiedAt) >= identifyEvery {
		f.scan.depth = Brief
	}
	for _, t := range f.targets {
		if t.wantsWhole() {
			f.scan.depth = Noted
		} else if t.listMark.ID == "" {
			f.scan.depth = max(f.scan.depth, Brief)
		}
	}
	if f.scan.depth > Bare {
		f.identifiedAt = f.listedAt
	}
}

// stopScan ends the scan, if there is one, and plans again.
func (f *feed[K, T]) stopScan() {
	if f.scan != nil {
		f.scan.cancel()
		f.scan, f.trouble = nil, nil
		due := time.Now()
		if len(f.targets) > smallFleet && f.offUntil.Before(due) {
			due = later(due, f.planned.Add(minPace))
		}
		f.p.sched.at(&f.tick, due)
	}
}

func (f *feed[K, T]) readPage() (run func()) {
	token, depth := f.scan.token, f.scan.depth
	if f.scan.whole {
		depth = Full
	}
	run, f.scan.cancel = send(f.p, func(ctx context.Context) (Page[T], error) {
		return f.source.List(ctx, f.key, token, depth)
	}, func(page Page[T], err error) {
		if err != nil {
			f.pageFailed(err)
		} else if f.takePage(page, depth) {
			f.turnPage(page)
		}
	})
	return run
}

// takePage shows the targets their entries, and reports whether it is done with the page.
func (f *feed[K, T]) takePage(page Page[T], depth Depth) bool {
	s := f.scan
	s.failures, s.backoff, f.trouble = 0, Backoff{}, nil
	var shallow []*target[K, T]
	for _, v := range page.Items {
		m := f.source.Mark(v)
		if t := f.targets[m.Name]; t != nil && t.listed(v, m, depth, s.read) {
			shallow = append(shallow, t)
		}
	}
	if s.whole = len(shallow) >= wholePageFrom; s.whole {
		f.p.sched.at(&f.tick, urgent)
		return false
	}
	for _, t := range shallow {
		t.getBy(urgent, true)
	}
	return true
}

func (f *feed[K, T]) turnPage(page Page[T]) {
	s := f.scan
	s.cost += pageCost(len(page.Items))
	if page.Next != "" && page.Next != s.token && f.anyUnseen() {
		if s.cost+1 > f.cost {
			f.cost = s.cost + 1
			if _, cheaper := f.weigh(); !cheaper {
				f.stopScan()
				return
			}
		}
		s.token = page.Next
		f.p.sched.at(&f.tick, urgent)
		return
	}
	f.cost = s.cost
	for _, t := range f.targets {
		if t.listRead != s.read && t.subs[0].joined < s.read {
			t.unlisted()
		}
	}
	f.stopScan()
}

func (f *feed[K, T]) anyUnseen() bool {
	for _, t := range f.targets {
		if t.listRead != f.scan.read {
			return true
		}
	}
	return false
}

func (f *feed[K, T]) pageFailed(err error) {
	s := f.scan
	failure, ok := errors.AsType[*Failure](err)
	if !ok || !failure.Transient {
		f.giveUpListing(relearnAfter)
		return
	}
	f.trouble = err
	if !failure.Throttled {
		s.failures++
	}
	if s.failures >= probeAfter {
		f.probe()
	}
	f.p.sched.at(&f.tick, time.Now().Add(s.backoff.Next(err)))
}

// probe has one target read by get. In an outage the others stay quiet.
func (f *feed[K, T]) probe() {
	var chosen *target[K, T]
	for _, chosen = range f.targets {
		if chosen.needed || chosen.cancel != nil {
			return
		}
	}
	chosen.getBy(time.Now(), true)
}

// getAnswered turns to gets for a while if they work and lists keep failing.
func (f *feed[K, T]) getAnswered() {
	if f.scan != nil && f.scan.failures >= probeAfter {
		f.giveUpListing(2 * time.Minute)
	}
}

func (f *feed[K, T]) giveUpListing(d time.Duration) {
	f.offUntil = time.Now().Add(d)
	f.stopScan()
}
