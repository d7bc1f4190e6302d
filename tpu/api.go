package tpu

import (
	"cmp"
	"context"

	"google.golang.org/api/googleapi"
	api "google.golang.org/api/tpu/v2alpha1"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// Google states no default or maximum page size, and lowers one that is too large.
const pageSize = 1000

var masks = map[lro.Depth]googleapi.Field{
	lro.Bare:  "queuedResources(name,state/state),nextPageToken",
	lro.Brief: "queuedResources(name,createTime,state/state),nextPageToken",
	lro.Noted: "queuedResources(name,createTime,state,queueingPolicy),nextPageToken",
}

var services core.Slot[*api.ProjectsLocationsService]

func connect(c *core.Client) (*api.ProjectsLocationsService, error) {
	return services.Get(c, func(c *core.Client) (*api.ProjectsLocationsService, error) {
		s, err := api.NewService(context.Background(), c.Settings().Options(c.Settings().TPURoot+"/")...)
		if err != nil {
			return nil, err
		}
		return s.Projects.Locations, nil
	})
}

func read(ctx context.Context, c *core.Client, r names.Ref) (*QueuedResource, error) {
	s, err := connect(c)
	if err != nil {
		return nil, err
	}
	raw, err := s.QueuedResources.Get(names.TPU.Path(r)).Context(ctx).Do()
	if raw == nil {
		return nil, cmp.Or(err, lro.ErrGarbled)
	}
	return convert(r, raw), nil
}

func page(ctx context.Context, c *core.Client, r names.Ref, token string, depth lro.Depth) (p lro.Page[*QueuedResource], err error) {
	s, err := connect(c)
	if err != nil {
		return p, err
	}
	call := s.QueuedResources.List(names.TPU.Path(r)).PageSize(pageSize).Context(ctx)
	if token != "" {
		call.PageToken(token)
	}
	if mask, ok := masks[depth]; ok {
		call.Fields(mask)
	}
	list, err := call.Do()
	if list == nil {
		return p, cmp.Or(err, lro.ErrGarbled)
	}
	p.Next, p.Unreachable = list.NextPageToken, list.Unreachable
	p.Items, err = lifecycle.ConvertAll(r, list.QueuedResources, convert)
	return p, err
}

func insert(body *api.QueuedResource) lifecycle.Change {
	return change(func(ctx context.Context, s *api.ProjectsLocationsQueuedResourcesService, r names.Ref, id string) (*api.Operation, error) {
		return s.Create(names.TPU.Path(r.Parent()), body).QueuedResourceId(r.Name).RequestId(id).Context(ctx).Do()
	})
}

func remove(force bool) lifecycle.Change {
	return change(func(ctx context.Context, s *api.ProjectsLocationsQueuedResourcesService, r names.Ref, id string) (*api.Operation, error) {
		call := s.Delete(names.TPU.Path(r)).RequestId(id).Context(ctx)
		if force {
			call.Force(true)
		}
		return call.Do()
	})
}

var reset = change(func(ctx context.Context, s *api.ProjectsLocationsQueuedResourcesService, r names.Ref, _ string) (*api.Operation, error) {
	return s.Reset(names.TPU.Path(r), &api.ResetQueuedResourceRequest{}).Context(ctx).Do()
})

// change adapts a call that returns an operation.
func change(send func(ctx context.Context, s *api.ProjectsLocationsQueuedResourcesService, r names.Ref, requestID string) (*api.Operation, error)) lifecycle.Change {
	return func(ctx context.Context, c *core.Client, r names.Ref, requestID string) (*lro.Operation, error) {
		s, err := connect(c)
		if err != nil {
			return nil, err
		}
		op, err := send(ctx, s.QueuedResources, r, requestID)
		first, err := progress(op, err)
		return &lro.Operation{Progress: first, Poll: func(ctx context.Context) (lro.Progress, error) {
			return progress(s.Operations.Get(op.Name).Context(ctx).Do())
		}}, err
	}
}

func progress(op *api.Operation, err error) (lro.Progress, error) {
	if op == nil || (op.Name == "" && !op.Done) {
		return lro.Progress{}, cmp.Or(err, lro.ErrGarbled)
	}
	if op.Error != nil {
		return lro.Progress{Done: true, Err: lifecycle.Failed(0, details(op.Error))}, nil
	}
	return lro.Progress{Done: op.Done}, nil
}
