package queuedresource

import (
	"cmp"
	"context"

	compute "google.golang.org/api/compute/v0.alpha"
	"google.golang.org/api/googleapi"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/gce"
	"github.com/capq-go/capq/internal/gcealpha"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

func read(ctx context.Context, c *core.Client, r names.Ref) (*QueuedResource, error) {
	s, err := gcealpha.Service(c)
	if err != nil {
		return nil, err
	}
	raw, err := s.ZoneQueuedResources.Get(r.Project, r.Zone, r.Name).Context(ctx).Do()
	if raw == nil {
		return nil, cmp.Or(err, lro.ErrGarbled)
	}
	return convert(r, raw), nil
}

func page(ctx context.Context, c *core.Client, r names.Ref, token string, depth lro.Depth) (p lro.Page[*QueuedResource], err error) {
	s, err := gcealpha.Service(c)
	if err != nil {
		return p, err
	}
	call := s.ZoneQueuedResources.List(r.Project, r.Zone).Context(ctx)
	if token != "" {
		call.PageToken(token)
	}
	if depth != lro.Full {
		call.Fields(googleapi.Field(gce.Mask(min(depth, lro.Brief)))) // this kind never says why it waits
	}
	list, err := call.Do()
	if list == nil {
		return p, cmp.Or(err, lro.ErrGarbled)
	}
	warning := cmp.Or(list.Warning, &compute.QueuedResourceListWarning{})
	p.Next, p.Unreachable = list.NextPageToken, gce.Unreachable(list.Unreachables, warning.Code, warning.Message)
	p.Items, err = lifecycle.ConvertAll(r, list.Items, convert)
	return p, err
}

func insert(body *compute.QueuedResource) lifecycle.Change {
	return change(func(ctx context.Context, s *compute.Service, r names.Ref, id string) (*compute.Operation, error) {
		return s.ZoneQueuedResources.Insert(r.Project, r.Zone, body).RequestId(id).Context(ctx).Do()
	})
}

var revoke = change(func(ctx context.Context, s *compute.Service, r names.Ref, id string) (*compute.Operation, error) {
	return s.ZoneQueuedResources.Cancel(r.Project, r.Zone, r.Name).RequestId(id).Context(ctx).Do()
})

var remove = change(func(ctx context.Context, s *compute.Service, r names.Ref, id string) (*compute.Operation, error) {
	return s.ZoneQueuedResources.Delete(r.Project, r.Zone, r.Name).RequestId(id).Context(ctx).Do()
})

// change adapts a call that returns an operation.
func change(send func(ctx context.Context, s *compute.Service, r names.Ref, requestID string) (*compute.Operation, error)) lifecycle.Change {
	return func(ctx context.Context, c *core.Client, r names.Ref, requestID string) (*lro.Operation, error) {
		s, err := gcealpha.Service(c)
		if err != nil {
			return nil, err
		}
		op, err := send(ctx, s, r, requestID)
		first, err := progress(op, err)
		return &lro.Operation{Progress: first, LongPoll: true, Poll: func(ctx context.Context) (lro.Progress, error) {
			return progress(s.ZoneOperations.Wait(r.Project, r.Zone, op.Name).Context(ctx).Do())
		}}, err
	}
}

func progress(op *compute.Operation, err error) (lro.Progress, error) {
	if op == nil {
		return lro.Progress{}, cmp.Or(err, lro.ErrGarbled)
	}
	return gce.Progress(op.Name, op.Status == "DONE", int(op.HttpErrorStatusCode), op.HttpErrorMessage, gcealpha.Details(op.Error))
}
