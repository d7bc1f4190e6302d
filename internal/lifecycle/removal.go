package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/names"
)

// Goal says which request to take away, and what is to become of its machines.
type Goal struct {
	Target   Target
	ID       string
	Disposal Disposal
	// SpareLive stops at a request that is whole and not over, as a replica has finished it meanwhile.
	SpareLive bool
	// Roster is machines that are known to be the request's, even if it has gone.
	Roster Roster
	// While, if set, must be true of the request at each read, or the removal ends with ErrSpared.
	While func(View) bool
}

// ErrSpared ends a removal whose Goal.While no longer holds.
var ErrSpared = errors.New("the request has changed since it was chosen")

// Target is which of the requests that have had a name is meant.
type Target int

// The targets.
const (
	FirstRead Target = iota
	WithID
	AsOrdered // one that can be the result of the Handle's Order
	AnyOfName // the name was never given to anything else
)

// Disposal is what becomes of the machines of a fulfilled request.
type Disposal int

// The disposals.
const (
	RefuseIfFulfilled Disposal = iota
	KeepMachines
	DestroyMachines
	// DestroyUnlessKept spares machines whose request someone else has deleted, as they meant to keep them.
	DestroyUnlessKept
)

var errStopped = fmt.Errorf("%w: its machines have stopped but still exist, with their disks; Delete it with capq.DestroyMachines()", capq.ErrFulfilled)

// maxRefusals is how often the delete of a part may be refused, as it is for good if something else uses the part.
const maxRefusals = 20

// A removal decides how to take one request away. It reads before every change,
// and finishes well only when a read says that the request is gone.
type removal struct {
	Traits
	Goal
	// seed makes the request IDs. Replicas that must agree on one have the resource too.
	seed, resource string

	first, seen View
	presence    presence
	answered    int   // changes that the service has answered since the request last moved
	tries       int   // since anything moved
	trouble     error // of the latest change
	rounds      int   // of destroying machines
	idle        int   // those of them that had no effect
}

type presence int

const (
	neverSeen presence = iota
	present
	departed
)

// Next implements Decision.
func (m removal) Next(r Result) (removal, Action) {
	switch {
	case r.Of == Interrupt && m.rounds > 0 && len(m.Roster.Names) > 0:
		return m, finish(fmt.Errorf("VMs may remain (%s): %w", Abridge(m.Roster.Names), r.Err))
	case r.Of == Interrupt:
		return m, finish(r.Err)
	case r.Of == Read:
		return m.afterRead(r)
	case r.Of == Inspect:
		return m.afterInspect(r)
	case r.Of == Destroy && m.Machines == OutliveRequest:
		return m.afterDestroy(r)
	case r.Of == Await && r.Err != nil:
		return m.retry(Read, r.Err)
	case r.Of == Start, r.Of == Await:
		return m, Action{Do: Read}
	}
	return m.afterChange(r)
}

func (m removal) retry(step Step, trouble error) (removal, Action) {
	m.tries++
	return m, Action{Do: step, Tries: m.tries, Err: trouble, Roster: m.Roster, Care: m.care()}
}

func (m removal) afterRead(r Result) (removal, Action) {
	v := r.View
	switch {
	case fault.Gone(r.Err):
		return m.gone()
	case fault.Transient(r.Err):
		return m.retry(Read, r.Err)
	case r.Err != nil:
		return m, finish(r.Err)
	case !m.means(v):
		m.Roster = m.Roster.without(v.Roster.Names)
		return m.gone()
	case m.SpareLive && !v.Over() && !v.HalfMade():
		m.seen = View{} // nothing was deleted
		return m, finish(nil)
	case m.presence == neverSeen || v.stage() != m.seen.stage():
		m.answered, m.tries, m.trouble = 0, 0, nil
	case m.trouble != nil && !worthRepeating(m.trouble):
		return m, finish(m.trouble) // refused, and not for having lost a race
	}
	if m.presence == neverSeen {
		m.first = v
	}
	m.seen, m.presence = v, present
	return m.step()
}

func (m removal) means(v View) bool {
	switch {
	case m.Target == AnyOfName:
		return true
	case m.presence == present:
		return sameID(v.ID, m.seen.ID)
	case m.Target == WithID:
		return sameID(v.ID, m.ID)
	}
	return m.Target == FirstRead || v.Match != Unlike
}

// sameID does not take a reply that leaves out its ID for another request.
func sameID(a, b string) bool { return a == b || a == "" || b == "" }

// step does the one thing that brings a request in this state nearer to gone.
func (m removal) step() (removal, Action) {
	v := m.seen
	switch {
	case m.While != nil && !m.While(v):
		return m, finish(ErrSpared)
	case v.HalfMade() && m.trouble != nil && m.answered >= maxRefusals:
		return m, finish(m.trouble)
	case v.HalfMade() && v.Status.Phase == capq.PhaseCreating:
		return m, m.change(Remove)
	case v.Status.Phase == capq.PhaseReady || v.Stopped || v.Repairing:
		return m.dispose()
	case v.Status.Phase == capq.PhaseQueued || v.Status.Phase == capq.PhaseUnknown:
		return m, m.withdraw()
	case v.Status.Phase == capq.PhaseEnded:
		if v.Status.State == "CANCELLED" {
			m.Roster = Roster{} // it made none, whereas a failure may have left some
		}
		return m, m.change(m.deletion())
	case v.Status.Phase == capq.PhaseProvisioning && m.deletion() == Destroy && m.answered == 0:
		return m, m.change(Destroy) // Google does not say whether this works, so ask once
	}
	return m, Action{Do: Await, View: v}
}

