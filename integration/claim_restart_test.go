package integration

import (
	"path"
	"testing"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/internal/anykind"
)

// This file is about what a claim makes of things that happened while no process ran.

func TestWaitTakesNoGrantOnTheRecordsWord(t *testing.T) {
	cases(t, map[string]capqtest.Fault{"forbidden": {Status: 403}, "a brief outage": {Times: 2}}, func(w *world, trouble capqtest.Fault) {
		w.SetCapacity("", 1)
		store := newStore()
		grant := w.ready(w.claim(claim.Args{Store: store}, places[0])).Grants[0]
		w.ok(w.Preempt(path.Base(grant.Resource)))
		time.Sleep(6 * time.Hour)
		w.Inject(trouble)
		_, err := w.reopen(store).Wait(w.within(time.Hour))
		if trouble.Status == 403 {
			w.is(err, capq.ErrPermission)
		} else {
			w.is(err, capq.ErrUnfulfilled)
		}
	})
}

func TestARequestThatWasGrantedUnseenSurvivesNewCandidates(t *testing.T) {
	forAll(t, func(w *world) {
		store := newStore()
		queued, err := w.claim(claim.Args{Store: store}, anykind.Request{RunFor: 100 * time.Hour}).Submit(w.ctx)
		w.ok(err)
		w.restart()
		w.ok(w.Grant(path.Base(queued.Waiting[0].Resource)))
		time.Sleep(time.Hour)
		state := w.ready(w.claim(claim.Args{Store: store}, anykind.Request{RunFor: 101 * time.Hour}))
		equal(w, "grant", state.Grants[0].Resource, queued.Waiting[0].Resource)
	})
}

func TestCloseWaitsForTheSurplusOfAWait(t *testing.T) {
	forAll(t, func(w *world) {
		w.SetTiming(capqtest.Timing{Operation: 2 * time.Second, Provisioning: 5 * time.Minute, Teardown: 20 * time.Second})
		store := newStore()
		_, err := w.claim(claim.Args{Store: store}, places...).Submit(w.ctx)
		w.ok(err)
		w.after(10*time.Minute, func() error { w.SetCapacity(places[0].Zone, 1); return nil })
		w.after(13*time.Minute, func() error { w.SetCapacity(places[1].Zone, 1); return nil })
		w.ready(w.reopen(store))
		w.ok(w.c.Close())
		w.has(1, 1)
	})
}

func TestAVMThatIsMadeAgainByHandIsNotTheClaims(t *testing.T) {
	forKinds(t, vmOnly, func(w *world) {
		w.SetCapacity("", 9)
		store := newStore()
		name := w.ready(w.claim(claim.Args{Store: store}, anykind.Request{})).Grants[0].Machines[0].Name
		w.ok(w.Preempt(name))
		time.Sleep(time.Minute)
		w.plainVM(name, "e2-small", "")
		w.ok(w.reopen(store).Release(w.ctx))
		w.has(1, 1)
	})
}

func TestACandidateWhoseAPIIsOffLeavesNothingToRelease(t *testing.T) {
	forKinds(t, vmOnly, func(w *world) {
		w.DisableAPI("tpu")
		w.SetCapacity("", 1)
		store := newStore()
		candidates := []capq.Candidate{anykind.TPU.Candidate(w.c, places[0]), w.k.Candidate(w.c, places[1])}
		cl, err := claim.Ensure(w.ctx, w.c, claim.Args{Store: store, Name: "train", Candidates: candidates})
		w.ok(err)
		equal(w, "being removed", len(w.ready(cl).Removing), 0)
		w.released(cl, store)
	})
}
