package anykind

import (
	compute "google.golang.org/api/compute/v0.alpha"
	tpuapi "google.golang.org/api/tpu/v2alpha1"

	qr "github.com/capq-go/capq/queuedresource"
	rr "github.com/capq-go/capq/resizerequest"
	"github.com/capq-go/capq/tpu"
)

// The kinds. Resize requests count twice, as zonal and regional ones take different clients.
var (
	Resize   = resize("resize", func(r Request) (string, string) { return r.zone(), "" })
	Regional = resize("regional", func(r Request) (string, string) { return "", r.region() })
	Queued   = queued()
	TPU      = tpus()
	VM       = vms()
	VMGroup  = vmGroups()

	All = []Kind{Resize, Regional, Queued, TPU, VM, VMGroup}

	// Slice is not among All, as no request of it has just one machine.
	Slice = tpuSlices()
)

func resize(name string, place func(Request) (zone, region string)) Kind {
	return verbs[rr.CreateArgs, rr.Ref, rr.Parent, rr.ResizeRequest]{
		args: func(r Request) rr.CreateArgs {
			a := rr.CreateArgs{Project: r.Project, InstanceGroupManager: r.group(), Name: r.Name, RequestedRunDuration: r.RunFor, RequestID: r.RequestID}
			if a.Zone, a.Region = place(r); r.Anonymous {
				a.ResizeBy = r.size()
			} else {
				a.Instances = r.instances()
			}
			return a
		},
		ref: func(r Request) rr.Ref {
			zone, region := place(r)
			return rr.Ref{Project: r.Project, Zone: zone, Region: region, InstanceGroupManager: r.group(), Name: r.Name}
		},
		parent: func(r Request) rr.Parent {
			zone, region := place(r)
			return rr.Parent{Project: r.Project, Zone: zone, Region: region, InstanceGroupManager: r.group()}
		},
		view:   func(v *rr.ResizeRequest) View { return View{v.Ref.String(), v.Name, v.RequestID, v.Status} },
		create: rr.Create, ensure: rr.Ensure, get: rr.Get, wait: rr.Wait, list: rr.List, watch: rr.Watch, remove: rr.Delete,
		createOutput: rr.CreateOutput, getOutput: rr.GetOutput, waitOutput: rr.WaitOutput, deleteOutput: rr.DeleteOutput,
		own: rr.Cancel, machines: rr.Machines, sweep: rr.Sweep, candidate: rr.Candidate, parseRef: rr.ParseRef,
	}.into(Kind{Name: name, Count: Request.size, Traits: Traits{
		Queued: "ACCEPTED", Ready: "SUCCEEDED", Journey: "ACCEPTED SUCCEEDED", Collection: "resizeRequests",
		MachinesOutlive: true, WithdrawsByCall: true, SaysWhyItWaits: true,
	}})
}

func queued() Kind {
	return verbs[qr.CreateArgs, qr.Ref, qr.Parent, qr.QueuedResource]{
		args: func(r Request) qr.CreateArgs {
			a := qr.CreateArgs{Project: r.Project, Zone: r.zone(), Name: r.Name, InstanceTemplate: "a3", MaxRunDuration: r.RunFor, RequestID: r.RequestID}
			if r.Anonymous {
				a.Count, a.NamePattern = r.size(), "vm-####"
			} else {
				a.Instances = r.instances()
			}
			if r.Script != "" {
				a.InstanceProperties = &compute.InstanceProperties{Metadata: &compute.Metadata{Items: []*compute.MetadataItems{{Key: "startup-script", Value: &r.Script}}}}
			}
			return a
		},
		ref:    func(r Request) qr.Ref { return qr.Ref{Project: r.Project, Zone: r.zone(), Name: r.Name} },
		parent: func(r Request) qr.Parent { return qr.Parent{Project: r.Project, Zone: r.zone()} },
		view:   func(v *qr.QueuedResource) View { return View{v.Ref.String(), v.Name, v.RequestID, v.Status} },
		create: qr.Create, ensure: qr.Ensure, get: qr.Get, wait: qr.Wait, list: qr.List, watch: qr.Watch, remove: qr.Delete,
		createOutput: qr.CreateOutput, getOutput: qr.GetOutput, waitOutput: qr.WaitOutput, deleteOutput: qr.DeleteOutput,
		own: qr.Cancel, machines: qr.Machines, sweep: qr.Sweep, candidate: qr.Candidate, parseRef: qr.ParseRef,
	}.into(Kind{Name: "queued", Count: Request.size, Traits: Traits{
		Queued: "ACCEPTED", Ready: "SUCCEEDED", Journey: "ACCEPTED PROVISIONING SUCCEEDED", Collection: "queuedResources",
		MachinesOutlive: true, WithdrawsByCall: true, HasScript: true,
	}})
}

func tpus() Kind {
	return verbs[tpu.CreateArgs, tpu.Ref, tpu.Parent, tpu.QueuedResource]{
		args: func(r Request) tpu.CreateArgs {
			a := tpu.CreateArgs{Project: r.Project, Zone: r.zone(), Name: r.Name, AcceleratorType: "v6e-8", NodeCount: r.size(), FlexStart: r.RunFor != 0, MaxRunDuration: r.RunFor, RequestID: r.RequestID}
			if r.Script != "" {
				a.Node = &tpuapi.Node{Metadata: map[string]string{"startup-script": r.Script}}
			}
			return a
		},
		ref:    func(r Request) tpu.Ref { return tpu.Ref{Project: r.Project, Zone: r.zone(), Name: r.Name} },
		parent: func(r Request) tpu.Parent { return tpu.Parent{Project: r.Project, Zone: r.zone()} },
		view:   func(v *tpu.QueuedResource) View { return View{v.Ref.String(), v.Name, v.RequestID, v.Status} },
		create: tpu.Create, ensure: tpu.Ensure, get: tpu.Get, wait: tpu.Wait, list: tpu.List, watch: tpu.Watch, remove: tpu.Delete,
		createOutput: tpu.CreateOutput, getOutput: tpu.GetOutput, waitOutput: tpu.WaitOutput, deleteOutput: tpu.DeleteOutput,
		own: tpu.Reset, machines: tpu.Machines, sweep: tpu.Sweep, candidate: tpu.Candidate, parseRef: tpu.ParseRef,
	}.into(Kind{Name: "tpu", Count: Request.size, Traits: Traits{
		Queued: "WAITING_FOR_RESOURCES", Ready: "ACTIVE", Journey: "WAITING_FOR_RESOURCES PROVISIONING ACTIVE SUSPENDING SUSPENDED", Collection: "queuedResources",
		TPU: true, HasScript: true,
	}})
}
