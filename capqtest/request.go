package capqtest

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

const retention = 14 * 24 * time.Hour

type kind int

const (
	resizeRequest kind = iota
	computeQueued
	tpuQueued
)

// A stage is a state, less the words that differ between the services.
type stage int

const (
	creating stage = iota
	queued
	provisioning
	running
	suspending
	ended
	deleting
	gone
)

// A place is where a call is aimed.
type place struct {
	project  string
	scope    string // "zones", "regions" or "locations"
	location string
}

func (p place) path() string { return "projects/" + p.project + "/" + p.scope + "/" + p.location }

// A request is of any of the three kinds.
type request struct {
	kind kind
	place
	group, name string
	id          uint64
	in          *collection
	created     time.Time
	body        object // as it was sent

	size                int
	names               []string // of its machines, if the caller chose them
	pattern             string
	nodes               []object // of a TPU request, one for each of names
	notBefore, deadline time.Time
	runFor              time.Duration
	runUntil            time.Time

	stage    stage
	view     *view
	favoured bool   // to be granted whatever the capacity
	zone     string // where it was granted
	reserved int    // capacity held while provisioning
	readyAt  time.Time
	machines []*machine
	counts   bool // against the quota
}

func (r *request) path() string { return r.in.path + "/" + r.name }

// A view is a request at one moment. A list that lags holds old ones.
type view struct {
	*request
	state     string
	initiator string
	failure   *Failure
	stockout  bool
	estimate  time.Time
	rendered  map[string]json.RawMessage // by version and mask
}

// A collection holds the requests under one parent.
type collection struct {
	path     string
	requests map[string]*request
	listed   []*view // by name
}

func (w *world) collection(path string) *collection {
	if w.collections[path] == nil {
		w.collections[path] = &collection{path: path, requests: map[string]*request{}}
	}
	return w.collections[path]
}

// show puts v in the list, or with nil takes the name out.
func (c *collection) show(name string, v *view) {
	i, found := slices.BinarySearchFunc(c.listed, name, compareName)
	switch {
	case v == nil && found:
		c.listed = slices.Delete(c.listed, i, i+1)
	case v != nil && found:
		c.listed[i] = v
	case v != nil:
		c.listed = slices.Insert(c.listed, i, v)
	}
}

// move puts r in a stage, and shows it as v.
func (w *world) move(r *request, s stage, v view) {
	v.request = r
	if r.view == nil || r.view.state != v.state {
		w.history = append(w.history, Event{w.now, r.path(), r.id, v.state})
	}
	r.stage, r.view = s, &v
	// TPU requests hold quota in every state, and Compute ones while they wait.
	if r.counts && (s == gone || (r.kind != tpuQueued && s >= running)) {
		r.counts = false
		w.counted[r.quotaKey()]--
	}
	shown := r.view
	if s == gone {
		shown = nil
	}
	w.after(w.assumptions.ListLag, func() { r.in.show(r.name, shown) })
}

// add stores a new request, which is CREATING.
func (w *world) add(r *request) {
	r.id, r.created, r.counts = w.newID(), w.now, true
	w.counted[r.quotaKey()]++
	r.in.requests[r.name], w.byID[strconv.FormatUint(r.id, 10)] = r, r
	w.byName[r.name] = append(w.byName[r.name], r)
	w.move(r, creating, view{state: "CREATING"})
}

// accept puts a request in the queue.
func (w *world) accept(r *request) {
	if r.stage != creating {
		return
	}
	r.stage = queued
	if !r.deadline.IsZero() {
		w.at(r.deadline, func() {
			if r.stage == queued {
				w.end(r, view{state: "FAILED", failure: &deadlinePassed})
			}
		})
	}
	if r.notBefore.After(w.now) {
		w.at(r.notBefore, w.grantWhatFits)
	}
	zone, fits := w.placeFor(r)
	if w.showQueued(r, !fits); fits {
		w.grant(r, zone)
	} else {
		w.waiting = append(w.waiting, r)
	}
}

func (w *world) showQueued(r *request, stockout bool) {
	if r.kind == tpuQueued {
		w.move(r, queued, view{state: "WAITING_FOR_RESOURCES"})
		return
	}
	stockout = stockout && r.kind == resizeRequest && !w.assumptions.SilentQueue
	w.move(r, queued, view{state: "ACCEPTED", stockout: stockout, estimate: w.estimates[r.location]})
}

// grant starts to provision a queued request.
func (w *world) grant(r *request, zone string) {
	r.zone, r.reserved, r.readyAt = zone, r.size, w.now.Add(w.timing.Provisioning)
	w.used[zone] += r.size
	if r.kind == resizeRequest {
		w.move(r, provisioning, view{state: "ACCEPTED"})
	} else {
		w.move(r, provisioning, view{state: "PROVISIONING"})
	}
	w.at(r.readyAt, func() {
		if r.stage == provisioning {
			w.fulfil(r)
		}
	})
}

func (w *world) fulfil(r *request) {
	if failure := w.startMachines(r); failure != nil {
		w.end(r, view{state: "FAILED", failure: failure})
		return
	}
	if r.kind == tpuQueued {
		w.move(r, running, view{state: "ACTIVE"})
	} else {
		w.move(r, running, view{state: "SUCCEEDED"})
		w.expire(r)
	}
	if until := r.machines[0].until; !until.IsZero() {
		w.at(until, func() { w.takeBack(r, Expired) })
	}
}

// takeBack stops the machines of r. Only a TPU request shows it.
func (w *world) takeBack(r *request, cause Cause) {
	for _, m := range r.machines {
		w.stop(m, cause)
	}
	if r.kind == tpuQueued && r.stage == running {
		initiator := "SERVICE"
		if cause == Deleted {
			initiator = "USER"
		}
		w.suspend(r, view{state: "SUSPENDED", initiator: initiator})
	}
}

// suspend takes a TPU request through SUSPENDING to last.
func (w *world) suspend(r *request, last view) {
	w.move(r, suspending, view{state: "SUSPENDING", initiator: last.initiator})
	w.after(w.timing.Teardown, func() {
		if r.stage == suspending {
			w.end(r, last)
		}
	})
}

func (w *world) end(r *request, v view) {
	w.move(r, ended, v)
	w.release(r)
	if r.kind != tpuQueued {
		w.expire(r)
	}
}

func (w *world) expire(r *request) {
	if r.kind == resizeRequest {
		w.after(retention, func() { w.remove(r) })
	}
}

// release frees what a request holds, other than running machines.
func (w *world) release(r *request) {
	for _, name := range r.names {
		if path := r.place.path() + "/nodes/" + name; w.nodeOwners[path] == r {
			delete(w.nodeOwners, path)
		}
	}
	if r.reserved > 0 {
		w.used[r.zone] -= r.reserved
		r.reserved = 0
		w.grantWhatFits()
	}
}

func (w *world) remove(r *request) {
	if r.stage == gone {
		return
	}
	w.move(r, gone, view{state: Gone})
	delete(r.in.requests, r.name)
	delete(w.byID, strconv.FormatUint(r.id, 10))
	if w.byName[r.name] = slices.DeleteFunc(w.byName[r.name], func(o *request) bool { return o == r }); len(w.byName[r.name]) == 0 {
		delete(w.byName, r.name)
	}
	w.release(r)
}
