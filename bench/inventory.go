package main

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2/callctx"
	"golang.org/x/sync/errgroup"
	alpha "google.golang.org/api/compute/v0.alpha"
	tpuapi "google.golang.org/api/tpu/v2alpha1"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
	"github.com/capq-go/capq/inventory"
)

// inventories times a list of a whole project, half of whose groups are vmgroups.
func inventories(t *testing.T) {
	header("Project", "Google's clients, in parallel", "inventory.List")
	for _, size := range []struct{ groups, vmsEach int }{{3, 2}, {200, 10}, {1000, 10}} {
		synctest.Test(t, func(t *testing.T) {
			vms, e := size.groups*size.vmsEach, newProject(t.Context(), size.groups, size.vmsEach)
			measure := func(count func(context.Context, http.RoundTripper) (requests, vms int)) string {
				m, start := newMeter(e), time.Now()
				gotRequests, gotVMs := count(t.Context(), m)
				if gotRequests != size.groups || gotVMs != vms {
					t.Fatalf("found %d requests and %d VMs", gotRequests, gotVMs)
				}
				took := time.Since(start)
				return fmt.Sprintf("%d requests, %.2f s, %d KB", m.requests, took.Seconds(), m.bytes/1000) + missed(took >= 10*time.Second, "10 s")
			}
			row(fmt.Sprintf("%d groups, %d VMs", size.groups, vms), measure(countByHand), measure(countInventory))
		})
	}
}

func newProject(ctx context.Context, groups, vmsEach int) *capqtest.Emulator {
	e := newEmulator()
	e.SetCapacity("", capqtest.Unlimited)
	c := newClient(e)
	for i := range groups {
		kind, name := []anykind.Kind{anykind.Resize, anykind.VMGroup}[i%2], fmt.Sprint("job-", i)
		must(kind.Create(ctx, c, anykind.Request{Zone: fmt.Sprintf("us-east%d-a", i%5+1), Group: name, Name: name, Size: vmsEach}))
	}
	check(c.Close())
	e.SetTiming(capqtest.Timing{Latency: roundTrip})
	return e
}

func countInventory(ctx context.Context, transport http.RoundTripper) (requests, vms int) {
	c := newClient(transport)
	for item, err := range inventory.List(ctx, c, inventory.Options{}) {
		requests++
		vms += len(must(item, err).Machines)
	}
	check(c.Close())
	return requests, vms
}

// countByHand reads every list at once, and as many groups at a time as capq does. It
// asks for the same fields of VMs, but puts none with a request, and misses half-made groups.
func countByHand(ctx context.Context, transport http.RoundTripper) (requests, vms int) {
	g := newGoogle(transport)
	instances := must(compute.NewInstancesRESTClient(ctx, options(transport, "")...))
	groups := must(compute.NewInstanceGroupManagersRESTClient(ctx, options(transport, "")...))
	nodes := must(tpuapi.NewService(ctx, options(transport, "/")...)).Projects.Locations.Nodes
	var found atomic.Int64
	var lists, perGroup errgroup.Group
	lists.Go(func() error {
		masked := callctx.SetHeaders(ctx, "X-Goog-Fieldmask", "nextPageToken,items/*/instances(name,id,selfLink,status,creationTimestamp,"+
			"labels,scheduling,networkInterfaces,resourceStatus,machineType,guestAccelerators,metadata/items)")
		for pair, err := range instances.AggregatedList(masked, &computepb.AggregatedListInstancesRequest{Project: "p"}).All() {
			vms += len(must(pair, err).Value.GetInstances())
		}
		return nil
	})
	lists.Go(func() error {
		return g.alpha.ZoneQueuedResources.AggregatedList("p").Pages(ctx, func(*alpha.QueuedResourcesAggregatedList) error { return nil })
	})
	lists.Go(func() error {
		return g.tpu.List("projects/p/locations/-").Pages(ctx, func(*tpuapi.ListQueuedResourcesResponse) error { return nil })
	})
	lists.Go(func() error {
		return nodes.List("projects/p/locations/-").Pages(ctx, func(*tpuapi.ListNodesResponse) error { return nil })
	})
	perGroup.SetLimit(64)
	for pair, err := range groups.AggregatedList(ctx, &computepb.AggregatedListInstanceGroupManagersRequest{Project: "p"}).All() {
		for _, group := range must(pair, err).Value.GetInstanceGroupManagers() {
			j := job{Request: anykind.Request{Zone: path.Base(pair.Key), Group: group.GetName()}, kind: &anykind.Resize}
			perGroup.Go(func() error {
				g.list(ctx, j, func(string, string) { found.Add(1) })
				return nil
			})
		}
	}
	check(lists.Wait())
	check(perGroup.Wait())
	return int(found.Load()), vms
}