// deletion is the step that deletes the request itself.
func (m removal) deletion() Step {
	if m.destroys() && m.Machines == EndWithRequest {
		return Destroy
	}
	return Remove
}

func (m removal) destroys() bool {
	return m.Disposal == DestroyMachines || m.Disposal == DestroyUnlessKept
}

// withdraw is for a request that is queued, or in a state that capq does not know and which may have machines.
func (m removal) withdraw() Action {
	unknownState := m.seen.Status.Phase == capq.PhaseUnknown
	machinesSeenTo := m.Disposal == KeepMachines || m.deletion() == Destroy
	switch {
	case m.Withdrawal == ByCancel && unknownState && machinesSeenTo && errors.Is(m.trouble, capq.ErrWrongState):
		return m.change(m.deletion()) // it cannot be cancelled, so it may be final
	case m.Withdrawal == ByCancel:
		return m.change(Cancel)
	case m.Withdrawal == ByBlindDelete && unknownState && !machinesSeenTo:
		return Action{Do: Await, View: m.seen}
	}
	return m.change(m.deletion())
}

// dispose deals with the machines of a fulfilled request.
func (m removal) dispose() (removal, Action) {
	switch {
	case m.Disposal == KeepMachines || m.deletion() == Destroy:
		return m, m.change(m.deletion())
	case m.seen.Stopped:
		return m, finish(errStopped)
	case m.Machines == EndWithRequest:
		return m, finish(fmt.Errorf("%w and its machines are running; pass capq.DestroyMachines() to destroy them with it "+
			"(capq.KeepMachines() is only for machines that can outlive their request)", capq.ErrFulfilled))
	case !m.destroys():
		return m, finish(fmt.Errorf("%w, and deleting it would leave billing any VMs that it still has; pass capq.DestroyMachines() "+
			"to destroy them, or capq.KeepMachines() to leave them running", capq.ErrFulfilled))
	}
	if m.Roster.Names == nil {
		m.Roster = m.seen.Roster
	}
	if m.Roster.Names == nil {
		return m, finish(fmt.Errorf("%w, but %w, as it does not list their names; nothing was changed", capq.ErrFulfilled, capq.ErrMachinesUnknown))
	}
	return m, Action{Do: Inspect, Roster: m.Roster, Care: m.care()}
}

func (m removal) change(step Step) Action {
	a := Action{Do: step, Part: m.seen.LastPart, Err: m.trouble}
	seed := m.seed
	switch {
	case m.Target != WithID:
	case m.Addressing == ByNameOrID && names.IsNumber(m.ID) && !fault.Gone(m.trouble):
		a.Address = m.ID
	case m.answered == 0:
		seed = m.resource // replicas agree on the request ID, so the service may drop repeats
	}
	// It stays the same until the service answers, so that a repeat is known for one.
	a.RequestID = derivedID(seed, m.seen.ID, m.seen.stage(), string(step), strconv.Itoa(m.answered), strconv.Itoa(m.rounds))
	return a
}

func (m removal) afterChange(r Result) (removal, Action) {
	m.trouble = r.trouble()
	if fault.Transient(r.Err) {
		return m.retry(Read, m.trouble)
	}
	m.answered++
	if m.seen.Status.Phase == capq.PhaseProvisioning && errors.Is(m.trouble, capq.ErrInvalid) {
		m.trouble = nil // it was only asked in case it works
	}
	if m.Withdrawal == ByBlindDelete && m.trouble == nil {
		m.Disposal = DestroyMachines // the delete will take any that start meanwhile
	}
	if m.answered == 1 {
		return m, Action{Do: Read, Err: m.trouble}
	}
	return m.retry(Read, m.trouble)
}

// gone finishes, unless the request may have left machines.
func (m removal) gone() (removal, Action) {
	if m.presence == present && m.Disposal == DestroyUnlessKept {
		m.Disposal = DestroyMachines
	}
	m.presence, m.tries = departed, 0
	if !m.destroys() || m.Machines == EndWithRequest || len(m.Roster.Names) == 0 {
		return m, finish(nil)
	}
	return m, Action{Do: Inspect, Roster: m.Roster, Care: m.care()}
}

// worthRepeating reports whether a change that failed may succeed if it is sent again.
func worthRepeating(err error) bool {
	isAny := func(classes ...error) bool {
		return slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) })
	}
	if fault.Transient(err) || isAny(capq.ErrWrongState, capq.ErrNotFound, capq.ErrAlreadyExists) {
		return true
	}
	_, refusedOutright := errors.AsType[*fault.Failure](err)
	return !refusedOutright && !isAny(capq.ErrPermission, capq.ErrInvalid, capq.ErrQuota)
}

// trouble is why a change did not succeed, whether it was refused or its operation failed.
func (r Result) trouble() error {
	if r.Err != nil {
		return r.Err
	}
	return r.Failure
}
