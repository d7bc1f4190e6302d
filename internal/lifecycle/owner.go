package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/watch"
)

const (
	// listLag is how far a list is allowed to be behind, where a decision rests on what it lacks.
	listLag = time.Minute
	// madeAtOnce is the longest from the first of a request's VMs to the last.
	madeAtOnce = 15 * time.Minute
	// stampSlack allows for two of the service's own timestamps being out of order.
	stampSlack = 5 * time.Second
)

// Owner is whose a machine is. A name alone does not say, as a VM's name is free again once it has gone.
type Owner int

// The answers.
const (
	ByName   Owner = iota // it has one of the request's names, and the driver knows no more
	Ours                  // it came from the request
	Another               // it did not
	Unproved              // there is reason for doubt
)

// Roster is what is known of the machines of one request.
type Roster struct {
	// Names are in order. They are nil if the service names the machines.
	Names []string
	Size  int
	// Zone is known once a machine has been seen.
	Zone string
	// Unique says that capq made up the names, so that nothing else has had them.
	Unique bool
	// Tag is the request's, if its machines carry it in a label.
	Tag    string
	RunFor time.Duration
	// Since is when the request was made, and Until when the last of its machines
	// was, if that is known. Both are by the service's clock.
	Since, Until time.Time
}

// Proved narrows the roster to the machines that were found, of which ours are known to be its own.
func (r Roster) Proved(ours, unproved []Machine) Roster {
	r.Names = Names(slices.Concat(ours, unproved))
	for _, m := range ours {
		r.Zone = m.Zone
		if len(unproved) == 0 {
			r.Until = lro.Later(r.Until, m.Created)
		}
	}
	return r
}

func (r Roster) without(gone []string) Roster {
	if len(gone) > 0 && r.Names != nil {
		sorted := slices.Sorted(slices.Values(gone))
		r.Names = slices.DeleteFunc(slices.Clone(r.Names), func(name string) bool {
			_, found := slices.BinarySearch(sorted, name)
			return found
		})
	}
	return r
}

// Certain reports whether the roster can tell its own machines from others of the same names.
func (r Roster) Certain() bool { return r.Unique || !r.Until.IsZero() }

// Predates reports whether a machine made at that time is too old to be the request's.
func (r Roster) Predates(created time.Time) bool {
	return !created.IsZero() && created.Before(r.Since.Add(-stampSlack))
}

// Care is how sure a caller must be of whose machines are.
type Care int

// The degrees of care.
const (
	ToRead Care = iota
	ToDestroy
	ToDestroyUnlisted // and the machines are read one by one
)

// owner says whose a machine is, as far as the roster can.
func (r Roster) owner(m Machine, care Care) Owner {
	switch {
	case m.Owner == Ours || m.Owner == Another:
		return m.Owner
	case m.Condition == Vacant:
		return Ours
	case r.Unique && m.Owner == ByName: // someone may copy even a made-up name, so a doubt outweighs it
		return Ours
	case r.Predates(m.Created):
		return Another
	case m.Created.IsZero():
		return m.Owner
	case !r.Until.IsZero() && m.Created.After(r.Until):
		return Another
	case !r.Until.IsZero():
		return Ours
	case m.Owner == ByName && care == ToRead && m.Created.Sub(r.Since) < listLag:
		return Ours // made so soon after the request that the name has hardly had time to change hands
	}
	return m.Owner
}

// sift sets the Owner of each machine, and returns those that the roster alone cannot place.
func (r Roster) sift(machines []Machine, care Care) (open []*Machine) {
	for i := range machines {
		m := &machines[i]
		m.Owner = r.owner(*m, care)
		if m.Owner == ByName || m.Owner == Unproved {
			open = append(open, m)
		}
	}
	return open
}

func oldest(machines []*Machine) Machine {
	return *slices.MinFunc(machines, func(a, b *Machine) int { return a.Created.Compare(b.Created) })
}

