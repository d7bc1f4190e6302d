package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
)

// mishaps are the ways in which a call can go wrong and be worth another try.
var mishaps = map[string]capqtest.Fault{
	"500":         {Status: 500},
	"502 as HTML": {Status: 502, Body: "<html>Bad Gateway</html>"},
	"503":         {Status: 503},
	"404 as HTML": {Status: 404, Body: "<html>Not Found</html>"},
	"429":         {Status: 429},
	"throttled":   {Effect: capqtest.Throttle},
	"dropped":     {Effect: capqtest.Drop},
	"hung":        {Effect: capqtest.Hang},
	"cut short":   {Effect: capqtest.Truncate},
	"not JSON":    {Effect: capqtest.Garble},
	"JSON null":   {Status: 200, Body: "null"},
	"empty JSON":  {Status: 200, Body: "{}"},
}

func TestCreateIsExactlyOnce(t *testing.T) {
	for name, a := range map[string]capqtest.Assumptions{
		"remembered": {}, "forgotten": {ForgetRequestIDs: true}, "refused in the operation": contrary,
	} {
		t.Run(name, func(t *testing.T) {
			casesFor(t, withSlice, mishaps, func(w *world, f capqtest.Fault) {
				w.SetAssumptions(a)
				// A service that throttles a call has not carried it out.
				f.Method, f.Path, f.Times, f.Committed = "POST", w.insertPath(), 2, f.Status != 429 && f.Effect != capqtest.Throttle
				w.Inject(f)
				v := w.create(job)
				equal(w, "requests made", w.created(), 1)
				inserts := w.calls("POST", w.insertPath())
				equal(w, "attempts", len(inserts), 3)
				for _, call := range inserts {
					equal(w, "request ID", call.Query.Get("requestId"), v.RequestID)
					equal(w, "body", call.Body, inserts[0].Body)
				}
			})
		})
	}
}

func TestCreateOutlastsTroubleWithItsOperation(t *testing.T) {
	cases(t, map[string]capqtest.Fault{
		"brief outage": {Times: 3}, "outage": {}, "expired": {Status: 404}, "forbidden": {Status: 403}, "hung": {Effect: capqtest.Hang},
	}, func(w *world, f capqtest.Fault) {
		f.Path = operations
		w.Inject(f)
		equal(w, "state", w.create(job).State, w.k.Queued)
		accepted := slices.DeleteFunc(w.calls("POST", w.insertPath()), func(c capqtest.Call) bool { return c.Status != http.StatusOK })
		equal(w, "inserts", len(accepted), 1)
	})
}

func TestCreateReadsTheResourceWhenItsOperationIsSlow(t *testing.T) {
	eitherWayFor(t, withSlice, func(w *world) {
		w.Inject(capqtest.Fault{Times: 1, Effect: capqtest.SlowOperation, Delay: time.Hour})
		start := time.Now()
		w.create(job)
		between(w, "time", time.Since(start), 0, 3*time.Minute)
		between(w, "calls", len(w.Calls()), 3, 30*w.k.Parts)
	})
}

func TestCreateWaitsForSlowAcceptance(t *testing.T) {
	forKinds(t, withSlice, func(w *world) {
		w.SetTiming(capqtest.Timing{Operation: 20 * time.Minute})
		equal(w, "state", w.create(job).State, w.k.Queued)
	})
}

func TestCreateToleratesABrief404(t *testing.T) {
	forAll(t, func(w *world) {
		w.Inject(capqtest.Fault{Method: "GET", Path: member, Status: 404, Times: 3})
		equal(w, "state", w.create(job).State, w.k.Queued)
	})
}

func TestCreateSucceedsThoughItCannotReadBack(t *testing.T) {
	forAll(t, func(w *world) {
		w.Inject(capqtest.Fault{Method: "GET", Path: member})
		v := w.create(job)
		equal(w, "resource", v.Resource, w.k.Resource(job))
		equal(w, "phase", v.Phase, capq.PhaseUnknown)
	})
}

func TestCreateReportsAFailedOperation(t *testing.T) {
	eitherWay(t, func(w *world) {
		w.Inject(capqtest.Fault{Times: 1, Effect: capqtest.FailOperation, Failure: capqtest.Stockout()})
		_, err := w.k.Create(w.ctx, w.c, job)
		equal(w, "details", len(w.as(err, capq.ErrStockout).Details), 1)
		w.isNot(err, capq.ErrQuota, capq.ErrOutcomeUnknown)
		if len(w.Requests()) > 0 {
			w.mentions(err, "left the request FAILED")
		}
	})
}

