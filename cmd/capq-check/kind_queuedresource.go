package main

import (
	"context"
	"slices"

	compute "google.golang.org/api/compute/v0.alpha"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/queuedresource"
)

func queuedLives(s *settings) []*life {
	ref := queuedresource.Ref{Name: s.nameFor("queuedresource")}
	l := &life{settings: s, label: "queuedresource", api: computeAlpha, resource: s.inZone("queuedResources", ref.Name),
		makes: "a template and a Compute queued resource", machine: s.machineType, count: 1}
	l.create = func(ctx context.Context) error {
		template, err := l.provideTemplate(ctx)
		if err != nil {
			return err
		}
		l.willRemove(l.resource, func(ctx context.Context) error {
			return queuedresource.Delete(ctx, l.client, ref, capq.DestroyMachines())
		})
		_, err = queuedresource.Create(ctx, l.client, queuedresource.CreateArgs{
			Name: ref.Name, Count: 1, InstanceTemplate: template, MaxRunDuration: runFor,
			InstanceProperties: &compute.InstanceProperties{Metadata: &compute.Metadata{Items: []*compute.MetadataItems{{Key: marker, Value: &s.tag}}}},
			QueuingPolicy:      queuedresource.QueuingPolicy{ValidUntilDuration: s.wait},
		})
		return err
	}
	l.status = func(ctx context.Context) (capq.Status, error) {
		got, err := queuedresource.Get(ctx, l.client, ref)
		if err != nil {
			return capq.Status{}, err
		}
		return got.Status, nil
	}
	l.machines = func(ctx context.Context) ([]capq.Machine, error) { return queuedresource.Machines(ctx, l.client, ref) }
	return []*life{l}
}

func fullQueuedReply(ctx context.Context, l *life) finding {
	type item struct{ Key string }
	type properties struct{ Metadata struct{ Items []item } }
	request, err := get[struct {
		BulkInsertInstanceResource struct{ InstanceProperties properties }
	}](ctx, l, l.resource)
	if err != nil {
		return couldNot(err)
	}
	if !slices.Contains(request.BulkInsertInstanceResource.InstanceProperties.Metadata.Items, item{marker}) {
		return broken.because("it came back without its metadata")
	}
	return held.because("it came back with its metadata")
}
