package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lifecycle"
)

// This file has what only a race decides: what to make of requests that were there before it.

const useClaim = "package claim keeps track of capacity across restarts and changed arguments"

// survey says what is under a candidate's name.
func (d *decider) survey(e *Entry, s Sighting) {
	v := s.View
	running := stillBilling(s.Machines)
	dead := (v.Over() && !v.Stopped) || (s.Inspected && s.Verdict == lifecycle.OneLost && len(running) == 0)
	broken := v.Stopped || (s.Inspected && s.Verdict == lifecycle.OneLost)
	switch {
	case s.Presence == Unread && errors.Is(s.Err, capq.ErrPermission) && !fault.Transient(s.Err) && !fault.Disabled(s.Err, e.project()):
		// The race goes on without it, but keeps looking, as the refusal may pass and show a job.
		o := d.option(e.Option)
		o.Barred, o.Problem = true, NewProblem(s.Err)
	case s.Presence != Present && s.Err != nil && !fault.Transient(s.Err):
		d.bar(e, s.Err)
	case s.Presence == Unread:
	case s.Presence == Absent && len(s.Strays) > 0:
		d.foreign(e, straysFound(s.Strays))
	case s.Presence == Absent && (s.Err == nil || d.passed(e.Began, surveyWithin)):
		// An outage of the lists of VMs must not keep the race from a place in the queue.
		d.option(e.Option).Unchecked, d.dropped[e.Resource] = s.Err != nil, true
	case s.Presence == Absent:
	case v.Differs != "" && (dead || v.HalfMade()):
		d.bar(e, lifecycle.Differs(v.Differs))
	case v.Differs != "":
		e.see(v)
		d.foreign(e, fmt.Errorf("%w, and which is %s; it was left as it is, so Delete it or restore the arguments; %s", lifecycle.Differs(v.Differs), v.Status.State, useClaim))
	case broken && !dead && d.Mode == Race:
		e.see(v)
		d.foreign(e, fmt.Errorf("%w, but has lost a machine, and the rest still bill %s; Delete it with capq.DestroyMachines()", capq.ErrFulfilled, lifecycle.Abridge(lifecycle.Names(running))))
	case dead || broken || v.HalfMade():
		e.ID, e.Roster = v.ID, Roster{}
		e.Move(Removing, d.Now)
	default:
		d.attach(e, s)
	}
}

// Seeking reports whether a race should wait to hear what is under an entry's name.
func (r *Record) Seeking(e Entry) bool { return e.Stage == Sought && !r.option(e.Option).Barred }

func stillBilling(machines []lifecycle.Machine) []lifecycle.Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m lifecycle.Machine) bool {
		return m.Owner == lifecycle.Another || m.Leaving() || m.Condition == lifecycle.Vacant
	})
}

func straysFound(strays []lifecycle.Machine) error {
	return fmt.Errorf("%w: an earlier request is gone, but VMs with the names of its machines still bill (%s); nothing proves them this call's, so delete them or choose another name; %s",
		capq.ErrAlreadyExists, lifecycle.Abridge(lifecycle.Names(strays)), useClaim)
}

// checkLate takes the look for strays that could not be made before the race began.
func (d *decider) checkLate(e *Entry, s Sighting) {
	o := d.option(e.Option)
	o.Unchecked = false
	if len(s.Strays) > 0 {
		d.fail(e, NewProblem(straysFound(s.Strays)))
		d.Intent = Release
	}
}

func (d *decider) attach(e *Entry, s Sighting) {
	e.Origin, e.Began, e.ID, e.Roster = Attached, d.Now, s.View.ID, Roster(s.View.Roster)
	if s.View.Status.Phase == capq.PhaseReady {
		e.Origin = Running
	}
	e.Move(Queued, d.Now)
	d.progress(e, News{Sighting: s})
}

// bar gives up on a candidate before anything has been sent for it.
func (d *decider) bar(e *Entry, why error) {
	o := d.option(e.Option)
	o.Barred, o.Problem = true, NewProblem(why)
	d.dropped[e.Resource] = true
}

func (d *decider) foreign(e *Entry, why error) {
	e.Problem = NewProblem(why)
	e.Move(Foreign, d.Now)
}

// heedForeign calls off a race that has no winner once it finds something of an
// earlier call that it cannot use: to go on would pay for that twice. What it has
// attached to keeps its place.
func (d *decider) heedForeign() {
	if !d.Has(Foreign) || d.Has(Granted, Lost) {
		return
	}
	d.Intent = Release
	for i := range d.Entries {
		if e := &d.Entries[i]; e.Stage.Open() && e.Origin != Made {
			d.foreign(e, fmt.Errorf("an earlier call made it, and it was left %s", e.State))
		}
	}
}
