// Package anykind puts one face on the public API of every kind, so that one
// test suite and one benchmark serve them all.
package anykind

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/output"
)

// The place of a Request that names none.
const (
	Zone  = "us-east5-a"
	Group = "gpus"
)

// Request is the arguments, or the reference, of a request of any kind.
type Request struct {
	Project, Zone, Group, Name string
	Size                       int    // default 1; see Kind.Count
	Anonymous                  bool   // leave the names of the VMs to Google, where there is a choice
	VMs                        string // what the names of the VMs start with; default Name
	RunFor                     time.Duration
	Script                     string // not for resize requests, which have no metadata
	RequestID                  string
}

// Named returns the simplest request of that name.
func Named(name string) Request { return Request{Name: name} }

func (r Request) zone() string   { return cmp.Or(r.Zone, Zone) }
func (r Request) group() string  { return cmp.Or(r.Group, Group) }
func (r Request) size() int      { return cmp.Or(r.Size, 1) }
func (r Request) region() string { return r.zone()[:max(strings.LastIndexByte(r.zone(), '-'), 0)] }

func (r Request) instances() (names []string) {
	for i := range min(r.size(), 20_000) {
		names = append(names, fmt.Sprintf("%s-vm%d", cmp.Or(r.VMs, strings.TrimSpace(r.Name[strings.LastIndexByte(r.Name, '/')+1:]), "some"), i))
	}
	return names
}

// View is a request of any kind.
type View struct {
	Resource, Name, RequestID string
	capq.Status
}

// Traits are the ways in which the services make the kinds differ.
type Traits struct {
	Queued, Ready string // its words for those states
	// Journey is the states that a watch yields, from the queue to a preemption.
	Journey string
	// Collection is where the request that queues is inserted. Listed is what List reads, if that is another.
	Collection, Listed string
	// Parts is how many resources a request is made of.
	Parts int
	// QueueLimit is the longest that the service lets a request wait, if that is less than days.
	QueueLimit time.Duration

	TPU             bool // it is on the TPU API, and not on Compute
	MachinesOutlive bool // deleting a request leaves its machines
	WithdrawsByCall bool // it leaves the queue by a cancel, and not by its delete
	BlindWithdrawal bool // the service lets a withdrawal destroy machines that have just started
	FailureVanishes bool // the service deletes a request that fails
	SaysWhyItWaits  bool
	HasScript       bool
}

// Kind is the verbs of one kind.
type Kind struct {
	Name string
	Traits
	// Count returns how many machines a request gets, which for some kinds is not its Size.
	Count func(Request) int

	Create, Ensure, Get, Wait           func(context.Context, *capq.Client, Request) (View, error)
	CreateOutput, GetOutput, WaitOutput func(context.Context, *capq.Client, Request) (View, error)
	List, Watch                         func(context.Context, *capq.Client, Request) iter.Seq2[View, error]
	Delete, DeleteOutput                func(context.Context, *capq.Client, Request, ...capq.DeleteOption) error
	// Own is Cancel, or for TPU Reset. It is nil for a kind that has neither.
	Own       func(context.Context, *capq.Client, Request) error
	Machines  func(context.Context, *capq.Client, Request) ([]capq.Machine, error)
	Sweep     func(context.Context, *capq.Client, Request, capq.SweepOptions) ([]View, error)
	Candidate func(*capq.Client, Request) capq.Candidate
	ParseRef  func(string) (resource string, err error)
	// Resource returns the relative name of a request in project p.
	Resource func(Request) string
}

