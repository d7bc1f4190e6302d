package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/capq-go/capq/internal/lifecycle"
)

// ErrTimeout is the failure of a request that outlasted Policy.Timeout.
var ErrTimeout = errors.New("not fulfilled within the time for one candidate")

// Mode is whose record it is.
type Mode int

// The modes.
const (
	// Claim makes up names that nothing else has had, and asks elsewhere only for what is not granted promptly.
	Claim Mode = iota
	// Race uses the candidates' own names, and tries each candidate once.
	Race
	// RepeatedRace is a Race that queues a candidate again when it fails.
	RepeatedRace
)

// Policy is how requests are queued. It is not stored.
type Policy struct {
	Mode Mode
	// These are a race's options, and the deadline of its context.
	Stagger     time.Duration
	MaxInFlight int
	Timeout     time.Duration
	Deadline    time.Time
}

// Facts is all that a decision may go by, besides the record.
type Facts struct {
	Policy
	Now time.Time
	// News is by resource.
	News map[string]News
	// Traits returns those of a kind.
	Traits func(kind string) lifecycle.Traits
	// Draft returns a new entry for an option, with a name and a request ID of its own.
	// It is nil in a process that lacks the record's candidates.
	Draft func(*Record, Option) Entry
}

// Decision is what is to be written, and what is to be done once it has been.
type Decision struct {
	// Record is nil once a release is complete.
	Record *Record
	// Sends are the resources whose latest Try is to be sent.
	Sends []string
	// Alarm is when time alone may change the decision. It is zero if it cannot.
	Alarm time.Time
}

// A decider is one call of Decide.
type decider struct {
	Facts
	*Record
	sends   []string
	alarm   time.Time
	ripe    []*Entry // those whose machines are all up
	dropped map[string]bool
}

// Decide returns the next record. It does not change the one it is given.
func Decide(r *Record, facts Facts) Decision {
	d := &decider{Facts: facts, Record: r.Clone(), dropped: map[string]bool{}}
	for i := range d.Entries {
		d.observe(&d.Entries[i], d.News[d.Entries[i].Resource])
	}
	d.heedForeign()
	d.grant()
	d.Entries = slices.DeleteFunc(d.Entries, func(e Entry) bool { return d.dropped[e.Resource] })
	d.giveBack()
	d.withdraw()
	if d.Intent == Hold && d.Draft != nil {
		d.resend()
		d.ask()
	}
	if d.Mode == Claim && d.Intent == Release && len(d.Entries) == 0 {
		return Decision{}
	}
	return Decision{d.Record, d.sends, d.alarm}
}

// passed reports whether span has gone by since t, and otherwise sets the alarm for
// when it will have. A time far ahead was written by another clock, and holds nothing up.
func (d *decider) passed(t time.Time, span time.Duration) bool {
	end := t.Add(span)
	if !d.Now.Before(end) || t.Sub(d.Now) > span {
		return true
	}
	if d.alarm.IsZero() || end.Before(d.alarm) {
		d.alarm = end
	}
	return false
}

// shortfall is how many more grants are wanted.
func (d *decider) shortfall() int {
	if d.Intent == Release {
		return 0
	}
	return max(d.Count-d.Tally(Stage.Held), 0)
}

// grant takes as many of the requests that are up as are wanted, oldest first.
func (d *decider) grant() {
	ripe := slices.DeleteFunc(d.ripe, func(e *Entry) bool { return e.Stage != Settling })
	slices.SortStableFunc(ripe, func(a, b *Entry) int { return a.Roster.Since.Compare(b.Roster.Since) })
	fresh := map[string]bool{}
	for _, e := range ripe[:min(len(ripe), d.shortfall())] {
		e.Move(Granted, d.Now)
		fresh[e.Resource] = true
		if o := d.option(e.Option); o != nil {
			o.Failures, o.FailedAt, o.RetryAt, o.Problem, o.Barred = 0, time.Time{}, time.Time{}, Problem{}, false
		}
	}
	// New grants go last, so that which are newest does not rest on a clock.
	if len(fresh) > 0 {
		older := slices.DeleteFunc(slices.Clone(d.Entries), func(e Entry) bool { return fresh[e.Resource] })
		d.Entries = append(older, slices.DeleteFunc(d.Entries, func(e Entry) bool { return !fresh[e.Resource] })...)
	}
}

// giveBack removes the grants that are no longer wanted: lost ones first, and then the newest.
func (d *decider) giveBack() {
	surplus := d.Tally(Stage.Held)
	if d.Intent == Hold {
		surplus -= d.Count
	}
	for _, stage := range []Stage{Lost, Granted} {
		for i := len(d.Entries) - 1; i >= 0; i-- {
			e := &d.Entries[i]
			if e.Stage == stage && (surplus > 0 || (stage == Lost && d.Renew)) {
				e.Move(Removing, d.Now)
				surplus--
			}
		}
	}
}

// withdraw removes the requests that wait for no purpose. Each option keeps as many
// as are still wanted.
func (d *decider) withdraw() {
	wanted, beaten := d.shortfall(), d.Has(Granted, Lost)
	kept := map[string]int{}
	for _, e := range d.byProspect() {
		s := d.News[e.Resource].Sighting
		switch {
		case d.option(e.Option) == nil && wanted > 0 && e.Tries > 0 && (s.Presence == Unread || s.Err != nil):
			// Its candidate has gone, but it may have been granted while no process ran, and hold a job.
		case kept[e.Option] >= wanted || d.option(e.Option) == nil:
			e.Spare = e.Origin == Running || (e.Origin == Attached && !beaten)
			e.Move(Removing, d.Now)
		case d.Timeout > 0 && e.Stage != Settling && d.passed(e.Began, d.Timeout):
			e.Spare = e.Origin != Made
			d.fail(e, NewProblem(ErrTimeout))
		default:
			kept[e.Option]++
		}
	}
}

// byProspect returns the open entries, with the likeliest to be granted first.
func (d *decider) byProspect() []*Entry {
	stalledBatches := map[int64]bool{}
	for _, e := range d.Entries {
		if e.Stage == Stalled {
			stalledBatches[e.Began.UnixMilli()] = true
		}
	}
	byStage := map[Stage][]*Entry{}
	var served []*Entry // they have not stalled, though others that were sent with them have
	for i := range d.Entries {
		e := &d.Entries[i]
		if e.Stage == Queued && stalledBatches[e.Began.UnixMilli()] {
			served = append(served, e)
		} else {
			byStage[e.Stage] = append(byStage[e.Stage], e)
		}
	}
	return slices.Concat(byStage[Settling], byStage[Provisioning], served, byStage[Stalled], byStage[Queued], byStage[Planned])
}
