package capqtest

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// SetCapacity sets how many machines (VMs or TPU slices) a zone can run at once.
// Queued requests are granted as they fit, oldest first. The empty zone sets
// every zone. A region's requests go to its zones a, b and c.
func (e *Emulator) SetCapacity(zone string, machines int) {
	defer e.lock()()
	e.capacity.set(zoneName(zone), machines)
	e.grantWhatFits()
}

// SetQuota sets how many requests of each kind a project may have in a zone or
// region. TPU requests count in every state, and Compute ones until they end.
// The empty zone sets every zone.
func (e *Emulator) SetQuota(zone string, requests int) {
	defer e.lock()()
	e.quota.set(zoneName(zone), requests)
}

// SetEstimate sets the time at which a zone's queued resize requests say to expect capacity.
func (e *Emulator) SetEstimate(zone string, at time.Time) {
	defer e.lock()()
	zone = zoneName(zone)
	e.estimates[zone] = at
	for _, r := range e.waiting {
		if r.stage == queued && r.location == zone {
			e.showQueued(r, true)
		}
	}
}

// zoneName reads a zone, or a link to one, as people type it.
func zoneName(text string) string {
	text = strings.TrimRight(strings.TrimSpace(text), "/")
	return strings.ToLower(text[strings.LastIndexByte(text, '/')+1:])
}

// SetRateLimit sets how many calls each of the two services answers in a minute.
func (e *Emulator) SetRateLimit(perMinute int) {
	defer e.lock()()
	e.rateLimit, e.windows = perMinute, [2]window{}
}

// Timing returns how long things take.
func (e *Emulator) Timing() Timing {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.timing
}

// SetTiming sets how long things take. A zero field means no time at all.
func (e *Emulator) SetTiming(t Timing) {
	defer e.lock()()
	e.timing = t
}

// SetAssumptions chooses the undocumented behaviours. Call it before any request exists.
func (e *Emulator) SetAssumptions(a Assumptions) {
	defer e.lock()()
	e.assumptions = a
}

// Advance moves the emulator's clock forward, past queue deadlines, run
// durations, the removal of resize requests after 14 days, and that of
// operations after an hour. Under testing/synctest, time.Sleep does the same and
// moves the client's clock too.
func (e *Emulator) Advance(d time.Duration) {
	defer e.lock()()
	e.offset += max(d, 0)
	close(e.jumped)
	e.jumped = make(chan struct{})
}

// Grant starts to provision a queued request, whatever the capacity. Here and
// below, name is the request's own or, if several have it, a relative name.
func (e *Emulator) Grant(name string) error {
	return e.withRequest(name, []stage{creating, queued}, func(r *request) {
		if r.favoured = true; r.stage == queued {
			e.grant(r, r.zones()[0])
		}
	})
}

// Fail ends a request that is not yet fulfilled. A TPU that is PROVISIONING goes by way of SUSPENDING.
func (e *Emulator) Fail(name string, why Failure) error {
	return e.withRequest(name, []stage{creating, queued, provisioning}, func(r *request) {
		if r.kind == tpuQueued && r.stage == provisioning {
			e.suspend(r, view{state: "FAILED", initiator: "SERVICE", failure: &why})
		} else {
			e.end(r, view{state: "FAILED", failure: &why})
		}
	})
}

// Preempt takes away the machines of a fulfilled request. A TPU request becomes
// SUSPENDED, and a Compute one stays SUCCEEDED.
func (e *Emulator) Preempt(name string) error {
	return e.withRequest(name, []stage{running}, func(r *request) { e.takeBack(r, Preempted) })
}

// ShowState makes a request show any word as its state until it next changes,
// as when Google adds a state. It behaves as before.
func (e *Emulator) ShowState(name, state string) error {
	return e.withRequest(name, nil, func(r *request) { e.move(r, r.stage, view{state: state}) })
}

func (e *Emulator) withRequest(name string, allowed []stage, change func(*request)) error {
	defer e.lock()()
	found := slices.DeleteFunc(slices.Clone(e.byName[name[strings.LastIndexByte(name, '/')+1:]]), func(r *request) bool {
		return !strings.HasSuffix("/"+r.path(), "/"+name)
	})
	switch {
	case len(found) == 0:
		return fmt.Errorf("capqtest: no request is named %q", name)
	case len(found) > 1:
		return fmt.Errorf("capqtest: %d requests are named %q; give a relative name such as %s", len(found), name, found[0].path())
	case allowed != nil && !slices.Contains(allowed, found[0].stage):
		return fmt.Errorf("capqtest: too early or too late for %s, which is %s", name, found[0].view.state)
	}
	change(found[0])
	return nil
}
