package integration

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
)

// takingAway matches the first change that Delete sends for a queued request.
func (w *world) takingAway() (method, path string) {
	if w.k.WithdrawsByCall {
		return "POST", "/(cancel|resize)$"
	}
	return "DELETE", member
}

// deletable brings job to a state in which Delete's first change is a delete, and returns that state.
func (w *world) deletable() string {
	if w.k.FailureVanishes {
		return w.create(job).State
	}
	setups["failed"].reach(w)
	return "FAILED"
}

func TestDeleteFromEveryState(t *testing.T) {
	inEveryState(t, func(w *world, s setup) {
		err := w.k.Delete(w.ctx, w.c, job)
		if s.fulfilled {
			w.is(err, capq.ErrFulfilled)
			w.has(1, w.k.Count(job))
		} else {
			w.ok(err)
			w.isEmpty()
		}
	})
}

func TestDestroyFromEveryState(t *testing.T) {
	inEveryState(t, func(w *world, _ setup) {
		w.ok(w.k.Delete(w.ctx, w.c, job, capq.DestroyMachines()))
		w.isEmpty()
		time.Sleep(time.Hour)
		w.has(0, 0)
	})
}

func TestKeepMachines(t *testing.T) {
	forAll(t, func(w *world) {
		w.fulfil(job)
		w.is(w.k.Delete(w.ctx, w.c, job, capq.KeepMachines(), capq.DestroyMachines()), capq.ErrInvalid)
		if err := w.k.Delete(w.ctx, w.c, job, capq.KeepMachines()); !w.k.MachinesOutlive {
			w.is(err, capq.ErrInvalid)
			w.has(1, 1)
		} else {
			w.ok(err)
			w.has(0, 1)
		}
	})
}

func TestUnnamedVMsAreNeverTouched(t *testing.T) {
	forKinds(t, compute, func(w *world) {
		w.fulfil(anykind.Request{Name: "job", Size: 2, Anonymous: true})
		_, err := w.k.Machines(w.ctx, w.c, job)
		w.is(err, capq.ErrMachinesUnknown)
		w.is(w.k.Delete(w.ctx, w.c, job, capq.DestroyMachines()), capq.ErrMachinesUnknown, capq.ErrFulfilled)
		w.has(1, 2)
	})
}

func TestDeleteLosesARaceToFulfilment(t *testing.T) {
	for name, provisioning := range map[string]time.Duration{"already done": 0, "under way": time.Hour} {
		t.Run(name, func(t *testing.T) {
			eitherWayFor(t, withSlice, func(w *world) {
				w.create(job)
				w.SetTiming(capqtest.Timing{Operation: time.Second, Provisioning: provisioning})
				method, path := w.takingAway()
				w.intercept(method, path, sync.OnceFunc(func() { w.SetCapacity("", w.k.Count(job)) }))
				err := w.k.Delete(w.ctx, w.c, job)
				if w.k.BlindWithdrawal {
					w.ok(err)
					w.isEmpty()
					return
				}
				w.is(err, capq.ErrFulfilled)
				w.has(1, 1)
			})
		})
	}
}

func TestDeleteAfterAnotherCleaner(t *testing.T) {
	forAll(t, func(w *world) {
		w.create(job)
		waiter, other := w.waiting(job), w.c
		method, path := w.takingAway()
		w.intercept(method, path, sync.OnceFunc(func() {
			if err := w.k.Delete(w.ctx, other, job); err != nil {
				w.Error(err)
			}
		}))
		w.ok(w.k.Delete(w.ctx, w.c, job))
		// A waiter may see CANCELLED, or a VM that is STOPPING, before the request is gone.
		if _, err := waiter.Await(w.ctx); !errors.Is(err, capq.ErrNotFound) && (w.k.TPU || !errors.Is(err, capq.ErrUnfulfilled)) {
			w.Fatalf("Wait: %v", err)
		}
	})
}

func TestDeleteTriesAgainWhenTheRequestFallsBack(t *testing.T) {
	forKinds(t, withSlice, func(w *world) {
		w.deletable()
		w.Inject(capqtest.Fault{Method: "DELETE", Times: 2, Effect: capqtest.FailOperation, Failure: capqtest.Failure{Code: "INTERNAL"}})
		w.ok(w.k.Delete(w.ctx, w.c, job))
		w.has(0, 0)
	})
}

func TestDeleteOutlastsAnOutage(t *testing.T) {
	casesFor(t, withSlice, mishaps, func(w *world, f capqtest.Fault) {
		w.fulfil(job)
		w.Inject(f)
		w.after(20*time.Minute, func() error { w.ClearFaults(); return nil })
		w.ok(w.k.Delete(w.ctx, w.c, job, capq.DestroyMachines()))
		w.has(0, 0)
	})
}

