package watch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/capq-go/capq/internal/lro"
)

const (
	// gatherFor lets waiters that start together share the first round.
	gatherFor = 100 * time.Millisecond
	// For up to fewFollowers, a round comes no more often than they would read for themselves.
	fewFollowers = 3
	fewPace      = 10 * time.Second
)

// A beacon consults the hints of waiters that no list of their own collection
// serves, such as those in a group each, and tells them whose turn it is to read.
type beacon struct {
	followers map[*follower]bool
	timer     *time.Timer // of the next round
	cancel    func()      // ends the rounds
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
	if len(b.followers) == 0 {
		var ctx context.Context
		ctx, b.cancel = context.WithCancel(s.ctx)
		b.followers = map[*follower]bool{}
		b.timer = time.AfterFunc(gatherFor, func() { s.startRound(ctx) })
	}
	b.followers[f] = true
}

func (s *Scheduler) unfollow(f *follower) {
	b := &s.beacon
	delete(b.followers, f)
	if len(b.followers) == 0 {
		b.timer.Stop()
		b.cancel()
	}
}

func (s *Scheduler) startRound(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	began, pace := time.Now(), fleetPace
	if len(s.beacon.followers) <= fewFollowers {
		pace = fewPace
	}
	byList := map[string][]*follower{}
	for f := range s.beacon.followers {
		if f.wants() {
			byList[f.hints[0].List] = append(byList[f.hints[0].List], f)
		} else {
			f.stir(began)
		}
	}
	s.inFlight.Go(func() {
		s.consult(lro.Once(ctx), slices.Collect(maps.Values(byList)))
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			s.beacon.timer.Reset(pace - time.Since(began))
		}
	})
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
	if !f.cursor.Due(g, SlowestWaiting, now) {
		return
	}
	due := now
	if f.cursor.summary != "" && f.cursor.summary != g.Summary {
		due = urgent
	}
	f.cursor.Read(g, now)
	f.wake(due)
}

// stir sends a target back to its usual pace.
func (f *follower) stir(now time.Time) {
	if f.calm {
		f.calm = false
		f.wake(now)
	}
}