func TestCreateAdoptsItsOwnRequestWhenTheRetryHitsTheQuota(t *testing.T) {
	forAll(t, func(w *world) {
		w.Inject(capqtest.Fault{Method: "POST", Path: w.insertPath(), Times: 1, Committed: true, Delay: 5 * time.Second})
		w.Inject(capqtest.Fault{Method: "POST", Path: w.insertPath(), Status: 429,
			Body: `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"Quota limit 'PerProjectPerZone' has been exceeded. Limit: 1"}}`})
		w.create(job)
		w.has(1, 0)
	})
}

func TestCreateDoesNotAdoptAnotherRequest(t *testing.T) {
	cases(t, map[string]struct {
		other anykind.Request
		age   time.Duration
	}{
		"another spec":       {anykind.Request{Name: "job", Size: 3}, 0},
		"same spec, but old": {job, time.Hour},
	}, func(w *world, c struct {
		other anykind.Request
		age   time.Duration
	}) {
		w.create(c.other)
		time.Sleep(c.age)
		w.Inject(capqtest.Fault{Method: "POST", Path: w.insertPath(), Times: 1})
		_, err := w.k.Create(w.ctx, w.c, job)
		w.is(err, capq.ErrAlreadyExists)
	})
}

func TestCreateSaysWhenTheOutcomeIsUnknown(t *testing.T) {
	cases(t, map[string]time.Duration{"outage": time.Hour, "context ends": 10 * time.Second}, func(w *world, limit time.Duration) {
		w.intercept("POST", w.insertPath(), sync.OnceFunc(func() { w.Inject(capqtest.Fault{Committed: true}) }))
		start := time.Now()
		_, err := w.k.Create(w.within(limit), w.c, job)
		e := w.as(err, capq.ErrOutcomeUnknown)
		between(w, "time", time.Since(start), min(limit, 2*time.Minute), 4*time.Minute)
		equal(w, "resource", e.Resource, w.Requests()[0].Request)
		equal(w, "request ID", e.RequestID, w.calls("POST", w.insertPath())[0].Query.Get("requestId"))
		equal(w, "status", e.HTTPStatus, 503)
		if limit < time.Hour {
			w.is(err, context.DeadlineExceeded)
		}
	})
}

func TestCreateThatWasOnlyThrottledHasAKnownOutcome(t *testing.T) {
	forAll(t, func(w *world) {
		w.SetRateLimit(0)
		_, err := w.k.Create(w.ctx, w.c, job)
		w.is(err, capq.ErrRateLimited)
		w.isNot(err, capq.ErrOutcomeUnknown, capq.ErrPermission, capq.ErrQuota)
	})
}

func TestCreateWithOneRequestIDIsOneRequest(t *testing.T) {
	forKinds(t, kindsThat(func(k anykind.Traits) bool { return !k.TPU }), func(w *world) {
		r := anykind.Request{RequestID: " 6BA7B810-9DAD-11D1-80B4-00C04FD430C8 "}
		first, second := w.create(r), w.create(r)
		equal(w, "made-up name", second.Name, first.Name)
		equal(w, "request ID", first.RequestID, "6ba7b810-9dad-11d1-80b4-00c04fd430c8")
		w.has(1, 0)

		r.Name = first.Name
		w.ok(w.k.Delete(w.ctx, w.c, r))
		_, err := w.k.Create(w.ctx, w.c, r)
		// The service replays the old operation, which has failed if it ran until the delete.
		equal(w, fmt.Sprint(err), errors.Is(err, capq.ErrNotFound), !w.k.FailureVanishes)
		equal(w, fmt.Sprint(err), errors.Is(err, capq.ErrUnfulfilled), w.k.FailureVanishes)
		w.isEmpty()
	})
}

func TestCreateDoesNotCallAFailureCertainWhileAnAttemptIsAdrift(t *testing.T) {
	forAll(t, func(w *world) {
		w.Inject(capqtest.Fault{Method: "POST", Times: 1, Effect: capqtest.Hang, Committed: true, Delay: 80 * time.Second})
		w.Inject(capqtest.Fault{Method: "POST", Status: 403})
		_, err := w.k.Create(w.ctx, w.c, job)
		w.is(err, capq.ErrOutcomeUnknown, capq.ErrPermission)
	})
}
