package lifecycle

import (
	"testing"
	"time"

	"github.com/capq-go/capq"
)

func TestWhoseAMachineIs(t *testing.T) {
	vm := map[string]bool{"vm": true}
	made := func(after time.Duration, owner Owner) Machine {
		return Machine{Machine: capq.Machine{Name: "vm"}, Condition: Up, Owner: owner, Created: noon.Add(after), RunFor: time.Hour}
	}
	now := noon.Add(24 * time.Hour)
	for name, c := range map[string]struct {
		roster  Roster
		machine Machine
		rivals  rivals
		want    Owner
	}{
		"no rival":                  {Roster{}, made(time.Hour, ByName), rivals{}, Ours},
		"a made-up name":            {Roster{Unique: true}, made(time.Hour, ByName), rivals{granted: vm}, Ours},
		"a copy of a made-up name":  {Roster{Unique: true}, made(time.Hour, Unproved), rivals{}, Unproved},
		"an earlier request had it": {Roster{RunFor: time.Hour}, made(time.Minute, ByName), rivals{earlier: vm}, Ours},
		"or got it after our run":   {Roster{RunFor: time.Hour}, made(2*time.Hour, ByName), rivals{earlier: vm}, Unproved},
		"older than the request":    {Roster{}, made(-time.Hour, ByName), rivals{}, Another},
		"newer than the grant":      {Roster{Until: noon.Add(time.Minute)}, made(time.Hour, ByName), rivals{}, Another},
		"a later request has it":    {Roster{}, made(time.Hour, ByName), rivals{granted: vm}, Another},
		"it lacks the label":        {Roster{}, made(time.Hour, Unproved), rivals{}, Unproved},
		"it runs for another time":  {Roster{RunFor: 2 * time.Hour}, made(time.Hour, ByName), rivals{}, Unproved},
		"the list is stale":         {Roster{}, made(time.Hour, ByName), rivals{stale: true}, ByName},
		"a rival may not be listed": {Roster{}, made(24*time.Hour-time.Second, ByName), rivals{}, ByName},
	} {
		c.roster.Since = noon
		c.machine.Owner = c.roster.owner(c.machine, ToDestroy)
		got := c.machine.Owner
		if got == ByName || got == Unproved {
			got = c.rivals.settle(c.machine, c.machine, c.roster, ToDestroy, now)
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestJudge(t *testing.T) {
	for condition, want := range map[Condition]Verdict{
		Unclear: Unsure, Pending: Unsure, NotUpYet: Unsure, Up: AllUp, Stopping: OneLost, Deleting: OneLost, Stopped: OneLost, Vacant: OneLost,
	} {
		if got, why := Judge(Roster{Names: []string{"vm"}}, found(Ours, condition).Machines); got != want {
			t.Errorf("condition %d: got %d (%s), want %d", condition, got, why, want)
		}
	}
	for name, c := range map[string]struct {
		roster   Roster
		machines []Machine
		want     Verdict
	}{
		"one is gone":           {Roster{Names: []string{"other", "vm"}}, found(Ours, Up).Machines, OneLost},
		"one is not listed":     {Roster{Size: 2}, found(Ours, Up).Machines, Unsure},
		"none is listed":        {Roster{}, nil, Unsure},
		"it may be another's":   {Roster{Size: 1}, found(Unproved, Up).Machines, Unsure},
		"its name has moved on": {Roster{Size: 1}, found(Another, Up).Machines, OneLost},
	} {
		if got, why := Judge(c.roster, c.machines); got != c.want {
			t.Errorf("%s: got %d (%s), want %d", name, got, why, c.want)
		}
	}
}