func TestDeleteNeverTakesAnotherErrorForGone(t *testing.T) {
	forAll(t, func(w *world) {
		state := w.deletable()
		w.Inject(capqtest.Fault{Method: "DELETE", Status: 403})
		w.is(w.k.Delete(w.ctx, w.c, job), capq.ErrPermission)
		equal(w, "deletes", len(w.calls("DELETE", "")), 1)

		w.ClearFaults()
		w.Inject(capqtest.Fault{Method: "DELETE"})
		err := w.k.Delete(w.within(time.Hour), w.c, job)
		e := w.as(err, context.DeadlineExceeded)
		equal(w, "last state", e.Last.State, state)
		w.mentions(err, "503", state)

		w.Inject(capqtest.Fault{Status: 400, Body: `{"error":{"code":400,"message":"not found","errors":[{"reason":"notFound"}]}}`})
		err = w.k.Delete(w.ctx, w.c, job)
		w.isNot(err, capq.ErrNotFound, nil)
		w.has(1, 0)
	})
}

func TestDeleteKeepsTheRequestIfItsVMsRemain(t *testing.T) {
	forKinds(t, compute, func(w *world) {
		w.fulfil(job)
		w.Inject(capqtest.Fault{Path: "/deleteInstances$", Status: 403})
		w.Inject(capqtest.Fault{Method: "DELETE", Path: "/instances/", Status: 403})
		w.is(w.k.Delete(w.ctx, w.c, job, capq.DestroyMachines()), capq.ErrPermission)
		w.has(1, 1)
	})
}

func TestDeleteSparesANewRequestOfTheSameName(t *testing.T) {
	forAll(t, func(w *world) {
		w.deletable()
		w.SetTiming(capqtest.Timing{})
		other := w.c
		lastDelete := member + "|/instanceTemplates/"
		w.Inject(capqtest.Fault{Method: "DELETE", Path: lastDelete, Times: 1, Committed: true, Effect: capqtest.Hang})
		w.after(10*time.Second, func() error {
			_, err := w.k.Create(w.ctx, other, job)
			return err
		})
		w.ok(w.k.Delete(w.ctx, w.c, job))
		w.has(1, 0)
	})
}

func TestAGroupThatListsNoVMsIsNotBelieved(t *testing.T) {
	forKinds(t, compute[:2], func(w *world) {
		w.fulfil(job)
		lag := capqtest.Fault{Path: "/listManagedInstances$", Times: 1, Status: 200, Body: "{}"}
		w.Inject(lag)
		v, err := w.k.Ensure(w.ctx, w.c, job)
		w.ok(err)
		equal(w, "state", v.State, w.k.Ready)
		w.Inject(lag)
		w.ok(w.k.Delete(w.ctx, w.c, job, capq.DestroyMachines()))
		w.has(0, 0)
	})
}

func TestDestroySaysSoWhenDeletingVMsHasNoEffect(t *testing.T) {
	forKinds(t, compute[:2], func(w *world) {
		w.fulfil(job)
		w.Inject(capqtest.Fault{Path: "/deleteInstances$", Status: 200, Body: `{"name":"op","status":"DONE"}`})
		err := w.k.Delete(w.ctx, w.c, job, capq.DestroyMachines())
		w.is(err, capq.ErrMachinesUnknown)
		w.mentions(err, "job-vm0")
		w.has(1, 1)
	})
}

func TestDestroySparesTheVMsOfALaterRequestWithTheSameNames(t *testing.T) {
	forKinds(t, compute, func(w *world) {
		monday, tuesday := anykind.Request{Name: "monday", VMs: "worker", RunFor: time.Hour}, anykind.Request{Name: "tuesday", VMs: "worker"}
		w.fulfil(monday)
		time.Sleep(24 * time.Hour)
		w.fulfil(tuesday)
		w.ok(w.k.Delete(w.ctx, w.c, monday, capq.DestroyMachines()))
		w.has(1, 1)
		w.ok(w.k.Delete(w.ctx, w.c, tuesday, capq.DestroyMachines()))
		w.has(0, 0)
	})
}

func TestDeleteOfAnUnknownFinalStateNeedsKeepMachines(t *testing.T) {
	forKinds(t, compute, func(w *world) {
		w.fulfil(job)
		w.ok(w.ShowState("job", "PARTLY_SUCCEEDED"))
		w.is(w.k.Delete(w.within(time.Hour), w.c, job), capq.ErrWrongState, context.DeadlineExceeded)
		w.ok(w.k.Delete(w.ctx, w.c, job, capq.KeepMachines()))
		w.has(0, 1)
	})
}
