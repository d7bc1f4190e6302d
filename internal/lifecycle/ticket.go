package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
)

// RacePace is the longest between reads of a request that is in a race.
const RacePace = 10 * time.Second

// Candidate is what each kind's Candidate function returns.
type Candidate interface {
	capq.Candidate
	// Ticket checks the arguments and fixes the name. It sends nothing.
	Ticket() (Ticket, error)
}

// Ticket is one try at getting a candidate, with the kind's type erased.
// Find and Queue come first and Withdraw last; these must not overlap any other method.
type Ticket interface {
	Client() *core.Client
	Resource() string
	Standing() Standing
	// Find attaches to a live request, and reports whether there was one.
	Find(ctx context.Context) (bool, error)
	// Queue is Ensure. An insert that has begun runs to its end, even if ctx does not.
	Queue(ctx context.Context, deadline time.Time) error
	// Follow reports each status, until the request is over or ctx ends.
	Follow(ctx context.Context, report func(capq.Status)) error
	// Peek reads the status now.
	Peek(ctx context.Context) (capq.Status, error)
	// Machines returns the machines if all of them are up.
	Machines(ctx context.Context) ([]capq.Machine, error)
	// Guard returns why the machines were lost, when they are.
	Guard(ctx context.Context) error
	// Withdraw takes away whatever Find or Queue has led to. Without destroy, it
	// returns ErrFulfilled for a request that has a machine up.
	Withdraw(ctx context.Context, destroy bool) error
}

// Standing is how a ticket came by its request.
type Standing struct {
	Attached bool // another call created it
	Running  bool // and it was already fulfilled
	Adopted  bool // this call most likely created it, but has no proof
	Created  time.Time
	Status   capq.Status // at that moment

	expires bool
}

type candidate[T any] struct {
	kind   *Kind[T]
	client *capq.Client
	spec   Spec[T]
}

// Candidate returns spec as a candidate.
func (k *Kind[T]) Candidate(c *capq.Client, spec Spec[T]) capq.Candidate {
	return &candidate[T]{k, c, spec}
}

func (c *candidate[T]) String() string {
	ref := c.spec.Ref
	if x, err := c.kind.begin(c.client, "Candidate", ref, unnamed); err == nil {
		ref = x.ref
	}
	return c.kind.Package + " " + c.kind.Scheme.Path(ref)
}

func (c *candidate[T]) Ticket() (Ticket, error) {
	x, err := c.kind.begin(c.client, "Candidate", c.spec.Ref, unnamed)
	if err != nil {
		return nil, err
	}
	t := &ticket[T]{x: x, spec: c.spec, absent: x.ref.Name == ""}
	if _, err := cleanRequestID(c.spec.RequestID); err != nil {
		return nil, x.wrap(err)
	}
	if t.plan, err = x.draft(c.spec, "", Draft{Racing: true}); err != nil {
		return nil, x.wrap(err)
	}
	return t, nil
}

type ticket[T any] struct {
	x      *call[T]
	spec   Spec[T]
	plan   *creation[T] // never sent; it holds the spec to compare with
	absent bool

	sent     *creation[T] // the latest insert
	unsure   bool         // its outcome is not known
	held     bool         // there is a request
	zone     string       // of its machines, once they have been seen
	id       string
	members  []string
	standing Standing
}

func (t *ticket[T]) Client() *core.Client { return t.x.c }
func (t *ticket[T]) Resource() string     { return t.x.path() }
func (t *ticket[T]) Standing() Standing   { return t.standing }

func (t *ticket[T]) do(ctx context.Context, verb string, work func(context.Context, *call[T]) error) error {
	return t.x.on(verb, t.x.ref).traced(ctx, work)
}

func (t *ticket[T]) Find(ctx context.Context) (bool, error) {
	if t.absent {
		return false, nil
	}
	err := t.do(ctx, "Get", func(ctx context.Context, x *call[T]) error {
		e := ensuring[T]{creation: &creation[T]{call: x, Plan: t.plan.Plan}, strict: true}
		v, live, err := e.existing(ctx)
		if t.absent = v == nil && err == nil; live {
			t.hold(v, true)
		}
		return err
	})
	return t.held, err
}

func (t *ticket[T]) Queue(ctx context.Context, deadline time.Time) error {
	return t.do(ctx, "Ensure", func(ctx context.Context, x *call[T]) (err error) {
		e := ensuring[T]{strict: true, absent: t.absent, create: t.create, redraft: func() (*creation[T], error) {
			d := Draft{Racing: true}
			if !deadline.IsZero() {
				d.Deadline = max(time.Until(deadline), 0).Truncate(time.Second) + time.Second
			}
			return x.draft(t.spec, "", d)
		}}
		if e.creation, err = e.redraft(); err != nil {
			return err
		}
		v, attached, err := e.ensure(ctx)
		if err == nil {
			t.hold(v, attached)
		}
		return err
	})
}

func (t *ticket[T]) create(ctx context.Context, cr *creation[T]) (*T, error) {
	if cr.Borrowed {
		machines, err := cr.Inspect(ctx, cr.c, cr.ref, cr.Members(cr.Sent), false)
		if err != nil {
			return nil, err
		}
		if len(machines) > 0 {
			return nil, fmt.Errorf("%w: there is already a VM named %s", capq.ErrAlreadyExists, machines[0].Name)
		}
	}
	if ctx.Err() != nil {
		return nil, lro.Interrupted(ctx, nil)
	}
	ctx, cancel := cr.c.Detach(ctx)
	defer cancel()
	v, err := cr.run(ctx)
	if t.sent = cr; errors.Is(err, capq.ErrAlreadyExists) {
		t.sent = nil
	}
	t.unsure = err != nil && (cr.doubt.Any() || errors.Is(err, capq.ErrOutcomeUnknown) || errors.Is(err, errVanished))
	return v, err
}

func (t *ticket[T]) hold(v *T, attached bool) {
	info := t.x.Describe(v)
	t.held, t.id, t.members = true, info.ID, t.x.Members(v)
	t.standing = Standing{Attached: attached, Running: attached && info.Status.Phase == capq.PhaseReady, Created: info.Created, Status: info.Status,
		expires: t.x.Force == nil}
	if attached {
		t.sent = nil
	} else {
		t.members, t.standing.Adopted = t.x.Members(t.sent.Sent), t.sent.adopted
		if info.Created.IsZero() {
			t.standing.Created = t.sent.began
		}
	}
}

func (t *ticket[T]) Follow(ctx context.Context, report func(capq.Status)) error {
	return t.do(ctx, "Wait", func(ctx context.Context, x *call[T]) error {
		w := x.watch(lro.Interest{Whole: true, Pace: RacePace}, t.id)
		defer w.Close()
		for {
			_, info, err := w.next(ctx)
			if err != nil {
				return err
			}
			if report(info.Status); info.over() {
				return info.ending()
			}
		}
	})
}

func (t *ticket[T]) Peek(ctx context.Context) (status capq.Status, err error) {
	err = t.do(ctx, "Get", func(ctx context.Context, x *call[T]) error {
		_, info, err := x.get(ctx)
		if err == nil && t.id != "" && info.ID != t.id {
			return errReplaced
		}
		status = info.Status
		return err
	})
	return status, err
}
