package lifecycle

import (
	"context"
	"time"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// This file has what package inventory needs, which looks at every kind at once.

// KindOf returns a kind that the caller imports, given its public type.
func KindOf[T any](pkg string) *Kind[T] { return linked[pkg].erased.(*Kind[T]) }

// Unregistered completes a kind that no record or resource name is to lead to.
func Unregistered[T any](k *Kind[T]) *Kind[T] {
	k.erased = k
	return k
}

// ViewOf returns a request as one of any kind.
func (k *Kind[T]) ViewOf(v *T) View { return k.view(v) }

// Attribute is Identify for machines that were listed along with the requests. It
// sends nothing. Others are the other requests that have any of the roster's names.
func Attribute(roster Roster, machines []Machine, others []View) {
	open := roster.sift(machines, ToRead)
	if len(open) == 0 {
		return
	}
	rv := noRivals()
	for _, v := range others {
		if !v.Over() {
			rv.add(v, roster)
		}
	}
	first := oldest(open)
	for _, m := range open {
		m.Owner = rv.settle(*m, first, roster, ToRead, time.Now())
	}
}

// Node is a TPU node.
type Node struct {
	Ref names.Ref
	// Request is the name of its queued resource, or empty if it has none.
	Request string
	Labels  map[string]string
	// Workers is never empty.
	Workers []Machine
}

// NodeAPI is the calls on TPU nodes themselves, whether or not they have a request.
type NodeAPI struct {
	Scheme names.Scheme
	Read   func(context.Context, *core.Client, names.Ref) (Node, error)
	Page   func(ctx context.Context, c *core.Client, at names.Ref, token string) (lro.Page[Node], error)
	Delete Change
	// Zones reads a page of the zones in which a project can have TPUs.
	Zones func(ctx context.Context, c *core.Client, project, token string) (lro.Page[string], error)
}

// Nodes is set by package tpu, which alone links that API's client.
var Nodes NodeAPI
