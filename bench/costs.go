package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/googleapis/gax-go/v2"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
)

var (
	vms      = []*anykind.Kind{&anykind.VM}
	vmGroups = []*anykind.Kind{&anykind.VMGroup}
)

// spread is waits that no list of requests can serve, and single VMs.
func spread(t *testing.T) {
	header("Waits", "capq: requests, lag", "10 s get loop", "Gain in requests", "10 s list loop")
	compare := func(title string, trials int, plan func(int) []job, wait, best contestant, target float64) {
		ours, each, listed := contest(t, trials, plan, wait), contest(t, trials, plan, steadyLoop), contest(t, trials, plan, best)
		row(title, ours.brief()+missed(target > 0 && ours.lag > each.lag, "its lag"), each.brief(), gain(each.requests, ours.requests, target), listed.brief())
	}
	ownGroup := func(_ int, j *job, _ *rand.Rand) { j.Group = j.Name }
	for _, n := range []int{sized(130), 12, 900} {
		target := map[bool]float64{true: 8}[n > 100]
		compare(fmt.Sprintf("%d resize requests, a group each, 2 zones", n), 1, fleet(n, resize, inZones(2), ownGroup), blocking, groupListLoop, target)
	}
	compare("1 VM group", 40, fleet(1, vmGroups, ownGroup), blocking, groupListLoop, 0)
	for _, w := range interfaces {
		compare(fmt.Sprintf("%d VM groups, 2 zones, by %s", sized(130), w.name), 1, fleet(sized(130), vmGroups, inZones(2), ownGroup), w.wait, groupListLoop, 8)
	}
	compare("1 flex-start VM", 40, fleet(1, vms), blocking, listLoop, 0)
	compare("6 flex-start VMs", 10, fleet(6, vms), blocking, listLoop, 0)
	for _, w := range interfaces {
		compare(fmt.Sprintf("%d flex-start VMs by %s", sized(100), w.name), 1, fleet(sized(100), vms), w.wait, listLoop, 8)
	}
	compare("1,500 flex-start VMs", 1, fleet(1500, vms), blocking, listLoop, 8)
}

var interfaces = []struct {
	name string
	wait contestant
}{{"Wait", blocking}, {"WaitOutput", future}, {"Watch", iterator}}

func (s score) brief() string { return fmt.Sprintf("%.0f, %.1f s", s.requests, s.lag) }

// groupListLoop lists each zone's groups, and reads the request of one that has VMs.
func groupListLoop(ctx context.Context, transport http.RoundTripper, jobs []job, seen func(job)) {
	g, byZone := newGoogle(transport), map[string]map[string]job{}
	for _, j := range jobs {
		if byZone[j.zone()] == nil {
			byZone[j.zone()] = map[string]job{}
		}
		byZone[j.zone()][j.group()] = j
	}
	var all sync.WaitGroup
	for zone, waiting := range byZone {
		all.Go(func() {
			for ; len(waiting) > 0; time.Sleep(10 * time.Second) {
				for group, err := range g.groups.List(ctx, &computepb.ListInstanceGroupManagersRequest{Project: "p", Zone: zone}).All() {
					j, waits := waiting[must(group, err).GetName()]
					if waits && group.GetCurrentActions().GetNone() > 0 && g.get(ctx, j) == j.kind.Ready {
						delete(waiting, j.group())
						seen(j)
					}
				}
			}
		})
	}
	all.Wait()
}

// A bill is what a piece of work cost.
type bill struct {
	requests int
	took     time.Duration
}

func (b bill) String() string { return fmt.Sprintf("%d, %.1f s", b.requests, b.took.Seconds()) }

// charge runs work on an emulator that prepare has filled.
func charge(t *testing.T, prepare func(context.Context, *capqtest.Emulator), work func(context.Context, http.RoundTripper)) (b bill) {
	synctest.Test(t, func(t *testing.T) {
		e := newEmulator()
		prepare(t.Context(), e)
		m, start := newMeter(e), time.Now()
		work(t.Context(), m)
		b = bill{m.requests, time.Since(start)}
	})
	return b
}

var realistic = capqtest.Timing{Latency: roundTrip, Operation: 2 * time.Second, Provisioning: 45 * time.Second, Teardown: 20 * time.Second}

func fulfilled(jobs []job) func(context.Context, *capqtest.Emulator) {
	return func(ctx context.Context, e *capqtest.Emulator) {
		e.SetCapacity("", capqtest.Unlimited)
		populate(ctx, e, jobs)
		time.Sleep(time.Hour)
		e.SetTiming(realistic)
	}
}

