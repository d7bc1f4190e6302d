package capqtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// A phase is a machine's state, less the words that differ between the services.
type phase int

const (
	planned phase = iota // it has a name, and at most an entry in its group
	pending
	staging
	up
	stopping
	terminated // stopped, but still there
	vanished   // gone, but its group keeps the entry
	removed
)

func (p phase) exists() bool { return p > planned && p < vanished }

// A machine is a VM or a TPU node.
type machine struct {
	Machine
	owner          *request
	id             uint64
	invented       bool // its name was not the caller's choice
	created, until time.Time

	phase                   phase
	last                    phase // what follows stopping
	shownState, shownHealth string
	view                    *view
}

func (r *request) machinePath(zone, name string) string {
	return r.inZone(zone).path() + "/" + r.kind.traits().machines.collection + "/" + name
}

func (m *machine) path() string { return m.owner.machinePath(m.Zone, m.Name) }

func (m *machine) state() string {
	return cmp.Or(m.shownState, m.owner.kind.traits().machines.words[m.phase])
}

// setPhase moves m on, and shows that.
func (w *world) setPhase(m *machine, to phase) {
	from, name, id := m.phase, m.path(), strconv.FormatUint(m.id, 10)
	m.phase, m.shownState, m.shownHealth = to, "", ""
	switch {
	case to.exists() && !from.exists():
		m.created = w.now
		w.machines[name], w.machinesByID[id] = m, m
	case from.exists() && !to.exists():
		delete(w.machines, name)
		delete(w.machinesByID, id)
		w.publish(m.owner.inZone(m.Zone), name, nil, w.assumptions.MachineListLag)
	}
	w.showMachine(m)
	m.owner.kind.machineChanged(w, m)
}

// showMachine publishes m as it is now, and its entry in its group.
func (w *world) showMachine(m *machine) {
	if m.phase.exists() {
		form, moment := m.owner.kind.traits().machines, *m
		moment.view = nil // so that old views can be freed
		m.view = &view{place: m.owner.inZone(m.Zone), path: m.path(), id: m.id, name: m.Name, state: m.state(), schemaType: form.schemaType,
			build: func(x *exchange) object { return form.render(x, moment) }}
		w.publish(m.view.place, m.view.path, m.view, w.assumptions.MachineListLag)
	}
	if m.owner.group != nil {
		w.showEntry(m.owner.group, m)
	}
}

// planMachines names the machines of r.
func (w *world) planMachines(r *request) {
	r.machines = nil
	for i := range r.size {
		m := &machine{Machine: Machine{Request: r.path()}, owner: r, id: w.newID(), invented: i >= len(r.names)}
		if len(r.zones()) == 1 {
			m.Zone = r.location
		}
		if m.invented {
			m.Name = w.inventName(r)
		} else {
			m.Name = r.names[i]
		}
		r.machines = append(r.machines, m)
		w.showMachine(m)
	}
}

var hashRun = regexp.MustCompile(`#+`)

// inventName numbers on from the last name made in the same way.
func (w *world) inventName(r *request) string {
	series := r.place.path() + "/" + r.pattern
	for {
		w.numbered[series]++
		name := hashRun.ReplaceAllStringFunc(r.pattern, func(run string) string { return fmt.Sprintf("%0*d", len(run), w.numbered[series]) })
		taken := func(zone string) bool { return w.machines[r.machinePath(zone, name)] != nil }
		if !slices.ContainsFunc(r.zones(), taken) && !slices.Contains(r.names, name) {
			return name
		}
	}
}

// placeMachines puts the planned machines of r in a zone and a phase. It leaves out
// those whose name is taken, and returns the path of one of them.
func (w *world) placeMachines(r *request, zone string, to phase) (taken string) {
	for _, m := range r.machines {
		if m.phase == planned && m.invented && w.machines[r.machinePath(zone, m.Name)] != nil {
			w.setPhase(m, removed)
			m.Name, m.phase = w.inventName(r), planned
		}
		m.Zone = zone
		if m.phase == planned && w.machines[m.path()] != nil {
			taken = cmp.Or(taken, m.path())
		} else if m.phase < to {
			w.setPhase(m, to)
		}
	}
	return taken
}

// startMachines runs all the machines of r, or none.
func (w *world) startMachines(r *request) *Failure {
	if r.machines == nil {
		w.planMachines(r)
	}
	taken := w.placeMachines(r, r.zone, staging)
	if taken != "" {
		return &Failure{"RESOURCE_ALREADY_EXISTS", alreadyExists(taken).message}
	}
	until, machines := r.runUntil, r.machines
	if r.runFor > 0 {
		until = w.now.Add(r.runFor)
	}
	for _, m := range machines {
		m.Start, m.until = w.now, until
		w.ledger = append(w.ledger, m)
		w.setPhase(m, up)
	}
	r.reserved = 0
	if !until.IsZero() {
		w.at(until, func() {
			for _, m := range machines {
				w.stop(m, Expired)
			}
		})
	}
	return nil
}

// stop starts to take away a machine that runs, other than through its group.
func (w *world) stop(m *machine, cause Cause) {
	switch {
	case m.phase != up && cause != Deleted:
		// It is going already.
	case m.owner.group != nil && (cause == Deleted || w.assumptions.EntriesRemain):
		w.takeDown(m, cause, vanished)
	default:
		w.takeDown(m, cause, removed)
	}
}

// takeDown brings a machine that has run to the phase last, unless it is going further. It bills until then.
func (w *world) takeDown(m *machine, cause Cause, last phase) {
	if m.phase < up || last <= m.last {
		return
	}
	m.last = last
	switch m.phase {
	case up:
		m.Cause = cause
		w.after(w.timing.Teardown, func() {
			m.End = w.now
			w.used[m.Zone]--
			w.setPhase(m, m.last)
			if w.capacity.allows(m.Zone, w.used[m.Zone]+1) {
				w.grantWhatFits()
			}
		})
		w.setPhase(m, stopping)
	case stopping:
		w.showMachine(m)
	default:
		w.setPhase(m, last)
	}
}

// address returns a distinct address for a worker of m, in the network with the given first byte.
func (m *machine) address(network, worker int) string {
	n := (m.id*64 + uint64(worker)) % (1 << 24)
	return fmt.Sprintf("%d.%d.%d.%d", network, n>>16, n>>8&255, n&255)
}

// machine returns the VM or node that the call names, by name or, for Compute, by ID.
func (x *exchange) machine() (*machine, *problem) {
	named, numbered := x.machines[x.path], x.machinesByID[x.ids[0]]
	switch {
	case named != nil:
		return named, nil
	case numbered != nil && path.Dir(numbered.path()) == path.Dir(x.path) && !x.isTPU():
		return numbered, nil
	default:
		return nil, notFound(x.path)
	}
}

func getMachine(x *exchange) (json.RawMessage, *problem) {
	m, p := x.machine()
	if p != nil {
		return nil, p
	}
	return x.get(m.view)
}

func deleteMachine(x *exchange) (json.RawMessage, *problem) {
	m, p := x.machine()
	if p != nil {
		return nil, p
	}
	x.targetID = m.id
	if x.doom != nil {
		return x.failOperation("delete", m.path(), x.doom.problem())
	}
	d, p := m.owner.kind.deleteMachine(&x.world, m)
	if p != nil {
		return x.refuse("delete", m.path(), p)
	}
	return x.operation(x.start("delete", m.path(), d, succeed))
}
