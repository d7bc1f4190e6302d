package resizerequest

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// maxDeleteInstances is Google's limit for one call.
const maxDeleteInstances = 1000

// A regional group that lists none of a request's VMs is asked again after this long.
const secondLookAfter = 15 * time.Second

// inspect asks the group, which knows where its VMs are and which it is deleting.
// As its list may lag, a VM that it lacks is gone only if a get says so.
func inspect(ctx context.Context, c *core.Client, r names.Ref, members []string, addresses bool) ([]capq.Machine, error) {
	g, err := connect(c)
	if err != nil {
		return nil, err
	}
	listed, zone, err := g.inGroup(ctx, c, r, members)
	if err == nil && zone == "" {
		// With no zone there is nowhere to send a get.
		if gax.Sleep(ctx, secondLookAfter) != nil {
			return nil, lro.Interrupted(ctx, nil)
		}
		listed, zone, err = g.inGroup(ctx, c, r, members)
	}
	if err != nil || zone == "" {
		return nil, err
	}
	unsettled := slices.DeleteFunc(slices.Clone(members), func(name string) bool { return listed[name] != nil && !addresses })
	found, err := g.finder(r.Project, zone).Find(ctx, c, unsettled)
	if err != nil {
		return nil, err
	}
	vms := map[string]*computepb.Instance{}
	for _, vm := range found {
		vms[vm.GetName()] = vm
	}
	var machines []capq.Machine
	for worker, name := range members {
		if listed[name] != nil || vms[name] != nil {
			machines = append(machines, machine(capq.Machine{Name: name, Zone: zone, Worker: worker}, listed[name], vms[name]))
		}
	}
	return machines, nil
}

// machine completes m from the group's entry and the VM, either of which may be nil.
func machine(m capq.Machine, entry *computepb.ManagedInstance, vm *computepb.Instance) capq.Machine {
	m.State = cmp.Or(entry.GetInstanceStatus(), vm.GetStatus())
	if action := entry.GetCurrentAction(); action == "DELETING" || action == "ABANDONING" || m.State == "" {
		m.State = action
	}
	m.TerminationTime = lifecycle.Time(cmp.Or(entry.GetScheduling().GetTerminationTimestamp(), vm.GetResourceStatus().GetScheduling().GetTerminationTimestamp()))
	for _, nic := range vm.GetNetworkInterfaces() {
		m.InternalIP = cmp.Or(m.InternalIP, nic.GetNetworkIP())
		for _, access := range nic.GetAccessConfigs() {
			m.ExternalIP = cmp.Or(m.ExternalIP, access.GetNatIP())
		}
	}
	return m
}

// inGroup returns the group's entries for members, which are sorted, and their one zone if it is known.
func (g *clients) inGroup(ctx context.Context, c *core.Client, r names.Ref, members []string) (listed map[string]*computepb.ManagedInstance, zone string, err error) {
	listed, zone = map[string]*computepb.ManagedInstance{}, r.Zone
	err = lifecycle.Pages(ctx, c, func(ctx context.Context, token string) (lro.Page[*computepb.ManagedInstance], error) {
		items, next, err := g.managed(ctx, r).InternalFetch(0, token)
		return lro.Page[*computepb.ManagedInstance]{Items: items, Next: next}, err
	}, func(entry *computepb.ManagedInstance) bool {
		name := cmp.Or(entry.GetName(), names.Last(entry.GetInstance()))
		if _, ours := slices.BinarySearch(members, name); ours {
			if listed[name] = entry; zone == "" && entry.GetInstance() != "" {
				zone = names.Last(path.Dir(path.Dir(entry.GetInstance())))
			}
		}
		return true
	})
	return listed, zone, err
}

func (g *clients) managed(ctx context.Context, r names.Ref) *compute.ManagedInstanceIterator {
	if r.Region == "" {
		return g.zonalGroups.ListManagedInstances(ctx, &computepb.ListManagedInstancesInstanceGroupManagersRequest{
			Project: r.Project, Zone: r.Zone, InstanceGroupManager: r.Group})
	}
	return g.regionalGroups.ListManagedInstances(ctx, &computepb.ListManagedInstancesRegionInstanceGroupManagersRequest{
		Project: r.Project, Region: r.Region, InstanceGroupManager: r.Group})
}

func (g *clients) finder(project, zone string) lifecycle.Finder[computepb.Instance] {
	return lifecycle.Finder[computepb.Instance]{
		Name: (*computepb.Instance).GetName,
		Get: func(ctx context.Context, name string) (*computepb.Instance, error) {
			return g.instances.Get(masked(ctx, gce.InstanceFields), &computepb.GetInstanceRequest{Project: project, Zone: zone, Instance: name})
		},
		Page: func(ctx context.Context, token string) (lro.Page[*computepb.Instance], error) {
			it := g.instances.List(masked(ctx, gce.InstanceListFields), &computepb.ListInstancesRequest{Project: project, Zone: zone})
			items, next, err := it.InternalFetch(0, token)
			return lro.Page[*computepb.Instance]{Items: items, Next: next}, err
		},
	}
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
