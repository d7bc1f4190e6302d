package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// A beacon consults the hints of waiters that no list of their own collection
// serves, such as those in a group each, and tells them whose turn it is to read.
type beacon struct {
	job       job
	followers map[*follower]bool
	cancel    func() // of the round in flight, if any
	began     time.Time
}

// A follower is a target as the beacon sees it.
type follower struct {
	who    string
	hints  []Hint
	cursor Cursor
	// calm says that a hint covers the target, so it need not read at its usual pace.
	calm bool
	// wants reports whether the target is waiting in a way that a hint can serve.
	wants func() bool
	// wake has it read by the given time.
	wake func(time.Time)
}

func (s *Scheduler) follow(f *follower) {
	b := &s.beacon
	if b.followers == nil {
		b.followers, b.job.start = map[*follower]bool{}, s.startRound
	}
	if len(b.followers) == 0 {
		b.began = time.Now()
		s.at(&b.job, b.began.Add(minPace))
	}
	b.followers[f] = true
}

func (s *Scheduler) unfollow(f *follower) {
	b := &s.beacon
	delete(b.followers, f)
	if len(b.followers) == 0 {
		s.drop(&b.job)
		if b.cancel != nil {
			b.cancel()
		}
	}
}

func (s *Scheduler) startRound() (run func()) {
	b, began := &s.beacon, time.Now()
	byList := map[string][]*follower{}
	for f := range b.followers {
		if f.wants() {
			byList[f.hints[0].List] = append(byList[f.hints[0].List], f)
		} else {
			f.stir(began)
		}
	}
	if len(byList) == 0 {
		s.at(&b.job, began.Add(ramp(b.began, fleetPace)))
		return nil
	}
	run, b.cancel = send(s, func(ctx context.Context) (struct{}, error) {
		s.consult(ctx, slices.Collect(maps.Values(byList)))
		return struct{}{}, nil
	}, func(struct{}, error) {
		s.at(&b.job, began.Add(fleetPace))
	})
	return run
}

// consult reads each list, and wakes the followers for which it has news or is of no use.
func (s *Scheduler) consult(ctx context.Context, lists [][]*follower) {
	// A list that hangs must not leave its followers calm.
	limited, cancel := context.WithTimeout(ctx, fleetPace)
	defer cancel()
	var all sync.WaitGroup
	for _, followers := range lists {
		all.Go(func() {
			for _, f := range followers {
				s.hints.join(f.who, f.hints[0]) // count them all before asking whether the list pays
			}
			for _, f := range followers {
				g, usable := s.Glance(limited, f.who, f.hints...)
				s.mu.Lock()
				if s.beacon.followers[f] {
					f.take(g, usable, time.Now())
				}
				s.mu.Unlock()
			}
		})
	}
	all.Wait()
}

func (f *follower) take(g Glance, usable bool, now time.Time) {
	if !usable {
		f.cursor.Read(Glance{}, now)
		f.stir(now)
		return
	}
	f.calm = true
	if f.cursor.Due(g, SlowestWaiting, now) {
		f.cursor.Read(g, now)
		f.wake(now)
	}
}

// stir sends a target back to its usual pace.
func (f *follower) stir(now time.Time) {
	if f.calm {
		f.calm = false
		f.wake(now)
	}
}
