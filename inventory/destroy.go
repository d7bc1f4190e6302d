package inventory

import (
	"context"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/gcev1"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// This file has two kinds that can only be deleted, for the machines that no public kind can delete one by one.

var nodeKind = machineKind("tpunode", lifecycle.Nodes.Scheme, lifecycle.Nodes.Delete,
	func(ctx context.Context, c *core.Client, ref names.Ref) (*entry, error) {
		node, err := lifecycle.Nodes.Read(ctx, c, ref)
		if err != nil {
			return nil, err
		}
		return nodeEntry(node), nil
	})

// memberKind is a VM that a managed instance group made.
var memberKind = machineKind("vm", vmKind.Scheme, destroyMember, readVMEntry)

func readVMEntry(ctx context.Context, c *core.Client, ref names.Ref) (*entry, error) {
	vm, err := readVM(ctx, c, ref)
	if err != nil {
		return nil, err
	}
	return vm.entry(), nil
}

func machineKind(name string, scheme names.Scheme, destroy lifecycle.Change, read func(context.Context, *core.Client, names.Ref) (*entry, error)) *lifecycle.Kind[entry] {
	return lifecycle.Unregistered(&lifecycle.Kind[entry]{
		Driver: lifecycle.Driver{
			Traits: lifecycle.Traits{
				Package: name, Scheme: scheme,
				Machines: lifecycle.EndWithRequest, Addressing: lifecycle.ByNameOnly, Listing: lifecycle.ReadPerEntry, QueuedPace: gce.QueuedPace,
			},
			Destroy: destroy, RequestHints: lifecycle.NoHints,
		},
		Read: read, Describe: asFulfilled,
		Roster: func(*entry) lifecycle.Roster { return lifecycle.Roster{} },
		Clone:  func(e *entry) *entry { return e }, // nothing changes one
	})
}

// asFulfilled describes a machine that is not on its way down as a fulfilled request, which only DestroyMachines removes.
func asFulfilled(e *entry) lifecycle.Info {
	info := e.Info
	if !e.machines[0].Leaving() {
		info.Status = capq.Status{Phase: capq.PhaseReady, State: info.Status.State}
	}
	return info
}

// destroyMember deletes a VM through its group. One that has left the group still names it, and is deleted by itself.
func destroyMember(ctx context.Context, call lifecycle.Call) (*lro.Operation, error) {
	vm, err := readVM(ctx, call.Client, call.Ref)
	if err != nil {
		return &lro.Operation{}, err
	}
	if vm.group.Group == "" {
		return vmKind.Destroy(ctx, call)
	}
	inGroup := call
	inGroup.Ref, inGroup.Machines = vm.group, []lifecycle.Machine{vm.machine(0, "")}
	inGroup.Ref.Project = call.Ref.Project
	entries, err := gcev1.ListEntries(ctx, call.Client, inGroup.Ref)
	if fault.Gone(err) {
		return vmKind.Destroy(ctx, call)
	}
	if err != nil {
		return &lro.Operation{}, err
	}
	// The list may lag, so the group is asked in any case. It skips a VM that is not its own.
	op, err := resizeKind.Destroy(ctx, inGroup)
	if entries[vm.Name] != nil {
		return op, err
	}
	for err == nil && !op.Done {
		err = op.Follow(ctx)
	}
	if err != nil || op.Err() != nil {
		return op, err
	}
	return vmKind.Destroy(ctx, call)
}
