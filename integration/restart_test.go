package integration

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/acquire"
	"github.com/capq-go/capq/capqtest"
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
		w.has(1, w.pair())
	})
}

func TestFirstSparesMachinesThatWereRunning(t *testing.T) {
	forAll(t, func(w *world) {
		w.crash()
		w.ok(errors.Join(w.Grant("a"), w.Grant("b")))
		time.Sleep(time.Minute)

		_, err := w.first(w.within(time.Millisecond), acquire.Options{})
		w.fates(w.failure(err).Outcomes, acquire.Spared, acquire.Spared, acquire.Gone)
		w.has(2, 2*w.pair())

		lease, err := w.first(w.ctx, acquire.Options{})
		w.ok(err)
		w.fates(lease.Outcomes(), acquire.Won, acquire.Spared, acquire.NotStarted)
		equal(w, "still bills", w.as(lease.Release(w.ctx), capq.ErrFulfilled).Resource, w.k.Resource(rivals[1]))
		equal(w, "still bills", w.as(w.c.Close(), capq.ErrFulfilled).Resource, w.k.Resource(rivals[1]))
		w.has(1, w.pair())
	})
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

func TestFirstFindsAJobOnceItMayReadIt(t *testing.T) {
	cases(t, map[string]int{"forbidden": 403, "unauthenticated": 401}, func(w *world, status int) {
		w.crash()
		w.ok(w.Grant("a"))
		time.Sleep(time.Minute)
		w.Inject(capqtest.Fault{Path: "us-east1", Status: status})
		w.after(5*time.Minute, func() error { w.ClearFaults(); return nil })
		w.grantAfter(time.Minute, "b")
		lease, err := w.first(w.ctx, acquire.Options{})
		w.ok(err)
		time.Sleep(10 * time.Minute)
		equal(w, "still bills", w.as(lease.Release(w.ctx), capq.ErrFulfilled).Resource, w.k.Resource(rivals[0]))
	})
}
