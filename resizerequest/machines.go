package resizerequest

import (
	"cmp"
	"context"
	"path"
	"slices"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// maxDeleteInstances is Google's limit for one call.
const maxDeleteInstances = 1000

// inspect asks the group, which knows the zone of each VM and which are still its own.
func inspect(ctx context.Context, c *core.Client, r names.Ref, members []string, addresses bool) ([]capq.Machine, error) {
	g, err := connect(c)
	if err != nil {
		return nil, err
	}
	var machines []capq.Machine
	err = lifecycle.Pages(ctx, c, func(ctx context.Context, token string) (lro.Page[*computepb.ManagedInstance], error) {
		items, next, err := g.managed(ctx, r).InternalFetch(0, token)
		return lro.Page[*computepb.ManagedInstance]{Items: items, Next: next}, err
	}, func(vm *computepb.ManagedInstance) bool {
		name := cmp.Or(vm.GetName(), names.Last(vm.GetInstance()))
		if worker, ours := slices.BinarySearch(members, name); ours {
			m := capq.Machine{Name: name, Zone: r.Zone, Worker: worker, State: vm.GetInstanceStatus(),
				TerminationTime: lifecycle.Time(vm.GetScheduling().GetTerminationTimestamp())}
			if link := vm.GetInstance(); link != "" {
				m.Zone = names.Last(path.Dir(path.Dir(link)))
			}
			if action := vm.GetCurrentAction(); action == "DELETING" || action == "ABANDONING" || m.State == "" {
				m.State = action
			}
			machines = append(machines, m)
		}
		return true
	})
	slices.SortFunc(machines, func(a, b capq.Machine) int { return a.Worker - b.Worker })
	if err == nil && addresses && len(machines) > 0 {
		err = g.addAddresses(ctx, c, r.Project, machines)
	}
	if err != nil {
		return nil, err
	}
	return machines, nil
}

func (g *clients) managed(ctx context.Context, r names.Ref) *compute.ManagedInstanceIterator {
	if r.Region == "" {
		return g.zonalGroups.ListManagedInstances(ctx, &computepb.ListManagedInstancesInstanceGroupManagersRequest{
			Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group})
	}
	return g.regionalGroups.ListManagedInstances(ctx, &computepb.ListManagedInstancesRegionInstanceGroupManagersRequest{
		Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group})
}

// addAddresses reads the VMs themselves. Those of one request are all in one zone.
func (g *clients) addAddresses(ctx context.Context, c *core.Client, project string, machines []capq.Machine) error {
	zone := machines[0].Zone
	if zone == "" {
		return nil // a regional group has not placed them yet
	}
	vms, err := lifecycle.Finder[computepb.Instance]{
		Name: (*computepb.Instance).GetName,
		Get: func(ctx context.Context, name string) (*computepb.Instance, error) {
			return g.instances.Get(masked(ctx, gce.InstanceFields), &computepb.GetInstanceRequest{Project: project, Zone: zone, Instance: name})
		},
		Page: func(ctx context.Context, token string) (lro.Page[*computepb.Instance], error) {
			it := g.instances.List(masked(ctx, gce.InstanceListFields), &computepb.ListInstancesRequest{Project: project, Zone: zone})
			items, next, err := it.InternalFetch(0, token)
			return lro.Page[*computepb.Instance]{Items: items, Next: next}, err
		},
	}.Find(ctx, c, lifecycle.Names(machines))
	for i, vm := range vms {
		m := &machines[i]
		if m.TerminationTime.IsZero() {
			m.TerminationTime = lifecycle.Time(vm.GetResourceStatus().GetScheduling().GetTerminationTimestamp())
		}
		for _, nic := range vm.GetNetworkInterfaces() {
			m.InternalIP = cmp.Or(m.InternalIP, nic.GetNetworkIP())
			for _, access := range nic.GetAccessConfigs() {
				m.ExternalIP = cmp.Or(m.ExternalIP, access.GetNatIP())
			}
		}
	}
	return err
}

// destroy deletes VMs through their group, which would otherwise make them again.
func destroy(machines []capq.Machine) (changes []lifecycle.Change) {
	for batch := range slices.Chunk(machines, maxDeleteInstances) {
		var links []string
		for _, m := range batch {
			links = append(links, "zones/"+m.Zone+"/instances/"+m.Name)
		}
		changes = append(changes, change(func(ctx context.Context, g *clients, r names.Ref, id *string) (*compute.Operation, error) {
			// Skipping keeps one VM that is already going from failing the rest.
			skip := new(true)
			if r.Region == "" {
				return g.zonalGroups.DeleteInstances(ctx, &computepb.DeleteInstancesInstanceGroupManagerRequest{
					Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group, RequestId: id,
					InstanceGroupManagersDeleteInstancesRequestResource: &computepb.InstanceGroupManagersDeleteInstancesRequest{
						Instances: links, SkipInstancesOnValidationError: skip}})
			}
			return g.regionalGroups.DeleteInstances(ctx, &computepb.DeleteInstancesRegionInstanceGroupManagerRequest{
				Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group, RequestId: id,
				RegionInstanceGroupManagersDeleteInstancesRequestResource: &computepb.RegionInstanceGroupManagersDeleteInstancesRequest{
					Instances: links, SkipInstancesOnValidationError: skip}})
		}))
	}
	return changes
}
