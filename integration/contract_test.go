package integration

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/api/option"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/acquire"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/anykind"
	"github.com/capq-go/capq/output"
	"github.com/capq-go/capq/resizerequest"
	"github.com/capq-go/capq/resizerequest/alpha"
	"github.com/capq-go/capq/tpu"
	"github.com/capq-go/capq/vm"
	"github.com/capq-go/capq/vmgroup"
)

type recorder struct {
	next      http.RoundTripper
	mu        sync.Mutex
	exchanges []exchange
}

func (rec *recorder) RoundTrip(r *http.Request) (*http.Response, error) {
	var sent, reply bytes.Buffer
	if r.Body != nil {
		r.Body = io.NopCloser(io.TeeReader(r.Body, &sent))
	}
	resp, err := rec.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	_, err = reply.ReadFrom(resp.Body)
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.exchanges = append(rec.exchanges, exchange{r.Method, r.URL, r.Header.Get("X-Goog-FieldMask"), sent.String(), reply.String(), resp.StatusCode})
	resp.Body = io.NopCloser(&reply)
	return resp, err
}

// exercise makes the SDK send every call it has, and the emulator every sort of reply.
func (w *world) exercise() {
	big := anykind.Request{Name: "big", Size: 6, RunFor: time.Hour, Script: "echo hello"}
	w.create(big)
	fleet := append(w.fleet(3), anykind.Request{Name: "anonymous", Anonymous: true})
	w.create(fleet[3])
	waits := w.waitingForAll(fleet[2:])
	time.Sleep(time.Minute)
	watch := output.Go(w.within(time.Hour), func(ctx context.Context) ([]anykind.View, error) { return collect(w.k.Watch(ctx, w.c, fleet[0])) })
	time.Sleep(time.Minute)
	w.ok(w.Fail(fleet[0].Name, capqtest.Stockout()))
	w.ok(w.k.Delete(w.ctx, w.c, fleet[1]))
	w.SetCapacity("", capqtest.Unlimited)
	<-watch.Done()
	<-waits.Done()
	for _, r := range []anykind.Request{big, fleet[2]} {
		_, err := w.k.Machines(w.ctx, w.c, r)
		w.ok(err)
	}
	if w.k.Own != nil {
		err := w.k.Own(w.ctx, w.c, big)
		if !errors.Is(err, capq.ErrFulfilled) {
			w.ok(err)
		}
	}
	w.ok(w.Preempt(fleet[2].Name))
	lease, err := acquire.First(w.within(time.Hour), acquire.Options{}, w.k.Candidate(w.c, job))
	w.ok(err)
	w.ok(lease.Release(w.ctx))
	w.SetQuota("", 0)
	_, err = w.k.Create(w.ctx, w.c, job)
	w.is(err, capq.ErrQuota)
	w.SetQuota("", capqtest.Unlimited)
	w.Inject(capqtest.Fault{Times: 1, Effect: capqtest.Unreachable})
	_, err = collect(w.k.List(w.ctx, w.c, job))
	w.mentions(err, "unreachable")
	_, err = w.k.Sweep(w.ctx, w.c, job, capq.SweepOptions{DryRun: true})
	w.ok(err)
	w.create(anykind.Named("lasting"))
	time.Sleep(time.Minute)
	_, err = w.k.Machines(w.ctx, w.c, anykind.Named("lasting"))
	w.ok(err)
	if w.k.TPU {
		for _, args := range tpuForms {
			args.Name, args.Zone = "form", anykind.Zone
			_, err := tpu.Create(w.ctx, w.c, args)
			w.ok(err)
			w.ok(w.k.Delete(w.ctx, w.c, anykind.Named("form"), capq.DestroyMachines()))
		}
	} else if w.k.Listed == "resizeRequests" {
		_, err = alpha.Get(w.ctx, w.c, alpha.Ref{Name: w.k.Resource(big)})
		w.ok(err)
	}
	_, err = vm.Zones(w.ctx, w.c, "a3-highgpu-8g")
	w.ok(err)
	_, err = vm.Create(w.ctx, w.c, vm.CreateArgs{Zone: anykind.Zone, Spec: fullSpec()})
	w.ok(err)
	group, err := vmgroup.Create(w.ctx, w.c, vmgroup.CreateArgs{Zone: anykind.Zone, Count: 1, Spec: fullSpec()})
	w.ok(err)
	findings, err := resizerequest.Check(w.ctx, w.c, resizerequest.CreateArgs{InstanceGroupManager: group.Ref.String(), ResizeBy: 1})
	w.ok(err)
	equal(w, "findings in a group that capq made", len(findings), 0)
}

