package anykind

import (
	"fmt"
	"time"

	"github.com/capq-go/capq/vm"
	"github.com/capq-go/capq/vmgroup"
)

func (r Request) spec(machineType string) vm.Spec {
	return vm.Spec{MachineType: machineType, Image: "debian-12", RunDuration: r.RunFor, StartupScript: r.Script}
}

func vms() Kind {
	return verbs[vm.CreateArgs, vm.Ref, vm.Parent, vm.VM]{
		args: func(r Request) vm.CreateArgs {
			machineType := "a3-highgpu-1g"
			if r.size() > 1 { // one VM can only be bigger
				machineType = fmt.Sprintf("a3-highgpu-%dg", r.size())
			}
			return vm.CreateArgs{Project: r.Project, Zone: r.zone(), Name: r.Name, Spec: r.spec(machineType), RequestID: r.RequestID}
		},
		ref:    func(r Request) vm.Ref { return vm.Ref{Project: r.Project, Zone: r.zone(), Name: r.Name} },
		parent: func(r Request) vm.Parent { return vm.Parent{Project: r.Project, Zone: r.zone()} },
		view:   func(v *vm.VM) View { return View{v.Ref.String(), v.Name, v.RequestID, v.Status} },
		create: vm.Create, ensure: vm.Ensure, get: vm.Get, wait: vm.Wait, list: vm.List, watch: vm.Watch, remove: vm.Delete,
		createOutput: vm.CreateOutput, getOutput: vm.GetOutput, waitOutput: vm.WaitOutput, deleteOutput: vm.DeleteOutput,
		machines: vm.Machines, sweep: vm.Sweep, candidate: vm.Candidate, parseRef: vm.ParseRef,
	}.into(Kind{Name: "vm", Count: func(Request) int { return 1 }, Traits: Traits{
		Queued: "PENDING", Ready: "RUNNING", Journey: "PENDING PROVISIONING STAGING RUNNING STOPPING", Collection: "instances", QueueLimit: 2 * time.Hour,
		BlindWithdrawal: true, FailureVanishes: true, HasScript: true,
	}})
}

func vmGroups() Kind {
	return groupVerbs(func(r Request, a *vmgroup.CreateArgs) { a.Count, a.Spec = r.size(), r.spec("a3-highgpu-8g") }).
		into(Kind{Name: "vmgroup", Count: Request.size, Traits: Traits{
			Queued: "ACCEPTED", Ready: "SUCCEEDED", Journey: "ACCEPTED SUCCEEDED STOPPING ENDED", Collection: "resizeRequests", Listed: "instanceGroupManagers",
			WithdrawsByCall: true, SaysWhyItWaits: true, HasScript: true, Parts: 3,
		}})
}

func tpuSlices() Kind {
	hosts := func(r Request) int { return max(r.size(), 2) }
	return groupVerbs(func(r Request, a *vmgroup.CreateArgs) {
		a.Topology, a.Spec = fmt.Sprint("2x2x", hosts(r)), r.spec("tpu7x-standard-4t")
	}).into(Kind{Name: "slice", Count: hosts, Traits: Traits{
		Queued: "ACTIVATING", Ready: "ACTIVE", Journey: "ACTIVATING ACTIVE FAILED", Collection: "instanceGroupManagers",
		WithdrawsByCall: true, BlindWithdrawal: true, SaysWhyItWaits: true, HasScript: true, Parts: 3,
	}})
}

func groupVerbs(fill func(Request, *vmgroup.CreateArgs)) verbs[vmgroup.CreateArgs, vmgroup.Ref, vmgroup.Parent, vmgroup.Group] {
	return verbs[vmgroup.CreateArgs, vmgroup.Ref, vmgroup.Parent, vmgroup.Group]{
		args: func(r Request) vmgroup.CreateArgs {
			a := vmgroup.CreateArgs{Project: r.Project, Zone: r.zone(), Name: r.Name, RequestID: r.RequestID}
			fill(r, &a)
			return a
		},
		ref:    func(r Request) vmgroup.Ref { return vmgroup.Ref{Project: r.Project, Zone: r.zone(), Name: r.Name} },
		parent: func(r Request) vmgroup.Parent { return vmgroup.Parent{Project: r.Project, Zone: r.zone()} },
		view:   func(v *vmgroup.Group) View { return View{v.Ref.String(), v.Name, v.RequestID, v.Status} },
		create: vmgroup.Create, ensure: vmgroup.Ensure, get: vmgroup.Get, wait: vmgroup.Wait, list: vmgroup.List, watch: vmgroup.Watch, remove: vmgroup.Delete,
		createOutput: vmgroup.CreateOutput, getOutput: vmgroup.GetOutput, waitOutput: vmgroup.WaitOutput, deleteOutput: vmgroup.DeleteOutput,
		machines: vmgroup.Machines, sweep: vmgroup.Sweep, candidate: vmgroup.Candidate, parseRef: vmgroup.ParseRef,
	}
}
