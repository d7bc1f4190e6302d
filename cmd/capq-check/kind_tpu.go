package main

import (
	"context"
	"net/http"
	"path"
	"time"

	tpuapi "google.golang.org/api/tpu/v2alpha1"
	"google.golang.org/grpc/codes"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/tpu"
)

func tpuLives(s *settings) []*life {
	return []*life{tpuLife(s, "tpu", "a TPU queued resource", 1), tpuLife(s, "multislice", "a second one of two nodes, to be deleted at once", 2)}
}

func tpuLife(s *settings, label, makes string, nodes int) *life {
	ref := tpu.Ref{Name: s.nameFor(label)}
	l := &life{settings: s, label: label, api: tpuAlpha, resource: "projects/" + s.project + "/locations/" + s.zone + "/queuedResources/" + ref.Name,
		makes: makes, machine: s.tpuType, count: nodes}
	l.create = func(ctx context.Context) error {
		l.willRemove(l.resource, func(ctx context.Context) error { return tpu.Delete(ctx, l.client, ref, capq.DestroyMachines()) })
		marked := map[string]string{marker: s.tag}
		_, err := tpu.Create(ctx, l.client, tpu.CreateArgs{
			Name: ref.Name, AcceleratorType: s.tpuType, NodeCount: nodes, Node: &tpuapi.Node{Labels: marked, Metadata: marked},
			FlexStart: true, MaxRunDuration: runFor, QueueingPolicy: tpu.QueueingPolicy{ValidUntilDuration: s.wait},
		})
		return err
	}
	l.status = func(ctx context.Context) (capq.Status, error) {
		got, err := tpu.Get(ctx, l.client, ref)
		if err != nil {
			return capq.Status{}, err
		}
		return got.Status, nil
	}
	l.machines = func(ctx context.Context) ([]capq.Machine, error) { return tpu.Machines(ctx, l.client, ref) }
	return l
}

// A tpuReply is what the probes read of a queued resource.
type tpuReply struct {
	State struct {
		State, StateInitiator string
		FailedData            struct{ Error *failure }
	}
	TPU struct {
		NodeSpec []struct{ Node tpuapi.Node }
	}
}

func fullTPUReply(ctx context.Context, l *life) finding {
	request, err := get[tpuReply](ctx, l, l.resource)
	specs := request.TPU.NodeSpec
	switch {
	case err != nil:
		return couldNot(err)
	case len(specs) == 0 || specs[0].Node.Labels[marker] == "" || specs[0].Node.Metadata[marker] == "":
		return broken.because("while %s it came back without its labels or its metadata", request.State.State)
	case l.stage != up:
		return finding{}
	}
	return held.because("while %s it came back with both", request.State.State)
}

func locationWildcard(ctx context.Context, l *life) finding {
	inZone, err := l.lists(ctx, path.Dir(l.resource))
	if err != nil || !inZone {
		return unchecked.because("even its own zone did not list the request (error: %v)", err)
	}
	anywhere, err := l.lists(ctx, "projects/"+l.project+"/locations/-/queuedResources")
	switch httpStatus(err) {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		return broken.because("%v", err)
	}
	switch {
	case err != nil:
		return couldNot(err)
	case !anywhere:
		return broken.because("that list lacks a request that its zone's list has")
	}
	return held.because("that list has the request")
}

func unfoldedMultislice(ctx context.Context, l *life) finding {
	l.ending = "was deleted at once"
	request, err := get[tpuReply](ctx, l, l.resource)
	switch {
	case err != nil:
		return couldNot(err)
	case len(request.TPU.NodeSpec) != l.count:
		return broken.because("for %d nodes, the number of specs was %d", l.count, len(request.TPU.NodeSpec))
	}
	return held.because("each node has a spec of its own")
}

func forcedDelete(ctx context.Context, l *life) finding {
	op, err := call[operation](ctx, l, http.MethodDelete, l.resource+"?force=true", nil)
	if httpStatus(err) == http.StatusBadRequest {
		return held.because("%v", err)
	}
	if err != nil {
		return couldNot(err)
	}
	op, err = l.finished(ctx, l.resource, op)
	if op.Error != nil && op.Error.Code == codes.FailedPrecondition {
		return held.because("its operation failed with %v", op.Error)
	}
	l.ending = "was deleted by force while it provisioned"
	switch {
	case op.Error != nil:
		return couldNot(op.Error)
	case err != nil:
		return unchecked.because("the delete was accepted, but was not seen to end: %v", err)
	}
	return broken.because("a forced delete just after it was seen PROVISIONING removed it")
}

func passedDeadline(ctx context.Context, l *life) finding {
	request, err := get[tpuReply](ctx, l, l.resource)
	cause := request.State.FailedData.Error
	switch {
	case err != nil:
		return couldNot(err)
	case cause != nil && cause.Code == codes.DeadlineExceeded:
		return held.because("%v", cause)
	case time.Since(l.began) < l.wait:
		return unchecked.because("it ended before its deadline, with the error %v", cause)
	}
	return broken.because("it was %s with the error %v", request.State.State, cause)
}

func endedByService(ctx context.Context, l *life) finding {
	request, err := get[tpuReply](ctx, l, l.resource)
	switch {
	case err != nil:
		return couldNot(err)
	case request.State.State == "ACTIVE":
		return unchecked.because("it was still ACTIVE %v after its run", lateness)
	case request.State.StateInitiator != "SERVICE":
		return broken.because("it was %s, initiated by %q", request.State.State, request.State.StateInitiator)
	}
	return held.because("it was %s", request.State.State)
}