// replay asks each other version for what the SDK has read.
func (w *world) replay(rec *recorder) {
	asked := map[string]bool{}
	for _, x := range slices.Clone(rec.exchanges) {
		if asked[x.url.Path] || (x.method != "GET" && !strings.HasSuffix(x.url.Path, "/listManagedInstances")) {
			continue
		}
		asked[x.url.Path] = true
		for _, versions := range [][2]string{{"/v1/", "/beta/"}, {"/v1/", "/alpha/"}, {"/v2alpha1/", "/v2/"}} {
			if strings.Contains(x.url.Path, versions[0]) {
				req, err := http.NewRequest(x.method, strings.Replace(x.url.Path, versions[0], versions[1], 1), nil)
				w.ok(err)
				resp, err := rec.RoundTrip(req)
				w.ok(err)
				w.ok(resp.Body.Close())
			}
		}
	}
}

func TestContract(t *testing.T) {
	documents, err := discoveries()
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]bool{}
	for _, k := range withSlice {
		for _, a := range []capqtest.Assumptions{{}, {RefuseInOperation: true, FoldedMultislice: true}} {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, k)
				w.SetAssumptions(a)
				rec := &recorder{next: w.Emulator}
				w.c = w.client(capq.Config{}, option.WithHTTPClient(&http.Client{Transport: rec}))
				w.exercise()
				w.replay(rec)
				for _, x := range rec.exchanges {
					id, err := x.check(documents)
					if seen[id] = seen[id] || x.status == http.StatusOK; err != nil {
						t.Fatalf("%s %s: %v", x.method, x.url, err)
					}
				}
			})
		}
	}
	for prefix, methods := range map[string]string{
		"/compute/v1/compute.instanceGroupManagerResizeRequests.":          "insert get list cancel delete",
		"/compute/v1/compute.regionInstanceGroupManagerResizeRequests.":    "insert get list cancel delete",
		"/compute/v1/compute.instanceGroupManagers.":                       "listManagedInstances deleteInstances insert get list resize delete",
		"/compute/v1/compute.regionInstanceTemplates.":                     "insert get delete",
		"/compute/v1/compute.resourcePolicies.":                            "insert get delete",
		"/compute/v1/compute.instances.":                                   "insert get list delete",
		"/compute/v1/compute.regionInstanceGroupManagers.":                 "listManagedInstances deleteInstances",
		"/compute/v1/compute.":                                             "zoneOperations.wait zoneOperations.list regionOperations.wait machineTypes.aggregatedList",
		"/compute/beta/compute.instanceGroupManagerResizeRequests.":        "get list",
		"/compute/alpha/compute.regionInstanceGroupManagerResizeRequests.": "get list",
		"/compute/alpha/compute.zoneQueuedResources.":                      "insert get list cancel delete",
		"/compute/alpha/compute.":                                          "zoneOperations.wait instances.get instances.list instances.delete",
		"/v2alpha1/tpu.projects.locations.":                                "operations.get nodes.get nodes.list",
		"/v2alpha1/tpu.projects.locations.queuedResources.":                "create get list delete reset",
		"/v2/tpu.projects.locations.":                                      "queuedResources.get queuedResources.list nodes.get operations.get",
	} {
		for method := range strings.FieldsSeq(methods) {
			if !seen[prefix+method] {
				t.Errorf("%s was not checked", prefix+method)
			}
		}
	}
}

func TestContractCatchesMistakes(t *testing.T) {
	documents, err := discoveries()
	if err != nil {
		t.Fatal(err)
	}
	const path = "/compute/v1/projects/p/zones/z/instanceGroupManagers/g/resizeRequests"
	for want, c := range map[string]struct{ method, url, sent, reply string }{
		"":                           {"POST", path + "?requestId=1", `{"resizeBy":1}`, `{"status":"DONE"}`},
		"has no field resizeBye":     {"POST", path, `{"resizeBye":1}`, `{}`},
		"has no field queuingPolicy": {"GET", path + "/r", "", `{"queuingPolicy":{}}`},
		"reply.id is 1":              {"GET", path + "/r", "", `{"id":1}`},
		"not in the enum":            {"GET", path + "/r", "", `{"state":"ACTIVE"}`},
		"no parameter pageSize":      {"GET", path + "?pageSize=1", "", `{}`},
		"mask has no field sate":     {"GET", path + "?fields=items(name,sate)", "", `{}`},
		"no such method":             {"PUT", path, "", `{}`},
	} {
		u, err := url.Parse(c.url)
		if err != nil {
			t.Fatal(err)
		}
		_, err = exchange{method: c.method, url: u, sent: c.sent, reply: c.reply, status: http.StatusOK}.check(documents)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