func bulk(t *testing.T) {
	header("Work", "capq: requests, time", "On Google's clients: requests, time", "Their way")
	for _, kinds := range [][]*anykind.Kind{resize, tpus, vms} {
		jobs := fleet(sized(2000), kinds)(0)
		all := func(wait contestant) bill {
			return charge(t, fulfilled(jobs), func(ctx context.Context, transport http.RoundTripper) { wait(ctx, transport, jobs, func(job) {}) })
		}
		ours := all(blocking)
		row(fmt.Sprintf("%d waits on %s that are fulfilled already", len(jobs), titles[kinds[0].Name]), ours.String()+missed(ours.requests > 40, "40"), all(listLoop).String(), "One list, unchecked")
	}
	for _, size := range []int{1, sized(1000)} {
		j := job{Request: anykind.Request{Name: "job", Size: size}, kind: &anykind.Queued}
		ours := charge(t, fulfilled([]job{j}), func(ctx context.Context, transport http.RoundTripper) {
			c := newClient(transport)
			check(j.kind.Delete(ctx, c, j.Request, capq.DestroyMachines()))
			check(c.Close())
		})
		row(fmt.Sprintf("Destroying a queued resource of %d VMs", size), ours.String(), charge(t, fulfilled([]job{j}), destroyByHand(j)).String(), "A delete and a wait for each, all at once")
	}
	throttledCreates(t, sized(800))
}

func destroyByHand(j job) func(context.Context, http.RoundTripper) {
	return func(ctx context.Context, transport http.RoundTripper) {
		s := newGoogle(transport).alpha
		var all sync.WaitGroup
		for name := range must(s.ZoneQueuedResources.Get("p", j.zone(), j.Name).Context(ctx).Do()).BulkInsertInstanceResource.PerInstanceProperties {
			all.Go(func() {
				must(s.ZoneOperations.Wait("p", j.zone(), must(s.Instances.Delete("p", j.zone(), name).Context(ctx).Do()).Name).Context(ctx).Do())
			})
		}
		all.Wait()
		must(s.ZoneOperations.Wait("p", j.zone(), must(s.ZoneQueuedResources.Delete("p", j.zone(), j.Name).Context(ctx).Do()).Name).Context(ctx).Do())
	}
}

func throttledCreates(t *testing.T, n int) {
	jobs := fleet(n, resize)(0)
	limited := func(_ context.Context, e *capqtest.Emulator) {
		e.SetTiming(realistic)
		e.SetRateLimit(120)
	}
	var gaveUp atomic.Int64
	ours := charge(t, limited, func(ctx context.Context, transport http.RoundTripper) {
		c := newClient(transport)
		each(jobs, func(j job) {
			if _, err := j.kind.Create(ctx, c, j.Request); err != nil {
				gaveUp.Add(1)
			}
		}, func(job) {})
		check(c.Close())
	})
	theirs := charge(t, limited, func(ctx context.Context, transport http.RoundTripper) {
		g := newGoogle(transport)
		each(jobs, func(j job) {
			op := insist(func() (*compute.Operation, error) { return g.insert(ctx, j) })
			insist(func() (*compute.Operation, error) { return op, op.Wait(ctx) })
			insist(func() (string, error) { return g.tryGet(ctx, j) })
		}, func(job) {})
	})
	row(fmt.Sprintf("%d Creates at 120 calls a minute; %d gave up", n, gaveUp.Load()), ours.String(), theirs.String(), "Each call retried without end, on gax's backoff")
}

func insist[T any](call func() (T, error)) T {
	for backoff := (gax.Backoff{Initial: time.Second, Max: time.Minute}); ; time.Sleep(backoff.Pause()) {
		if v, err := call(); err == nil {
			return v
		}
	}
}

// verbs times each verb of the kinds that make their own VMs.
func verbs(t *testing.T) {
	header("Requests, time", "Create", "Ensure, to attach", "Get", "Machines", "List of 50", "Delete")
	for _, j := range []job{
		{kind: &anykind.VM, Request: anykind.Request{Name: "job", Size: 1}},
		{kind: &anykind.VMGroup, Request: anykind.Request{Name: "job", Size: 2}},
		{kind: &anykind.VMGroup, Request: anykind.Request{Name: "job", Size: sized(700)}},
	} {
		cell := func(prepare func(context.Context, *capqtest.Emulator), verb func(context.Context, *capq.Client)) string {
			return charge(t, prepare, func(ctx context.Context, transport http.RoundTripper) {
				c := newClient(transport)
				verb(ctx, c)
				check(c.Close())
			}).String()
		}
		k, r, one := j.kind, j.Request, fulfilled([]job{j})
		row(fmt.Sprintf("%s of %d", k.Name, j.Size),
			cell(fulfilled(nil), func(ctx context.Context, c *capq.Client) { must(k.Create(ctx, c, r)) }),
			cell(one, func(ctx context.Context, c *capq.Client) { must(k.Ensure(ctx, c, r)) }),
			cell(one, func(ctx context.Context, c *capq.Client) { must(k.Get(ctx, c, r)) }),
			cell(one, func(ctx context.Context, c *capq.Client) { must(k.Machines(ctx, c, r)) }),
			cell(fulfilled(fleet(50, []*anykind.Kind{k})(0)), func(ctx context.Context, c *capq.Client) {
				for v, err := range k.List(ctx, c, r) {
					must(v, err)
				}
			}),
			cell(one, func(ctx context.Context, c *capq.Client) { check(k.Delete(ctx, c, r, capq.DestroyMachines())) }))
	}
}
