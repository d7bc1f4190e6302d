package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lifecycle"
)

const (
	// A request that is not granted within promptly has stalled. One that does not
	// say when it is provisioning gets longer, unless it says why it waits.
	promptly       = 30 * time.Second
	promptlyUnseen = 2 * time.Minute
	// showsWithin is how long machines that have just been made may take to show.
	showsWithin = 30 * time.Second
	// cleanupRetry is how long a claim leaves a removal that was refused.
	cleanupRetry = 5 * time.Minute
)

// observe moves one entry on by its news.
func (d *decider) observe(e *Entry, news News) {
	d.account(e, news)
	s := news.Sighting
	if s.Checked && e.Stage.Open() {
		d.checkLate(e, s)
	}
	switch {
	case d.dropped[e.Resource]:
	case e.Stage == Sought:
		d.survey(e, s)
	case e.Stage.Open():
		d.progress(e, news)
	case e.Stage == Granted:
		d.guard(e, s)
	case e.Stage == Removing && news.Removal.Ended:
		d.removed(e, news.Removal)
	case e.Stage == Left && d.Mode == Claim && d.passed(e.Since, cleanupRetry):
		e.Move(Removing, d.Now)
	}
}

// progress moves on an entry that may yet be granted.
func (d *decider) progress(e *Entry, news News) {
	s, v := news.Sighting, news.Sighting.View
	switch {
	case e.Stage == Planned && e.ID == "" && fault.Disabled(s.Err, e.project()):
		d.fail(e, NewProblem(s.Err))
		d.dropped[e.Resource] = true // an API that is off has made nothing
	case s.Presence == Unread:
	case s.Presence == Present && e.ID == "" && d.Mode != Claim && v.Match == lifecycle.Unlike:
		d.fail(e, NewProblem(fmt.Errorf("%w by another request", capq.ErrAlreadyExists)))
	case s.Presence == Absent || d.replaced(e, v):
		d.missing(e, news)
	case v.HalfMade() && e.Stage != Planned:
		d.fail(e, d.deleted(lifecycle.View{}))
	case v.HalfMade():
	case v.Status.Phase == capq.PhaseCreating && e.Stage == Planned:
		e.ID = v.ID
	case v.Over():
		e.see(v)
		d.fail(e, ending(v))
	case v.Status.Phase == capq.PhaseReady:
		e.see(v)
		d.settle(e, s)
	default:
		e.see(v)
		d.wait(e, s)
	}
}

// replaced reports whether a race's name has passed to another request.
func (d *decider) replaced(e *Entry, v lifecycle.View) bool {
	return d.Mode != Claim && e.ID != "" && v.ID != "" && v.ID != e.ID
}

func (e *Entry) see(v lifecycle.View) {
	e.ID, e.State, e.Status, e.Problem = cmp.Or(v.ID, e.ID), v.Status.State, v.Status, NewProblem(v.Status.Reason)
	if e.Roster.Since.IsZero() {
		e.Roster.Since, e.Roster.Tag = v.Created.UTC(), v.Tag
	}
}

// wait is for a request that is in the queue, or is being given its machines.
func (d *decider) wait(e *Entry, s Sighting) {
	status := s.View.Status
	starting := slices.ContainsFunc(s.Machines, func(m lifecycle.Machine) bool {
		return m.Condition == lifecycle.NotUpYet || m.Condition == lifecycle.Up
	})
	switch {
	case status.Phase == capq.PhaseProvisioning || starting:
		e.Move(Provisioning, d.Now)
	case e.Stage == Planned && status.Reason == nil:
		e.Move(Queued, d.Now)
	case e.Stage == Provisioning && s.Err != nil: // its machines could not be read
	case e.Stage != Queued || status.Reason != nil || d.passed(e.Since, patience(d.Traits(e.Kind))):
		e.Move(Stalled, d.Now)
	}
}

func patience(t lifecycle.Traits) time.Duration {
	if t.Provisioning == lifecycle.Hidden {
		return promptlyUnseen
	}
	return promptly
}

// settle is for a request that is fulfilled. It is granted only once every machine is known to be up.
func (d *decider) settle(e *Entry, s Sighting) {
	e.Move(Settling, d.Now)
	switch {
	case !s.Inspected:
	case s.Verdict == lifecycle.AllUp:
		e.Roster = Roster(e.Roster.live().Proved(s.Machines, nil))
		e.keep(s.Machines)
		d.ripe = append(d.ripe, e)
	case s.Verdict == lifecycle.Unsure:
		e.Problem = NewProblem(errors.New(s.Why))
	case d.passed(e.Since, showsWithin):
		d.fail(e, NewProblem(lifecycle.Unfulfilled(s.Why, nil)))
	}
}

