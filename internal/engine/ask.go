package engine

import (
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// An option that fails is left for firstBackoff, doubling up to maxBackoff.
	firstBackoff = 15 * time.Second
	maxBackoff   = 10 * time.Minute
	// surveyWithin is how long a name that cannot be read holds up the rest of a race.
	surveyWithin = 30 * time.Second
	// settlesWithin is how long a request that is fulfilled but not up counts as coming.
	settlesWithin = time.Minute
	// stuckAfter is how long an option may show no progress before a claim asks elsewhere too.
	stuckAfter = 3 * time.Minute
	// slowWithin takes its place while the service is known to be creating a request, or has fulfilled it.
	slowWithin = 10 * time.Minute
	// vacateWithin is how long a request that is being withdrawn counts as in flight.
	vacateWithin = 30 * time.Second
)

// demand is what the open entries already ask for.
type demand struct {
	coming    int            // are getting their machines
	promising int            // may well be granted soon
	waiting   map[string]int // by option; all that are not coming
	inFlight  int
	taken     map[string]bool // names that are in use
}

// ask queues for the shortfall in order of preference, and elsewhere too for what is not promised.
func (d *decider) ask() {
	for _, e := range d.Entries {
		if d.Seeking(e) && !d.passed(e.Began, surveyWithin) {
			return // what it finds may make the others needless
		}
	}
	have := d.demand()
	wanted := d.shortfall() - have.coming
	// Those that failed longest ago go first, so that a limit on requests in flight starves none.
	options := slices.Clone(d.Options)
	slices.SortStableFunc(options, func(a, b Option) int { return a.FailedAt.Compare(b.FailedAt) })
	for _, o := range options {
		more := wanted - max(have.promising, have.waiting[o.Fingerprint])
		full := d.MaxInFlight > 0 && have.inFlight >= d.MaxInFlight
		if more <= 0 || full || o.Barred || have.taken[o.Resource] || !d.passed(o.FailedAt, o.RetryAt.Sub(o.FailedAt)) {
			continue
		}
		for range more {
			e := d.Draft(d.Record, o)
			e.Stage, e.Began, e.Since = Planned, d.Now, d.Now
			d.try(&e, e.FirstPart)
			d.Entries = append(d.Entries, e)
			have.inFlight++
			if d.promising(e, d.Now) {
				have.promising++
			}
		}
	}
}

func (d *decider) demand() demand {
	have := demand{waiting: map[string]int{}, taken: map[string]bool{}}
	moved := map[string]time.Time{} // by option
	for _, e := range d.Entries {
		if e.Stage != Removing {
			moved[e.Option] = lro.Later(moved[e.Option], e.Since)
		}
	}
	for _, e := range d.Entries {
		have.taken[e.Resource] = true
		switch {
		case d.coming(e, moved[e.Option]):
			have.coming++
		case e.Stage == Settling:
			have.waiting[e.Option]++
		case e.Stage.Open():
			have.waiting[e.Option]++
			have.inFlight++
			if d.promising(e, moved[e.Option]) {
				have.promising++
			}
		case e.Stage == Removing && d.MaxInFlight > 0 && !d.passed(e.Since, vacateWithin):
			have.inFlight++
		}
	}
	return have
}

// coming reports whether a request is getting its machines. Moved is when a request of its option last moved on.
func (d *decider) coming(e Entry, moved time.Time) bool {
	switch {
	case e.Stage != Settling:
		return e.Stage == Provisioning
	case d.Mode == Claim && e.Problem.IsZero(): // its machines have yet to be read, which in a pool takes its turn
		return !d.passed(moved, slowWithin)
	}
	return !d.passed(e.Since, settlesWithin)
}

// promising reports whether a request that waits is reason not to ask elsewhere yet.
func (d *decider) promising(e Entry, moved time.Time) bool {
	if d.Mode == Claim {
		creating := e.Stage == Planned && (e.ID != "" || d.News[e.Resource].Underway) && !d.passed(e.TriedAt, slowWithin)
		return creating || (e.Stage != Stalled && !d.passed(moved, stuckAfter))
	}
	// A failure starts the next at once.
	failedSince := slices.ContainsFunc(d.Options, func(o Option) bool { return o.FailedAt.After(e.Began) })
	return !failedSince && !d.passed(e.Began, d.Stagger)
}

// fail removes a request that cannot be granted, and says when its option may be tried again.
func (d *decider) fail(e *Entry, why Problem) {
	waitedLong := d.Now.Sub(e.Began) > maxBackoff && e.ID != ""
	e.Problem = why
	e.Move(Removing, d.Now)
	o := d.option(e.Option)
	if o == nil {
		return
	}
	// The requests of a pool that fail together count once.
	if !e.Began.After(o.FailedAt) && e.Origin == Made && d.Mode == Claim && !o.Problem.IsZero() {
		return
	}
	if waitedLong {
		o.Failures = 0
	}
	o.Failures++
	o.FailedAt, o.Problem = d.Now, why
	o.RetryAt = o.FailedAt.Add(backoff(o.Failures, e.RequestID))
	switch {
	case why.ByUser && d.Mode != Claim, cannotHelp(why.Err()):
		o.Barred = true
	case e.Origin != Made && !errors.Is(why.Err(), ErrTimeout):
		// It may have failed at the deadline of the call that made it, so this race has yet to have its own try.
		o.RetryAt = o.FailedAt
	case d.Mode == Race:
		o.Barred = true
	}
}

// backoff is spread by a text that differs from one failure to the next.
func backoff(failures int, text string) time.Duration {
	longest := min(2*firstBackoff<<min(failures-1, 10), maxBackoff)
	return (longest/2 + longest/2*time.Duration(crc32.ChecksumIEEE([]byte(text))%100)/100).Round(time.Second)
}

// cannotHelp reports whether queueing the same again would end the same way.
func cannotHelp(err error) bool {
	if f, ok := errors.AsType[*fault.Failure](err); ok && f.Unauthenticated {
		return false
	}
	if errors.Is(err, capq.ErrInvalid) || errors.Is(err, capq.ErrPermission) {
		return true
	}
	return !errors.Is(err, capq.ErrUnfulfilled) && (errors.Is(err, capq.ErrNotFound) || errors.Is(err, capq.ErrAlreadyExists))
}

// Submitted reports whether there is nothing more to queue for now, so that a process without the candidates can take over.
func (r *Record) Submitted() bool {
	waiting := map[string]int{}
	wanted := r.Count
	for _, e := range r.Entries {
		switch e.Stage {
		case Planned:
			return false
		case Granted, Lost, Provisioning, Settling:
			wanted--
		case Queued, Stalled:
			waiting[e.Option]++
		default:
		}
	}
	unasked := slices.ContainsFunc(r.Options, func(o Option) bool { return o.Problem.IsZero() && waiting[o.Fingerprint] < wanted })
	return !unasked && r.Tally(Stage.Open) > 0
}
