package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/acquire"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/output"
)

// crash leaves the rivals queued, as a process does that is killed in First.
func (w *world) crash() {
	var killed atomic.Bool
	c := w.through(func(r *http.Request) (*http.Response, error) {
		if killed.Load() {
			return nil, errors.New("killed")
		}
		return w.RoundTrip(r)
	})
	race := w.racing(w.ctx, c)
	time.Sleep(time.Minute)
	killed.Store(true)
	w.mentions(c.Close(), "/a", "/b", "/c")
	<-race.Done()
	w.has(3, 0)
}

func TestFirstResumesAfterACrash(t *testing.T) {
	eitherWay(t, func(w *world) {
		w.crash()
		w.grantAfter(10*time.Minute, "c")
		w.grantAfter(10*time.Minute+30*time.Second, "a")
		lease, err := w.first(w.ctx, acquire.Options{MaxInFlight: 1})
		w.ok(err)
		w.ok(w.c.Close())
		equal(w, "requests made", w.created(), 3)
		w.holds(lease)
		w.has(1, 2)
	})
}

func TestFirstSparesMachinesThatWereRunning(t *testing.T) {
	forAll(t, func(w *world) {
		w.crash()
		w.ok(errors.Join(w.Grant("a"), w.Grant("b")))
		time.Sleep(time.Minute)

		_, err := w.first(w.within(5*time.Second), acquire.Options{})
		w.fates(w.failure(err).Outcomes, acquire.Spared, acquire.Spared, acquire.Gone)
		w.has(2, 4)

		lease, err := w.first(w.ctx, acquire.Options{})
		w.ok(err)
		w.fates(lease.Outcomes(), acquire.Won, acquire.Spared, acquire.NotStarted)
		w.ok(lease.Release(w.ctx))
		w.has(1, 2)
	})
}

func TestReplicasEndWithTheSameWinner(t *testing.T) {
	for _, apart := range []time.Duration{0, 30 * time.Millisecond, 7 * time.Second} {
		for gap := time.Duration(0); gap < 40*time.Second; gap += 3100 * time.Millisecond {
			t.Run(fmt.Sprintf("started %v and granted %v apart", apart, gap), func(t *testing.T) {
				forAll(t, func(w *world) {
					w.grantAfter(5*time.Minute, "c")
					w.after(5*time.Minute+gap, func() error { w.SetCapacity(rivals[0].Zone, 2); return nil })
					one := w.racing(w.ctx, w.c)
					time.Sleep(apart)
					leases, err := output.All(w.ctx, one, w.racing(w.ctx, w.client(capq.Config{}))).Await(w.ctx)
					w.ok(err)
					time.Sleep(time.Hour)
					equal(w, "winner", leases[0].Index, leases[1].Index)
					w.holds(leases[0])
					w.has(1, 2)
				})
			})
		}
	}
}

func TestAReplicaThatGivesUpSparesTheOthersWinner(t *testing.T) {
	for late := time.Duration(0); late < 40*time.Second; late += 2300 * time.Millisecond {
		for _, quitter := range []string{"creator", "follower"} {
			t.Run(fmt.Sprintf("%s, %v after the grant", quitter, late), func(t *testing.T) {
				forAll(t, func(w *world) {
					w.SetTiming(capqtest.Timing{Operation: time.Second, Teardown: time.Minute})
					w.grantAfter(5*time.Minute, "b")
					quit, cancel := context.WithCancel(w.ctx)
					w.after(5*time.Minute+late, func() error { cancel(); return nil })
					var races []*output.Output[*acquire.Lease]
					for _, role := range []string{"creator", "follower"} {
						races = append(races, w.racing(map[bool]context.Context{true: quit, false: w.ctx}[role == quitter], w.client(capq.Config{})))
						time.Sleep(7 * time.Second)
					}
					time.Sleep(time.Hour)
					won := false
					for _, race := range races {
						if lease, err := race.Await(w.ctx); err == nil {
							w.holds(lease)
							won = true
						}
					}
					if !won {
						equal(w, "who gave up", quitter, "creator")
						w.has(0, 0)
					}
				})
			})
		}
	}
}

func TestFirstNamesAnEarlierRequestThatItCannotRead(t *testing.T) {
	cases(t, map[string]time.Duration{"outage ends": 10 * time.Minute, "outage goes on": 9 * time.Hour}, func(w *world, outage time.Duration) {
		w.crash()
		w.Inject(capqtest.Fault{Path: "us-east1"})
		w.after(outage, func() error { w.ClearFaults(); return nil })
		w.grantAfter(20*time.Minute, "b")
		lease, err := w.first(w.ctx, acquire.Options{})
		w.ok(err)
		if err = lease.Release(w.ctx); outage > time.Hour {
			equal(w, "left", w.as(err, capq.ErrOutcomeUnknown).Resource, w.k.Resource(rivals[0]))
			w.ClearFaults()
			err = lease.Release(w.ctx)
		}
		w.ok(err)
		w.has(0, 0)
	})
}

func TestAReplicaSparesACandidateThatItTimedOut(t *testing.T) {
	forAll(t, func(w *world) {
		inOrder := func(limit time.Duration) *output.Output[*acquire.Lease] {
			candidates := w.candidates(w.client(capq.Config{}), rivals[:2])
			return output.Go(w.ctx, func(ctx context.Context) (*acquire.Lease, error) {
				return acquire.First(ctx, acquire.Options{MaxInFlight: 1, CandidateTimeout: limit}, candidates...)
			})
		}
		w.grantAfter(10*time.Minute-20*time.Second, "a")
		w.grantAfter(12*time.Minute, "b")
		patient := inOrder(time.Hour)
		time.Sleep(time.Second)
		leases, err := output.All(w.ctx, patient, inOrder(10*time.Minute)).Await(w.ctx)
		w.ok(err)
		time.Sleep(time.Hour)
		w.holds(leases[0])
		w.fates(leases[1].Outcomes(), acquire.Spared, acquire.Won)
	})
}

// Each replica created one request, so both watch the winner before they take it.
func TestAReplicaThatGivesUpWhileWatchingSparesTheWinner(t *testing.T) {
	for apart := 5 * time.Second; apart < 15*time.Second; apart += 3 * time.Second {
		t.Run(apart.String(), func(t *testing.T) {
			forAll(t, func(w *world) {
				ctx, giveUp := context.WithCancel(w.ctx)
				defer giveUp()
				other := w.client(capq.Config{})
				w.after(apart, func() error { w.racing(ctx, other); return nil })
				w.grantAfter(5*time.Minute, "b")
				lease, err := w.first(w.ctx, acquire.Options{Stagger: time.Minute})
				w.ok(err)
				giveUp()
				time.Sleep(time.Hour)
				w.holds(lease)
			})
		})
	}
}