func (e *Entry) keep(machines []lifecycle.Machine) {
	e.Machines = make([]Machine, len(machines))
	for i, m := range machines {
		m.TerminationTime = m.TerminationTime.UTC()
		e.Machines[i] = Machine(m.Machine)
	}
}

// missing is for an open entry whose request is not there.
func (d *decider) missing(e *Entry, news News) {
	s := news.Sighting
	switch {
	case s.Inspected && s.Verdict == lifecycle.AllUp && d.outlives(e):
		d.settle(e, s) // it was granted and forgotten while no process ran
	case s.Err != nil, news.Inserting:
	case e.ID != "" && e.Stage == Planned && !s.View.Over() && d.Mode == Claim:
		d.fail(e, NewProblem(lifecycle.Unfulfilled("the request went while it was being created; gcloud's list of operations says why", nil)))
	case e.ID != "" || e.Stage != Planned || s.View.Over():
		d.fail(e, d.deleted(s.View))
	case d.Draft == nil && d.landed(e, news):
		e.Move(Removing, d.Now) // whoever planned it has gone, and this process cannot send it
	}
}

// outlives reports whether an entry's machines are still its own when its request has gone. A
// race gives them up unless the service may have removed the request by itself.
func (d *decider) outlives(e *Entry) bool {
	t := d.Traits(e.Kind)
	return t.Machines == lifecycle.OutliveRequest && (d.Mode == Claim || e.Expired(t, d.Now))
}

// Expired reports whether the service may have removed the request for its age.
func (e *Entry) Expired(t lifecycle.Traits, now time.Time) bool {
	age := now.Sub(e.Began)
	if !e.Roster.Since.IsZero() {
		age = max(age, now.Sub(e.Roster.Since))
	}
	return t.Retention > 0 && age >= t.Retention-lifecycle.WorstSkew
}

// deleted is the problem of a request that is gone, given how it ended if that is known.
func (d *decider) deleted(end lifecycle.View) Problem {
	switch {
	case end.Over() && !end.ByUser:
		return ending(end)
	case d.Mode == Claim:
		return NewProblem(lifecycle.Unfulfilled("the request was deleted", nil))
	}
	p := NewProblem(lifecycle.Describe(fmt.Errorf("%w: the request was deleted", capq.ErrNotFound)))
	p.ByUser = true
	return p
}

func ending(v lifecycle.View) Problem {
	p := NewProblem(v.Status.Err)
	p.ByUser = v.ByUser
	return p
}

// guard keeps a grant unless it is known to be lost. Failing to read is no sign of that.
func (d *decider) guard(e *Entry, s Sighting) {
	gone := s.Presence == Absent || (s.Presence == Present && (d.replaced(e, s.View) || s.View.HalfMade()))
	var loss Problem
	switch {
	case s.Presence == Absent && !d.outlives(e):
		loss = d.deleted(s.View)
	case gone && !d.outlives(e):
		loss = d.deleted(lifecycle.View{})
	case !gone && s.Presence == Present && s.View.Over():
		loss = ending(s.View)
	case s.Inspected && s.Verdict == lifecycle.OneLost:
		loss = NewProblem(lifecycle.Unfulfilled(s.Why, nil))
	case s.Inspected && len(s.Machines) == len(e.Machines):
		e.keep(s.Machines)
	}
	if !loss.IsZero() {
		e.Problem = loss
		e.Move(Lost, d.Now)
		e.keepStates(s.Machines)
	}
}

// keepStates gives each machine of a lost grant the state that was last read, and none if it was not found.
func (e *Entry) keepStates(found []lifecycle.Machine) {
	states := map[string]string{}
	for _, m := range lifecycle.Public(found) {
		states[m.Name] = m.State
	}
	e.Machines = slices.Clone(e.Machines)
	for i := range e.Machines {
		e.Machines[i].State = states[e.Machines[i].Name]
	}
}

func (d *decider) removed(e *Entry, r Removal) {
	switch {
	case e.ID == "" && fault.Disabled(r.Err, e.project()):
		d.dropped[e.Resource] = true
	case r.Err != nil:
		e.Problem = NewProblem(r.Err)
		e.Move(Left, d.Now)
		// A race has no other name for the option.
		if o := d.option(e.Option); o != nil && d.Mode != Claim {
			o.Barred = true
		}
	case r.Final:
		d.dropped[e.Resource] = true
	}
}