// verbs is a kind's package: its arguments A, reference R, parent P and result T.
type verbs[A output.Input[A], R interface {
	output.Input[R]
	fmt.Stringer
}, P, T any] struct {
	args   func(Request) A
	ref    func(Request) R
	parent func(Request) P
	view   func(*T) View

	create, ensure        func(context.Context, *capq.Client, A) (*T, error)
	get, wait             func(context.Context, *capq.Client, R) (*T, error)
	createOutput          func(context.Context, *capq.Client, output.Input[A]) *output.Output[*T]
	getOutput, waitOutput func(context.Context, *capq.Client, output.Input[R]) *output.Output[*T]
	deleteOutput          func(context.Context, *capq.Client, output.Input[R], ...capq.DeleteOption) *output.Output[struct{}]
	list                  func(context.Context, *capq.Client, P) iter.Seq2[*T, error]
	watch                 func(context.Context, *capq.Client, R) iter.Seq2[*T, error]
	remove                func(context.Context, *capq.Client, R, ...capq.DeleteOption) error
	own                   func(context.Context, *capq.Client, R) error
	machines              func(context.Context, *capq.Client, R) ([]capq.Machine, error)
	sweep                 func(context.Context, *capq.Client, P, capq.SweepOptions) ([]*T, error)
	candidate             func(*capq.Client, A) capq.Candidate
	parseRef              func(string) (R, error)
}

func (v verbs[A, R, P, T]) into(k Kind) Kind {
	k.Listed, k.Parts = cmp.Or(k.Listed, k.Collection), max(k.Parts, 1)
	k.Create, k.Ensure = one(v.args, v.create, v.view), one(v.args, v.ensure, v.view)
	k.Get, k.Wait = one(v.ref, v.get, v.view), one(v.ref, v.wait, v.view)
	k.CreateOutput = one(v.args, awaited(v.createOutput), v.view)
	k.GetOutput, k.WaitOutput = one(v.ref, awaited(v.getOutput), v.view), one(v.ref, awaited(v.waitOutput), v.view)
	k.List, k.Watch = many(v.parent, v.list, v.view), many(v.ref, v.watch, v.view)
	k.Delete = func(ctx context.Context, c *capq.Client, r Request, opts ...capq.DeleteOption) error {
		return v.remove(ctx, c, v.ref(r), opts...)
	}
	k.DeleteOutput = func(ctx context.Context, c *capq.Client, r Request, opts ...capq.DeleteOption) error {
		_, err := v.deleteOutput(ctx, c, v.ref(r), opts...).Await(context.WithoutCancel(ctx))
		return err
	}
	if v.own != nil {
		k.Own = func(ctx context.Context, c *capq.Client, r Request) error { return v.own(ctx, c, v.ref(r)) }
	}
	k.Machines = func(ctx context.Context, c *capq.Client, r Request) ([]capq.Machine, error) {
		return v.machines(ctx, c, v.ref(r))
	}
	k.Sweep = func(ctx context.Context, c *capq.Client, r Request, opts capq.SweepOptions) (views []View, err error) {
		swept, err := v.sweep(ctx, c, v.parent(r), opts)
		for _, t := range swept {
			views = append(views, v.view(t))
		}
		return views, err
	}
	k.Candidate = func(c *capq.Client, r Request) capq.Candidate { return v.candidate(c, v.args(r)) }
	k.ParseRef = func(s string) (string, error) {
		ref, err := v.parseRef(s)
		return ref.String(), err
	}
	k.Resource = func(r Request) string {
		r.Project = "p"
		return v.ref(r).String()
	}
	return k
}

func one[In, T any](in func(Request) In, verb func(context.Context, *capq.Client, In) (*T, error), view func(*T) View) func(context.Context, *capq.Client, Request) (View, error) {
	return func(ctx context.Context, c *capq.Client, r Request) (View, error) {
		t, err := verb(ctx, c, in(r))
		if err != nil {
			return View{}, err
		}
		return view(t), nil
	}
}

func awaited[In output.Input[In], T any](verb func(context.Context, *capq.Client, output.Input[In]) *output.Output[*T]) func(context.Context, *capq.Client, In) (*T, error) {
	return func(ctx context.Context, c *capq.Client, in In) (*T, error) {
		return verb(ctx, c, in).Await(context.WithoutCancel(ctx))
	}
}

func many[In, T any](in func(Request) In, verb func(context.Context, *capq.Client, In) iter.Seq2[*T, error], view func(*T) View) func(context.Context, *capq.Client, Request) iter.Seq2[View, error] {
	return func(ctx context.Context, c *capq.Client, r Request) iter.Seq2[View, error] {
		return func(yield func(View, error) bool) {
			for t, err := range verb(ctx, c, in(r)) {
				var v View
				if err == nil {
					v = view(t)
				}
				if !yield(v, err) {
					return
				}
			}
		}
	}
}
