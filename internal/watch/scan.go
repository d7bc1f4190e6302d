package watch

import (
	"context"
	"time"

	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// Once a list has failed for probeAfter, a get tests whether only lists are down.
	probeAfter = 20 * time.Second
	// wholePageFrom is how many whole values make it better to read a page again than to get each.
	wholePageFrom = 12
	// Identities are a third of a list's bytes. Reading them seldom only delays
	// the news that a name has passed to a new request, as what ends a wait is read in full.
	identifyEvery = 2 * time.Minute
)

// A scan is one pass over the pages of a collection.
type scan struct {
	read      uint64 // its number; later pages may be of the first page's moment
	depth     Depth
	token     string
	trail     lro.Trail
	whole     bool // the current page is being read again in full
	cost      float64
	cancel    func()
	fulfilled []string // newcomers that it shows as fulfilled already

	movedAt  time.Time // when it began, or last got a page
	getsWork bool      // a get was answered since the list last failed
	failures int       // of the current page
}

func (f *feed[K, T]) startScan() {
	f.scan, f.listedAt = &scan{read: f.sched.number(), trail: lro.Trail{}, movedAt: time.Now()}, time.Now()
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
	if f.audit.trusted() {
		f.scan.depth = Full
	}
	if f.scan.depth > Bare {
		f.identifiedAt = f.listedAt
	}
}

// stopScan ends the scan, if there is one, and plans again.
func (f *feed[K, T]) stopScan() {
	if f.scan != nil {
		f.scan.cancel()
		f.check(f.scan.fulfilled)
		f.scan, f.trouble = nil, nil
		due := time.Now()
		if len(f.targets) > smallFleet && f.offUntil.Before(due) {
			due = lro.Later(due, f.planned.Add(minPace))
		}
		f.sched.at(&f.tick, due)
	}
}

func (f *feed[K, T]) readPage() (run func()) {
	token, depth := f.scan.token, f.scan.depth
	if f.scan.whole {
		depth = Full
	}
	run, f.scan.cancel = send(f.sched, func(ctx context.Context) (lro.Page[T], error) {
		return f.source.List(ctx, f.key, token, depth)
	}, func(page lro.Page[T], err error) {
		if err != nil {
			f.pageFailed(err)
		} else if f.takePage(page, depth) {
			f.turnPage(page)
		}
	})
	return run
}

// takePage shows the targets their entries, and reports whether it is done with the page.
func (f *feed[K, T]) takePage(page lro.Page[T], depth Depth) bool {
	s := f.scan
	s.movedAt, s.getsWork, s.failures, f.trouble = time.Now(), false, 0, nil
	var shallow []*target[K, T]
	for _, v := range page.Items {
		m := f.source.Mark(v)
		if t := f.targets[m.Name]; t != nil && t.listed(v, m, depth, s.read) {
			shallow = append(shallow, t)
		}
	}
	s.whole = len(shallow) >= wholePageFrom
	if s.whole {
		f.sched.at(&f.tick, urgent)
		return false
	}
	for _, t := range shallow {
		t.getBy(urgent, true)
	}
	return true
}

func (f *feed[K, T]) turnPage(page lro.Page[T]) {
	s := f.scan
	s.cost += pageCost(len(page.Items))
	if page.Next != "" && f.anyUnseen() {
		if s.trail.Add(page.Next) != nil {
			f.giveUpListing(relearnAfter)
			return
		}
		if s.cost+1 > f.cost {
			f.cost = s.cost + 1
			if _, cheaper := f.weigh(); !cheaper {
				f.stopScan()
				return
			}
		}
		s.token = page.Next
		f.sched.at(&f.tick, urgent)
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
	switch {
	case !fault.Transient(err):
		f.giveUpListing(relearnAfter)
		return
	case s.getsWork:
		f.giveUpListing(2 * time.Minute)
		return
	case s.stuck():
		f.probe()
	}
	f.trouble = err
	s.failures++
	f.sched.at(&f.tick, time.Now().Add(lro.Pause(s.failures, err)))
}

func (s *scan) stuck() bool { return time.Since(s.movedAt) >= probeAfter }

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

// getAnswered gives a list that is stuck one more try, in case an outage has just ended.
func (f *feed[K, T]) getAnswered() {
	if f.scan != nil && f.trouble != nil && f.scan.stuck() {
		f.scan.getsWork = true
	}
}

func (f *feed[K, T]) giveUpListing(d time.Duration) {
	f.offUntil = time.Now().Add(d)
	f.stopScan()
}
