package inventory

import (
	"context"
	"path"

	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/gcev1"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/names"
	"github.com/capq-go/capq/queuedresource"
	"github.com/capq-go/capq/resizerequest"
	"github.com/capq-go/capq/tpu"
	"github.com/capq-go/capq/vm"
	"github.com/capq-go/capq/vmgroup"
)

// This file makes an entry of each kind's own type.

var (
	resizeKind = lifecycle.KindOf[resizerequest.ResizeRequest]("resizerequest")
	queuedKind = lifecycle.KindOf[queuedresource.QueuedResource]("queuedresource")
	tpuKind    = lifecycle.KindOf[tpu.QueuedResource]("tpu")
	vmKind     = lifecycle.KindOf[vm.VM]("vm")
	groupKind  = lifecycle.KindOf[vmgroup.Group]("vmgroup")
)

func newEntry[T any](k *lifecycle.Kind[T], at names.Ref, v *T) *entry {
	view := k.ViewOf(v)
	return &entry{driver: &k.Driver, ref: at.Named(view.Name), View: view}
}

func resizeEntry(at names.Ref, v *resizerequest.ResizeRequest) *entry {
	return newEntry(resizeKind, at, v)
}

func queuedEntry(at names.Ref, v *queuedresource.QueuedResource) *entry {
	e := newEntry(queuedKind, at, v)
	bulk := v.BulkInsertInstanceResource
	if bulk != nil && bulk.InstanceProperties != nil {
		e.labels = bulk.InstanceProperties.Labels
	}
	return e
}

// tpuEntry takes the zone from the request's name, as a list may span them all.
func tpuEntry(at names.Ref, v *tpu.QueuedResource) *entry {
	at.Zone = names.Last(path.Dir(path.Dir(v.Raw.Name)))
	e := newEntry(tpuKind, at, v)
	if len(v.NodeSpecs) > 0 && v.NodeSpecs[0] != nil && v.NodeSpecs[0].Node != nil {
		e.labels = v.NodeSpecs[0].Node.Labels
	}
	return e
}

func groupEntry(at names.Ref, v *vmgroup.Group) *entry { return newEntry(groupKind, at, v) }

// readRequest reads a request of any kind but vm, without its machines.
func (p project) readRequest(ctx context.Context, d *lifecycle.Driver, ref names.Ref) (*entry, error) {
	switch d {
	case &resizeKind.Driver:
		return readAs(ctx, p, resizeKind, ref, resizeEntry)
	case &queuedKind.Driver:
		return readAs(ctx, p, queuedKind, ref, queuedEntry)
	case &tpuKind.Driver:
		return readAs(ctx, p, tpuKind, ref, tpuEntry)
	}
	e, err := readAs(ctx, p, groupKind, ref, groupEntry)
	if err != nil {
		return nil, err
	}
	template, err := gcev1.GetRegionTemplate(ctx, p.client, gcev1.Marks.Template(ref))
	if err != nil && !fault.Gone(err) {
		return nil, err
	}
	e.labels = template.GetProperties().GetLabels()
	return e, nil
}

func readAs[T any](ctx context.Context, p project, k *lifecycle.Kind[T], ref names.Ref, convert func(names.Ref, *T) *entry) (*entry, error) {
	v, err := k.Read(ctx, p.client, ref)
	if err != nil {
		return nil, err
	}
	return convert(ref, v), nil
}