// rivals is what the list of a request's collection says about its machines' names.
type rivals struct {
	stale   bool            // it does not yet show the request as fulfilled
	granted map[string]bool // names that a later request was fulfilled with
	earlier map[string]bool // names that an earlier one was, perhaps only after ours
	waiting map[string]bool // names that a request may be getting now
}

func noRivals() rivals {
	return rivals{granted: map[string]bool{}, earlier: map[string]bool{}, waiting: map[string]bool{}}
}

// add notes the names of another request, which has not ended.
func (rv rivals) add(v View, ours Roster) {
	for _, name := range v.Roster.Names {
		switch {
		case v.Status.Phase != capq.PhaseReady:
			rv.waiting[name] = true
		case v.Created.Before(ours.Since):
			rv.earlier[name] = true
		default:
			rv.granted[name] = true
		}
	}
}

// settle says whose a machine is that only has one of the request's names. First
// is the oldest such machine. The result is ByName while a list may yet show a rival.
func (rv rivals) settle(m, first Machine, r Roster, care Care, now time.Time) Owner {
	young := now.Sub(m.Created).Abs() < listLag && m.Created.Sub(r.Since) > 2*listLag
	afterARun := r.RunFor != 0 && m.Created.Sub(r.Since) > r.RunFor // so ours may have come and gone
	switch {
	case rv.granted[m.Name]:
		return Another // ours must have gone for that request to get the name
	case m.Owner == Unproved,
		rv.waiting[m.Name] && m.Condition == NotUpYet,
		rv.earlier[m.Name] && afterARun && care != ToRead,
		m.RunFor != 0 && r.RunFor != 0 && m.RunFor != r.RunFor,
		!first.Created.IsZero() && m.Created.Sub(first.Created) > madeAtOnce:
		return Unproved
	case care != ToRead && (rv.stale || young):
		return ByName
	}
	return Ours
}

var errListLags = &fault.Failure{Transient: true, Label: "list_lags",
	Err: errors.New("the list of requests may lag, so it cannot yet show that no other request has taken the names of the VMs")}

// Identify finds the machines of a roster, and says whose each is.
func (h *Handle) Identify(ctx context.Context, roster Roster, care Care) ([]Machine, error) {
	machines, err := h.Inspect(ctx, h.Client, Search{Ref: h.Ref, Roster: roster, Care: care})
	if err != nil {
		return nil, err
	}
	open := roster.sift(machines, care)
	if len(open) == 0 {
		return machines, nil
	}
	rv, err := h.findRivals(ctx, roster)
	if err != nil {
		return nil, fmt.Errorf("%w without the list of requests, as another may have taken their names: %w", capq.ErrMachinesUnknown, err)
	}
	first := oldest(open)
	for _, m := range open {
		m.Owner = rv.settle(*m, first, roster, care, time.Now())
		if m.Owner == ByName {
			return nil, errListLags
		}
	}
	return machines, nil
}

func (h *Handle) findRivals(ctx context.Context, roster Roster) (rivals, error) {
	rv := noRivals()
	rv.stale = h.last != nil && h.last.Phase == capq.PhaseReady
	var others []View
	err := lro.Pages(ctx, func(ctx context.Context, token string) (lro.Page[View], error) {
		return h.erased.pageViews(ctx, h.Client, h.Ref.Parent(), token, watch.Full)
	}, func(v View) bool {
		if v.Name == h.Ref.Name || v.ID == h.Ref.Name {
			rv.stale = rv.stale && (v.Status.Phase != capq.PhaseReady || !v.Created.Equal(roster.Since))
		} else if !v.Over() && len(v.Roster.without(roster.Names).Names) < len(v.Roster.Names) {
			others = append(others, v)
		}
		return true
	})
	if err != nil {
		return rv, err
	}
	for _, v := range others {
		if v.Status.Phase != capq.PhaseReady { // the list may not show its grant yet
			fresh, err := h.Handle(h.Client, h.verb, h.Ref.Named(v.Name)).Read(ctx)
			if err != nil && !fault.Gone(err) {
				return rv, err
			}
			v.Status = fresh.Status
		}
		rv.add(v, roster)
	}
	return rv, nil
}
