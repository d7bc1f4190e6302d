package capqtest

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// A machine is a VM or a TPU node.
type machine struct {
	Machine
	owner    *request
	path     string
	id       uint64
	node     object // the spec of a TPU node
	until    time.Time
	stopping bool
}

var hashRun = regexp.MustCompile(`#+`)

// startMachines makes all the machines of r, or none.
func (w *world) startMachines(r *request) *Failure {
	prefix := place{r.project, "zones", r.zone}.path() + "/instances/"
	if r.kind == tpuQueued {
		prefix = r.place.path() + "/nodes/"
	}
	for _, name := range r.names {
		if w.machines[prefix+name] != nil {
			return &Failure{"RESOURCE_ALREADY_EXISTS", fmt.Sprintf("The resource '%s' already exists", prefix+name)}
		}
	}
	until := r.runUntil
	if r.runFor > 0 {
		until = w.now.Add(r.runFor)
	}
	for i := range r.size {
		m := &machine{Machine: Machine{Zone: r.zone, Request: r.path(), Start: w.now}, owner: r, id: w.newID(), until: until}
		if i < len(r.names) {
			m.Name = r.names[i]
		}
		for m.Name == "" || w.machines[prefix+m.Name] != nil {
			m.Name = w.inventName(r, prefix)
		}
		if r.kind == tpuQueued {
			m.node = r.nodes[i]
		}
		m.path = prefix + m.Name
		w.machines[m.path], w.ledger, r.machines = m, append(w.ledger, m), append(r.machines, m)
	}
	r.reserved = 0
	return nil
}

// inventName numbers on from the last name made in the same way.
func (w *world) inventName(r *request, prefix string) string {
	pattern := cmp.Or(r.pattern, r.group+"-####")
	w.numbered[prefix+pattern]++
	return hashRun.ReplaceAllStringFunc(pattern, func(run string) string { return fmt.Sprintf("%0*d", len(run), w.numbered[prefix+pattern]) })
}

// stop starts to delete m. It bills until it is gone.
func (w *world) stop(m *machine, cause Cause) {
	if m.stopping {
		return
	}
	m.stopping, m.Cause = true, cause
	w.after(w.timing.Teardown, func() {
		m.End = w.now
		delete(w.machines, m.path)
		if w.used[m.Zone]--; w.capacity.allows(m.Zone, w.used[m.Zone]+1) {
			w.grantWhatFits()
		}
	})
}

// address returns a distinct address for a worker of m, in the network with the given first byte.
func (m *machine) address(network, worker int) string {
	n := (m.id*64 + uint64(worker)) % (1 << 24)
	return fmt.Sprintf("%d.%d.%d.%d", network, n>>16, n>>8&255, n&255)
}

func (m *machine) under(prefix string) bool { return strings.HasPrefix(m.path, prefix) }
