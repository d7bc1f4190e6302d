package gcev1

import (
	"context"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// This file has every use of InternalFetch, which Google does not promise to
// keep. The public methods of its iterators follow page tokens by themselves,
// past empty pages and round a cycle, so they cannot send exactly one request.

// page makes a page of what an iterator fetched, given its Response.
func page[T any](items []T, next string, response any) lro.Page[T] {
	p := lro.Page[T]{Items: items, Next: next}
	if r, ok := response.(interface{ GetUnreachables() []string }); ok {
		p.Unreachable = r.GetUnreachables()
	}
	if r, ok := response.(interface{ GetWarning() *computepb.Warning }); ok {
		p.Unreachable = gce.Unreachable(p.Unreachable, r.GetWarning().GetCode(), r.GetWarning().GetMessage())
	}
	return p
}

// ResizeRequestPage reads a page of the resize requests of the group at.
func ResizeRequestPage(ctx context.Context, c *core.Client, at names.Ref, token, mask string) (lro.Page[*computepb.InstanceGroupManagerResizeRequest], error) {
	type result = lro.Page[*computepb.InstanceGroupManagerResizeRequest]
	fetch := func(it *compute.InstanceGroupManagerResizeRequestIterator) (result, error) {
		items, next, err := it.InternalFetch(0, token)
		return page(items, next, it.Response), err
	}
	if at.Region != "" {
		return Read(Masked(ctx, mask), c, RegionResizes, at, func(ctx context.Context, g *compute.RegionInstanceGroupManagerResizeRequestsClient) (result, error) {
			return fetch(g.List(ctx, &computepb.ListRegionInstanceGroupManagerResizeRequestsRequest{Project: at.Project, Region: at.Region, InstanceGroupManager: at.Group}, NoRetry))
		})
	}
	return Read(Masked(ctx, mask), c, Resizes, at, func(ctx context.Context, g *compute.InstanceGroupManagerResizeRequestsClient) (result, error) {
		return fetch(g.List(ctx, &computepb.ListInstanceGroupManagerResizeRequestsRequest{Project: at.Project, Zone: at.Zone, InstanceGroupManager: at.Group}, NoRetry))
	})
}

// GroupPage reads a page of the groups of a zone or a region.
func GroupPage(ctx context.Context, c *core.Client, at names.Ref, token, mask string) (lro.Page[*computepb.InstanceGroupManager], error) {
	type result = lro.Page[*computepb.InstanceGroupManager]
	fetch := func(it *compute.InstanceGroupManagerIterator) (result, error) {
		items, next, err := it.InternalFetch(0, token)
		return page(items, next, it.Response), err
	}
	if at.Region != "" {
		return Read(Masked(ctx, mask), c, RegionGroups, at, func(ctx context.Context, g *compute.RegionInstanceGroupManagersClient) (result, error) {
			return fetch(g.List(ctx, &computepb.ListRegionInstanceGroupManagersRequest{Project: at.Project, Region: at.Region}, NoRetry))
		})
	}
	return Read(Masked(ctx, mask), c, Groups, at, func(ctx context.Context, g *compute.InstanceGroupManagersClient) (result, error) {
		return fetch(g.List(ctx, &computepb.ListInstanceGroupManagersRequest{Project: at.Project, Zone: at.Zone}, NoRetry))
	})
}

// EntryPage reads a page of the entries that the group at has for its VMs.
func EntryPage(ctx context.Context, c *core.Client, at names.Ref, token string) (lro.Page[*computepb.ManagedInstance], error) {
	type result = lro.Page[*computepb.ManagedInstance]
	fetch := func(it *compute.ManagedInstanceIterator) (result, error) {
		items, next, err := it.InternalFetch(0, token)
		return page(items, next, it.Response), err
	}
	if at.Region != "" {
		return Read(ctx, c, RegionGroups, at, func(ctx context.Context, g *compute.RegionInstanceGroupManagersClient) (result, error) {
			return fetch(g.ListManagedInstances(ctx, &computepb.ListManagedInstancesRegionInstanceGroupManagersRequest{Project: at.Project, Region: at.Region, InstanceGroupManager: at.Group}, NoRetry))
		})
	}
	return Read(ctx, c, Groups, at, func(ctx context.Context, g *compute.InstanceGroupManagersClient) (result, error) {
		return fetch(g.ListManagedInstances(ctx, &computepb.ListManagedInstancesInstanceGroupManagersRequest{Project: at.Project, Zone: at.Zone, InstanceGroupManager: at.Group}, NoRetry))
	})
}

// InstancePage reads a page of the VMs of a zone.
func InstancePage(ctx context.Context, c *core.Client, at names.Ref, token, mask string) (lro.Page[*computepb.Instance], error) {
	return Read(Masked(ctx, mask), c, Instances, at, func(ctx context.Context, g *compute.InstancesClient) (lro.Page[*computepb.Instance], error) {
		it := g.List(ctx, &computepb.ListInstancesRequest{Project: at.Project, Zone: at.Zone}, NoRetry)
		items, next, err := it.InternalFetch(0, token)
		return page(items, next, it.Response), err
	})
}

// OperationPage reads a page of those operations of a zone that pass a filter.
func OperationPage(ctx context.Context, c *core.Client, at names.Ref, token, filter string) (lro.Page[*computepb.Operation], error) {
	return Read(ctx, c, ZoneOperations, at, func(ctx context.Context, g *compute.ZoneOperationsClient) (lro.Page[*computepb.Operation], error) {
		it := g.List(ctx, &computepb.ListZoneOperationsRequest{Project: at.Project, Zone: at.Zone, Filter: &filter}, NoRetry)
		items, next, err := it.InternalFetch(0, token)
		return page(items, next, it.Response), err
	})
}

var machineTypes = &API[*compute.MachineTypesClient]{New: compute.NewMachineTypesRESTClient}

// MachineTypePage reads a page of the machine types that pass a filter, zone by zone.
func MachineTypePage(ctx context.Context, c *core.Client, project, token, filter string) (lro.Page[compute.MachineTypesScopedListPair], error) {
	return Read(ctx, c, machineTypes, names.Ref{Project: project}, func(ctx context.Context, g *compute.MachineTypesClient) (lro.Page[compute.MachineTypesScopedListPair], error) {
		it := g.AggregatedList(ctx, &computepb.AggregatedListMachineTypesRequest{Project: project, Filter: &filter}, NoRetry)
		items, next, err := it.InternalFetch(0, token)
		return page(items, next, it.Response), err
	})
}
