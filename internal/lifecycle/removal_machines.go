package lifecycle

import (
	"fmt"
	"slices"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
)

// This file has the part of a removal that destroys machines which outlive their request.

// maxIdleDeletes is how many deletes may succeed with no VM starting to go, as
// happens for a VM that has been taken out of its group.
const maxIdleDeletes = 12

// teardownTries keeps the pause between looks at VMs that are going under 9 seconds. Their
// request then follows them soon enough for a Keep to see that a person deleted both.
const teardownTries = 4

// care stops believing lists once deleting what they show has had no effect.
func (m removal) care() Care {
	if m.idle > 1 {
		return ToDestroyUnlisted
	}
	return ToDestroy
}

func (m removal) afterInspect(r Result) (removal, Action) {
	switch {
	case fault.Transient(r.Err):
		return m.retry(Inspect, r.Err)
	case r.Err != nil:
		return m, finish(fmt.Errorf("VMs may remain (%s): %w", Abridge(m.Roster.Names), r.Err))
	}
	var ours, unproved []Machine
	for _, machine := range r.Machines {
		switch {
		case machine.Condition == Vacant && m.rounds > 0: // a list that lags shows an entry that was cleared
		case machine.Owner == Ours:
			ours = append(ours, machine)
		case machine.Owner != Another:
			unproved = append(unproved, machine)
		}
	}
	if len(ours) == 0 && len(unproved) > 0 {
		return m, finish(fmt.Errorf("%w, but %w: nothing proves that %s came from it, so they were left running",
			capq.ErrFulfilled, capq.ErrMachinesUnknown, Abridge(Names(unproved))))
	}
	if len(ours) == 0 {
		return m.emptied()
	}
	// A name that was seen free may be taken by someone else's VM later.
	m.Roster = m.Roster.Proved(ours, unproved)
	return m.destroy(ours)
}

func (m removal) destroy(ours []Machine) (removal, Action) {
	running := slices.ContainsFunc(ours, func(machine Machine) bool { return !machine.Leaving() && machine.Condition != Vacant })
	if running && m.presence == departed && m.Disposal == DestroyUnlessKept {
		return m, finish(fmt.Errorf("%w: someone deleted the request and kept its VMs, so %s were left running", capq.ErrFulfilled, Abridge(Names(ours))))
	}
	doomed := slices.DeleteFunc(slices.Clone(ours), func(machine Machine) bool {
		return machine.Condition == Deleting || (machine.Leaving() && m.rounds > 0)
	})
	switch {
	case len(doomed) == 0:
		m.tries = min(m.tries, teardownTries)
		return m.retry(Inspect, nil)
	case m.idle >= maxIdleDeletes:
		return m, finish(fmt.Errorf("%w, but %w: deleting %s has no effect, as if they had left the group",
			capq.ErrFulfilled, capq.ErrMachinesUnknown, Abridge(Names(doomed))))
	}
	a := m.change(Destroy)
	a.Address, a.Machines = "", doomed
	return m, a
}

func (m removal) afterDestroy(r Result) (removal, Action) {
	m.Roster = m.Roster.without(r.Deleted)
	trouble := r.trouble()
	switch {
	case trouble != nil && !worthRepeating(trouble):
		return m, finish(fmt.Errorf("VMs may remain (%s): %w", Abridge(m.Roster.Names), trouble))
	case trouble != nil:
		if !fault.Transient(r.Err) {
			m.answered++
		}
		return m.retry(Inspect, trouble)
	case len(m.Roster.Names) == 0:
		return m.emptied()
	}
	m.rounds++
	m.idle++
	if m.rounds == 1 {
		return m, Action{Do: Inspect, Roster: m.Roster, Care: m.care()}
	}
	return m.retry(Inspect, nil)
}

// emptied goes on once none of the request's machines is left.
func (m removal) emptied() (removal, Action) {
	m.Roster, m.Disposal, m.tries, m.answered = Roster{}, KeepMachines, 0, 0
	if m.presence == departed {
		return m, finish(nil)
	}
	return m, Action{Do: Read}
}

// Abridge lists a few names, and counts the rest.
func Abridge(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%v and %d more", names[:most], len(names)-most)
	}
	return fmt.Sprint(names)
}
