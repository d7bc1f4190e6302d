package queuedresource

import (
	"cmp"
	"context"

	compute "google.golang.org/api/compute/v0.alpha"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/gcealpha"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

func inspect(ctx context.Context, c *core.Client, r names.Ref, members []string, _ bool) (machines []capq.Machine, err error) {
	s, err := gcealpha.Service(c)
	if err != nil {
		return nil, err
	}
	vms, err := lifecycle.Finder[compute.Instance]{
		Name: func(vm *compute.Instance) string { return vm.Name },
		Get: func(ctx context.Context, name string) (*compute.Instance, error) {
			return s.Instances.Get(r.Project, r.Zone, name).Fields(gce.InstanceFields).Context(ctx).Do()
		},
		Page: func(ctx context.Context, token string) (p lro.Page[*compute.Instance], err error) {
			list, err := s.Instances.List(r.Project, r.Zone).PageToken(token).Fields(gce.InstanceListFields).Context(ctx).Do()
			if list == nil {
				return p, cmp.Or(err, lro.ErrGarbled)
			}
			return lro.Page[*compute.Instance]{Items: list.Items, Next: list.NextPageToken}, nil
		},
	}.Find(ctx, c, members)
	for worker, vm := range vms {
		if vm != nil {
			machines = append(machines, machine(vm, r.Zone, worker))
		}
	}
	return machines, err
}

func machine(vm *compute.Instance, zone string, worker int) capq.Machine {
	m := capq.Machine{Name: vm.Name, Zone: zone, Worker: worker, State: vm.Status}
	if vm.ResourceStatus != nil && vm.ResourceStatus.Scheduling != nil {
		m.TerminationTime = lifecycle.Time(vm.ResourceStatus.Scheduling.TerminationTimestamp)
	}
	for _, nic := range vm.NetworkInterfaces {
		m.InternalIP = cmp.Or(m.InternalIP, nic.NetworkIP)
		for _, access := range nic.AccessConfigs {
			m.ExternalIP = cmp.Or(m.ExternalIP, access.NatIP)
		}
	}
	return m
}

func destroy(machines []capq.Machine) (changes []lifecycle.Change) {
	for _, m := range machines {
		changes = append(changes, change(func(ctx context.Context, s *compute.Service, r names.Ref, id string) (*compute.Operation, error) {
			return s.Instances.Delete(r.Project, r.Zone, m.Name).RequestId(id).Context(ctx).Do()
		}))
	}
	return changes
}
