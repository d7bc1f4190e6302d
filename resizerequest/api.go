package resizerequest

import (
	"context"
	"errors"
	"net/http"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2/callctx"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// Google has a client for each resource, and another for its regional twin.
type clients struct {
	zonal          *compute.InstanceGroupManagerResizeRequestsClient
	regional       *compute.RegionInstanceGroupManagerResizeRequestsClient
	zonalOps       *compute.ZoneOperationsClient
	regionalOps    *compute.RegionOperationsClient
	zonalGroups    *compute.InstanceGroupManagersClient
	regionalGroups *compute.RegionInstanceGroupManagersClient
	instances      *compute.InstancesClient
}

var clientSlot core.Slot[*clients]

func connect(c *core.Client) (*clients, error) {
	return clientSlot.Get(c, func(c *core.Client) (*clients, error) {
		ctx, opts := context.Background(), c.Settings().Options(c.Settings().ComputeRoot)
		var g clients
		var errs [7]error
		g.zonal, errs[0] = compute.NewInstanceGroupManagerResizeRequestsRESTClient(ctx, opts...)
		g.regional, errs[1] = compute.NewRegionInstanceGroupManagerResizeRequestsRESTClient(ctx, opts...)
		g.zonalOps, errs[2] = compute.NewZoneOperationsRESTClient(ctx, opts...)
		g.regionalOps, errs[3] = compute.NewRegionOperationsRESTClient(ctx, opts...)
		g.zonalGroups, errs[4] = compute.NewInstanceGroupManagersRESTClient(ctx, opts...)
		g.regionalGroups, errs[5] = compute.NewRegionInstanceGroupManagersRESTClient(ctx, opts...)
		g.instances, errs[6] = compute.NewInstancesRESTClient(ctx, opts...)
		if err := errors.Join(errs[:]...); err != nil {
			return nil, err
		}
		// Switch off Google's retries, so that there is one layer.
		g.zonal.CallOptions.Get, g.zonal.CallOptions.List = nil, nil
		g.regional.CallOptions.Get, g.regional.CallOptions.List = nil, nil
		g.instances.CallOptions.Get, g.instances.CallOptions.List = nil, nil
		return &g, nil
	})
}

func masked(ctx context.Context, mask string) context.Context {
	if mask == "" {
		return ctx
	}
	// Canonical, so that a caller's own transport finds it with Header.Get.
	return callctx.SetHeaders(ctx, http.CanonicalHeaderKey(callctx.XGoogFieldMaskHeader), mask)
}

func read(ctx context.Context, c *core.Client, r names.Ref) (*ResizeRequest, error) {
	g, err := connect(c)
	if err != nil {
		return nil, err
	}
	var raw *computepb.InstanceGroupManagerResizeRequest
	if r.Region == "" {
		raw, err = g.zonal.Get(ctx, &computepb.GetInstanceGroupManagerResizeRequestRequest{
			Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group, ResizeRequest: r.Name})
	} else {
		raw, err = g.regional.Get(ctx, &computepb.GetRegionInstanceGroupManagerResizeRequestRequest{
			Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group, ResizeRequest: r.Name})
	}
	if err != nil {
		return nil, err
	}
	return convert(r, raw), nil
}

// page calls InternalFetch, as Google's iterators have no other way to send exactly one request.
func page(ctx context.Context, c *core.Client, r names.Ref, token string, depth lro.Depth) (p lro.Page[*ResizeRequest], err error) {
	g, err := connect(c)
	if err != nil {
		return p, err
	}
	ctx = masked(ctx, gce.Mask(depth))
	var it *compute.InstanceGroupManagerResizeRequestIterator
	if r.Region == "" {
		it = g.zonal.List(ctx, &computepb.ListInstanceGroupManagerResizeRequestsRequest{
			Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group})
	} else {
		it = g.regional.List(ctx, &computepb.ListRegionInstanceGroupManagerResizeRequestsRequest{
			Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group})
	}
	items, next, err := it.InternalFetch(0, token)
	if err != nil {
		return p, err
	}
	p.Next = next
	switch list := it.Response.(type) {
	case *computepb.InstanceGroupManagerResizeRequestsListResponse:
		p.Unreachable = gce.Unreachable(nil, list.GetWarning().GetCode(), list.GetWarning().GetMessage())
	case *computepb.RegionInstanceGroupManagerResizeRequestsListResponse:
		p.Unreachable = gce.Unreachable(list.GetUnreachables(), list.GetWarning().GetCode(), list.GetWarning().GetMessage())
	}
	p.Items, err = lifecycle.ConvertAll(r, items, convert)
	return p, err
}

func insert(body *computepb.InstanceGroupManagerResizeRequest) lifecycle.Change {
	return change(func(ctx context.Context, g *clients, r names.Ref, id *string) (*compute.Operation, error) {
		if r.Region == "" {
			return g.zonal.Insert(ctx, &computepb.InsertInstanceGroupManagerResizeRequestRequest{
				Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group, InstanceGroupManagerResizeRequestResource: body, RequestId: id})
		}
		return g.regional.Insert(ctx, &computepb.InsertRegionInstanceGroupManagerResizeRequestRequest{
			Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group, InstanceGroupManagerResizeRequestResource: body, RequestId: id})
	})
}

var revoke = change(func(ctx context.Context, g *clients, r names.Ref, id *string) (*compute.Operation, error) {
	if r.Region == "" {
		return g.zonal.Cancel(ctx, &computepb.CancelInstanceGroupManagerResizeRequestRequest{
			Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group, ResizeRequest: r.Name, RequestId: id})
	}
	return g.regional.Cancel(ctx, &computepb.CancelRegionInstanceGroupManagerResizeRequestRequest{
		Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group, ResizeRequest: r.Name, RequestId: id})
})

var remove = change(func(ctx context.Context, g *clients, r names.Ref, id *string) (*compute.Operation, error) {
	if r.Region == "" {
		return g.zonal.Delete(ctx, &computepb.DeleteInstanceGroupManagerResizeRequestRequest{
			Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group, ResizeRequest: r.Name, RequestId: id})
	}
	return g.regional.Delete(ctx, &computepb.DeleteRegionInstanceGroupManagerResizeRequestRequest{
		Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group, ResizeRequest: r.Name, RequestId: id})
})

// change adapts a call that returns an operation.
func change(send func(ctx context.Context, g *clients, r names.Ref, requestID *string) (*compute.Operation, error)) lifecycle.Change {
	return func(ctx context.Context, c *core.Client, r names.Ref, requestID string) (*lro.Operation, error) {
		g, err := connect(c)
		if err != nil {
			return nil, err
		}
		op, err := send(ctx, g, r, &requestID)
		if err != nil {
			return nil, err
		}
		first, err := progress(op.Proto(), nil)
		return &lro.Operation{Progress: first, LongPoll: true, Poll: func(ctx context.Context) (lro.Progress, error) {
			if r.Region == "" {
				return progress(g.zonalOps.Wait(ctx, &computepb.WaitZoneOperationRequest{Project: r.Project, Zone: r.Zone, Operation: op.Name()}))
			}
			return progress(g.regionalOps.Wait(ctx, &computepb.WaitRegionOperationRequest{Project: r.Project, Region: r.Region, Operation: op.Name()}))
		}}, err
	}
}

func progress(op *computepb.Operation, err error) (lro.Progress, error) {
	if err != nil {
		return lro.Progress{}, err
	}
	return gce.Progress(op.GetName(), op.GetStatus() == computepb.Operation_DONE,
		int(op.GetHttpErrorStatusCode()), op.GetHttpErrorMessage(), details(op.GetError()))
}
