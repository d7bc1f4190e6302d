package capqtest

import (
	"encoding/json"
	"fmt"
	"time"
)

const (
	operationKept = time.Hour
	longestWait   = 2 * time.Minute
)

type operation struct {
	place
	id         uint64
	name, verb string
	target     string // relative name
	targetID   uint64
	requestID  string
	began, due time.Time
	done       bool
	failure    *problem
	result     *request // what a TPU operation responds with
}

// start begins an operation that ends after d by running finish, which returns why it failed, if it did.
func (x *exchange) start(verb, target string, d time.Duration, finish func() *problem) *operation {
	w := &x.world
	op := &operation{place: x.place, id: w.newID(), verb: verb, target: target, requestID: x.query.Get("requestId"), began: w.now, due: w.now.Add(d + x.stall)}
	op.name = fmt.Sprintf("operation-%d-%x", w.now.UnixMilli(), w.serial)
	path, replay := op.path()+"/operations/"+op.name, x.replayKey()
	w.operations[path] = op
	if op.requestID != "" {
		w.replays[replay] = op
	}
	w.after(d, func() { op.failure = finish() })
	w.at(op.due, func() { op.done = true })
	w.at(op.due.Add(operationKept), func() {
		if delete(w.operations, path); w.replays[replay] == op {
			delete(w.replays, replay)
		}
	})
	return op
}

func (x *exchange) replayKey() string { return x.method + x.path + "?" + x.query.Get("requestId") }

// refuse reports a taken name or a wrong state, in whichever way is assumed.
func (x *exchange) refuse(verb, target string, p *problem) (json.RawMessage, *problem) {
	if !x.assumptions.RefuseInOperation {
		return nil, p
	}
	return x.failOperation(verb, target, p)
}

func (x *exchange) failOperation(verb, target string, p *problem) (json.RawMessage, *problem) {
	return x.operation(x.start(verb, target, x.timing.Operation, func() *problem { return p }))
}

// create is what the three inserts share, once r is known to be valid.
func (x *exchange) create(verb, target string, r *request) (json.RawMessage, *problem) {
	if r.in.requests[r.name] != nil {
		return x.refuse(verb, target, alreadyExists(r.path()))
	}
	if !x.quota.allows(r.location, x.counted[r.quotaKey()]+1) {
		p := quotaExceeded(r, x.quota.of(r.location))
		if r.kind == tpuQueued {
			return nil, p
		}
		return x.failOperation(verb, target, p)
	}
	w, doom := &x.world, x.doom
	w.add(r)
	op := x.start(verb, target, w.timing.Operation, func() *problem {
		switch {
		case doom == nil:
			w.accept(r)
			return nil
		case w.assumptions.FailedCreateRemains:
			w.end(r, view{state: "FAILED", failure: doom})
		default:
			w.remove(r)
		}
		return doom.problem()
	})
	op.result = r
	if target == r.path() {
		op.targetID = r.id
	}
	return x.operation(op)
}

// change runs an operation that does not create. A fault may doom it.
func (x *exchange) change(verb, target string, begin func() (time.Duration, func() *problem)) (json.RawMessage, *problem) {
	if x.doom != nil {
		return x.failOperation(verb, target, x.doom.problem())
	}
	d, finish := begin()
	return x.operation(x.start(verb, target, d, finish))
}

func succeed() *problem { return nil }

func (x *exchange) operation(op *operation) (json.RawMessage, *problem) {
	if x.scope == "locations" {
		return x.shape(x.tpuOperation(op)), nil
	}
	return x.shape(x.computeOperation(op)), nil
}

func getOperation(x *exchange) (json.RawMessage, *problem) {
	op := x.operations[x.place.path()+"/operations/"+x.ids[0]]
	if op == nil {
		return nil, notFound(x.place.path() + "/operations/" + x.ids[0])
	}
	return x.operation(op)
}

// waitOperation is the one handler that lets go of the lock.
func waitOperation(x *exchange) (json.RawMessage, *problem) {
	op := x.operations[x.place.path()+"/operations/"+x.ids[0]]
	for until := x.now.Add(longestWait); op != nil && !op.done && x.now.Before(until) && !x.assumptions.WaitReturnsAtOnce && x.ctx.Err() == nil; {
		timer, jumped := time.NewTimer(min(op.due.Sub(x.now), until.Sub(x.now))), x.jumped
		x.mu.Unlock()
		select {
		case <-timer.C:
		case <-jumped:
		case <-x.ctx.Done():
		}
		timer.Stop()
		x.mu.Lock()
		x.catchUp()
	}
	return getOperation(x)
}
