package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	compute "google.golang.org/api/compute/v0.alpha"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/resizerequest"
)

// These are Google's smallest bodies for flex-start, with a disk that goes with its VM.
const (
	templateBody = `{"name": %q, "properties": {"machineType": %q,
		"disks": [{"boot": true, "autoDelete": true, "initializeParams": {"sourceImage": %q}}],
		"networkInterfaces": [{"network": "global/networks/default"}],
		"reservationAffinity": {"consumeReservationType": "NO_RESERVATION"},
		"scheduling": {"provisioningModel": "FLEX_START", "maxRunDuration": {"seconds": "%.0f"},
			"instanceTerminationAction": "DELETE", "onHostMaintenance": "TERMINATE"}}}`
	groupBody = `{"name": %q, "targetSize": 0, "versions": [{"instanceTemplate": %q}],
		"instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"}}`
)

// provideTemplate makes a template, and returns its relative name.
func (l *life) provideTemplate(ctx context.Context) (string, error) {
	name := l.nameFor(l.label)
	template := l.inRegion("instanceTemplates", name)
	return template, l.provide(ctx, template, fmt.Sprintf(templateBody, name, l.machineType, image, runFor.Seconds()))
}

// The template, the group, the request and the VM all have one name.
func resizeLives(s *settings) []*life {
	name := s.nameFor("resizerequest")
	ref := resizerequest.Ref{InstanceGroupManager: name, Name: name}
	l := &life{settings: s, label: "resizerequest", api: computeV1, makes: "a template, a group and a resize request", machine: s.machineType, count: 1}
	l.resource = l.group() + "/resizeRequests/" + name
	l.create = func(ctx context.Context) error {
		template, err := l.provideTemplate(ctx)
		if err == nil {
			err = l.provide(ctx, l.group(), fmt.Sprintf(groupBody, name, template))
		}
		if err != nil {
			return err
		}
		fate := capq.DestroyMachines()
		l.willRemove(l.resource, func(ctx context.Context) error { return resizerequest.Delete(ctx, l.client, ref, fate) })
		args := resizerequest.CreateArgs{InstanceGroupManager: name, Name: name, Instances: []string{name}, RequestedRunDuration: runFor}
		_, err = resizerequest.Create(ctx, l.client, args)
		if !errors.Is(err, capq.ErrInvalid) {
			return err
		}
		// If the same request is taken without names, they were the fault. Its VM then goes with the group.
		l.namesRefused, l.machines, fate = err, nil, capq.KeepMachines()
		args.Instances, args.ResizeBy = nil, 1
		_, err = resizerequest.Create(ctx, l.client, args)
		return err
	}
	l.status = func(ctx context.Context) (capq.Status, error) {
		got, err := resizerequest.Get(ctx, l.client, ref)
		if err != nil {
			return capq.Status{}, err
		}
		return got.Status, nil
	}
	l.machines = func(ctx context.Context) ([]capq.Machine, error) { return resizerequest.Machines(ctx, l.client, ref) }
	return []*life{l}
}

func namedInstances(ctx context.Context, l *life) finding {
	if l.namesRefused != nil {
		return broken.because("it was accepted only without names: %v", l.namesRefused)
	}
	name := l.nameFor(l.label)
	request, err := get[struct{ Instances []named }](ctx, l, l.resource)
	switch {
	case err != nil:
		return couldNot(err)
	case !slices.Contains(request.Instances, named{name}):
		return broken.because("it was accepted, but came back without the name")
	case l.stage == created:
		return unchecked.because("the name was accepted and came back, but the check ended before any VM was made")
	case l.stage != up:
		return held.because("the name was accepted and came back; no VM was made to bear it")
	}
	state, err := l.stateOfVM(ctx, name)
	switch {
	case err != nil:
		return couldNot(err)
	case state == absent:
		return broken.because("it succeeded, but no VM has the name")
	}
	return held.because("the VM has the name that was asked for")
}

func reportedStockout(ctx context.Context, l *life) finding {
	request, err := get[struct {
		Status struct{ LastAttempt struct{ Error *failure } }
	}](ctx, l, l.resource)
	switch {
	case err != nil:
		return couldNot(err)
	case request.Status.LastAttempt.Error != nil:
		return held.because("status.lastAttempt has %v", request.Status.LastAttempt.Error)
	case l.stage != starved:
		return finding{}
	}
	entries, err := l.entries(ctx)
	if err != nil {
		return couldNot(err)
	}
	if len(entries) > 0 && isStarting(entries[0].InstanceStatus) {
		return unchecked.because("its VM was starting when time ran out")
	}
	return broken.because("it had no status.lastAttempt in %v of waiting", l.wait+lateness)
}

func visibleProvisioning(ctx context.Context, l *life) finding {
	if l.namesRefused != nil {
		return unchecked.because("it needs a VM with a name")
	}
	state, err := l.stateOfVM(ctx, l.nameFor(l.label))
	switch {
	case err != nil:
		return couldNot(err)
	case isStarting(state):
		return held.because("the VM was %s", state)
	case state == "RUNNING" && time.Since(l.lastAbsent) > 5*pollEvery:
		return unchecked.because("the VM started between two reads that were too far apart")
	case state == "RUNNING":
		return broken.because("the VM was RUNNING seconds after it was absent")
	case state == absent:
		l.lastAbsent = time.Now()
	}
	return finding{}
}

func entryLeaves(ctx context.Context, l *life) finding {
	entries, err := l.entries(ctx)
	if err != nil {
		return couldNot(err)
	}
	group, err := get[compute.InstanceGroupManager](ctx, l, l.group())
	switch {
	case err != nil:
		return couldNot(err)
	case len(entries) == 0 && group.TargetSize == 0:
		return held.because("the group is empty, with a size of 0")
	case len(entries) > 0 && (entries[0].InstanceStatus != "" || entries[0].CurrentAction == "DELETING"):
		return unchecked.because("the VM had not gone %v after its run", lateness)
	}
	return broken.because("the group's size is %d, and the number of its entries %d", group.TargetSize, len(entries))
}

func deleteWhileActive(ctx context.Context, l *life) finding {
	_, err := call[operation](ctx, l, http.MethodDelete, l.resource, nil)
	switch httpStatus(err) {
	case http.StatusPreconditionFailed:
		return held.because("the delete got a 412")
	case http.StatusBadRequest, http.StatusConflict:
		return broken.because("%v", err)
	}
	if err != nil {
		return couldNot(err)
	}
	return broken.because("the delete got an operation")
}
