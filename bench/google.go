package main

import (
	"cmp"
	"context"
	"net/http"
	"path"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	alpha "google.golang.org/api/compute/v0.alpha"
	tpuapi "google.golang.org/api/tpu/v2alpha1"

	"github.com/capq-go/capq/internal/anykind"
)

// google is Google's bare clients.
type google struct {
	resize *compute.InstanceGroupManagerResizeRequestsClient
	alpha  *alpha.Service
	tpu    *tpuapi.ProjectsLocationsQueuedResourcesService
}

func newGoogle(transport http.RoundTripper) *google {
	ctx := context.Background()
	return &google{
		must(compute.NewInstanceGroupManagerResizeRequestsRESTClient(ctx, options(transport, "")...)),
		must(alpha.NewService(ctx, options(transport, "/compute/alpha/")...)),
		must(tpuapi.NewService(ctx, options(transport, "/")...)).Projects.Locations.QueuedResources,
	}
}

func (j job) zone() string  { return cmp.Or(j.Zone, anykind.Zone) }
func (j job) group() string { return cmp.Or(j.Group, anykind.Group) }

// get returns the state of a request.
func (g *google) get(ctx context.Context, j job) string {
	switch j.kind.Name {
	case "tpu":
		return must(g.tpu.Get("projects/p/locations/" + j.zone() + "/queuedResources/" + j.Name).Context(ctx).Do()).State.State
	case "queued":
		return must(g.alpha.ZoneQueuedResources.Get("p", j.zone(), j.Name).Context(ctx).Do()).State
	}
	return must(g.resize.Get(ctx, &computepb.GetInstanceGroupManagerResizeRequestRequest{
		Project: "p", Zone: j.zone(), InstanceGroupManager: j.group(), ResizeRequest: j.Name})).GetState()
}

// list passes on the name and state of each request in j's collection.
func (g *google) list(ctx context.Context, j job, each func(name, state string)) {
	switch j.kind.Name {
	case "tpu":
		check(g.tpu.List("projects/p/locations/"+j.zone()).PageSize(1000).Pages(ctx, func(page *tpuapi.ListQueuedResourcesResponse) error {
			for _, qr := range page.QueuedResources {
				each(path.Base(qr.Name), qr.State.State)
			}
			return nil
		}))
	case "queued":
		check(g.alpha.ZoneQueuedResources.List("p", j.zone()).Pages(ctx, func(page *alpha.QueuedResourceList) error {
			for _, qr := range page.Items {
				each(qr.Name, qr.State)
			}
			return nil
		}))
	default:
		for rr, err := range g.resize.List(ctx, &computepb.ListInstanceGroupManagerResizeRequestsRequest{
			Project: "p", Zone: j.zone(), InstanceGroupManager: j.group()}).All() {
			each(must(rr, err).GetName(), rr.GetState())
		}
	}
}
