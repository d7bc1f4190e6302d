package capqtest

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Grant starts to provision a queued request, whatever the capacity. Here and
// below, name is the request's own or, if several have it, a relative name.
func (e *Emulator) Grant(name string) error {
	return e.withRequest(name, []stage{creating, queued}, func(r *request) {
		r.favoured = true
		if r.stage == queued {
			e.grant(r, r.zones()[0])
		}
	})
}

// Fail ends a request that is not yet fulfilled. A TPU that is PROVISIONING goes by way of SUSPENDING.
func (e *Emulator) Fail(name string, why Failure) error {
	return e.withRequest(name, []stage{creating, queued, provisioning}, func(r *request) { r.kind.fail(&e.world, r, why) })
}

// Preempt takes away the machines of a fulfilled request. A TPU request becomes
// SUSPENDED, and a Compute one stays SUCCEEDED.
func (e *Emulator) Preempt(name string) error {
	return e.withRequest(name, []stage{running}, func(r *request) { e.takeBack(r, Preempted) })
}

// ShowState makes a request show any word as its state until it next changes,
// as when Google adds a state. It behaves as before.
func (e *Emulator) ShowState(name, state string) error {
	return e.withRequest(name, nil, func(r *request) { e.move(r, r.stage, status{state: state}) })
}

// ShowMachine makes a VM or a TPU node show any state and health until it next changes.
// An empty word restores the usual one. Only nodes have a health, and one that is CREATING
// has no endpoints. Here and below, name is the machine's own or, if several have it, a relative name.
func (e *Emulator) ShowMachine(name, state, health string) error {
	return e.withMachine(name, func(m *machine) error {
		m.shownState, m.shownHealth = state, health
		e.showMachine(m)
		return nil
	})
}

// DeleteMachine deletes one machine, as a person would outside its group. The group
// keeps an empty entry for it. A TPU request loses its other nodes too, and is suspended.
func (e *Emulator) DeleteMachine(name string) error {
	return e.withMachine(name, func(m *machine) error {
		_, p := m.owner.kind.deleteMachine(&e.world, m)
		if p != nil {
			return errors.New("capqtest: " + p.message)
		}
		return nil
	})
}

// PreemptMachine takes away one VM that runs, and leaves the others of its request.
// A TPU request loses all its nodes, and is suspended.
func (e *Emulator) PreemptMachine(name string) error {
	return e.withMachine(name, func(m *machine) error {
		if m.phase != up {
			return wrongMoment(name, m.state())
		}
		e.stop(m, Preempted)
		return nil
	})
}

func (e *Emulator) withRequest(name string, allowed []stage, change func(*request)) error {
	defer e.lock()()
	r, err := onlyOne("request", name, e.byName[path.Base(name)])
	if err != nil {
		return err
	}
	if allowed != nil && !slices.Contains(allowed, r.stage) {
		return wrongMoment(name, r.status.state)
	}
	change(r)
	return nil
}

func (e *Emulator) withMachine(name string, change func(*machine) error) error {
	defer e.lock()()
	var namesakes []*machine
	for _, m := range e.machines {
		if m.Name == path.Base(name) {
			namesakes = append(namesakes, m)
		}
	}
	m, err := onlyOne("machine", name, namesakes)
	if err != nil {
		return err
	}
	return change(m)
}

// onlyOne returns the candidate whose relative name ends in name.
func onlyOne[T interface{ path() string }](noun, name string, candidates []T) (none T, _ error) {
	found := slices.DeleteFunc(slices.Clone(candidates), func(c T) bool { return !strings.HasSuffix("/"+c.path(), "/"+name) })
	switch len(found) {
	case 0:
		return none, fmt.Errorf("capqtest: no %s is named %q", noun, name)
	case 1:
		return found[0], nil
	default:
		return none, fmt.Errorf("capqtest: %d %ss are named %q; give a relative name such as %s", len(found), noun, name, found[0].path())
	}
}

func wrongMoment(name, state string) error {
	return fmt.Errorf("capqtest: too early or too late for %s, which is %s", name, state)
}
