package capqtest_test

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/capq-go/capq/capqtest"
)

const aggregated = "GET " + compute + "/projects/p/aggregated/"

func TestAggregatedLists(t *testing.T) {
	run(t, func(a api) {
		a.finish(insertVM)
		a.finish(edit(insertVM, "z1-a", "z2-a"))
		a.finish(edit(insertVM, "/p/", "/other/", `"name":"a"`, `"name":"b"`))
		list := aggregated + "instances?fields=items/*/instances/name,nextPageToken,unreachables"
		token := field(a.expect(list+"&maxResults=1", 200, `"zones/z1-a":{"instances":[{"name":"a"}]}`, "!z2-a"), "nextPageToken")
		a.expect(list+"&pageToken="+token, 200, `"zones/z2-a":{"instances":[{"name":"a"}]}`, "!z1-a", "!nextPageToken", `!"b"`)
		a.expect(aggregated+"instances?fields=items/*/title", 400, "title")
		a.Inject(capqtest.Fault{Effect: capqtest.Unreachable, Times: 1})
		a.expect(list, 200, `"unreachables":["zones/z1-a"]`, `!"zones/z1-a":{"instances"`, `"zones/z2-a":{"instances"`)

		a.prepareSlice()
		a.finish(edit(insertTemplate, "regions/z1", "global"))
		a.finish(insertSlice)
		a.finish("POST " + queued + ` {"name":"q","bulkInsertInstanceResource":{"count":1,"namePattern":"q#","sourceInstanceTemplate":"global/instanceTemplates/t"}}`)
		time.Sleep(time.Minute)
		a.expect("GET "+vms+"/q1", 200, "team")
		a.expect(aggregated+"instanceTemplates", 200, `"global":{"instanceTemplates"`, `"regions/z1":{"instanceTemplates"`, "NO_RESULTS_ON_PAGE")
		a.expect(aggregated+"resourcePolicies", 200, "4x4")
		a.expect(aggregated+"instanceGroupManagers", 200, `"zones/z1-a":{"instanceGroupManagers"`)
		a.expect(edit(aggregated, "v1", "alpha")+"queuedResources", 200, "SUCCEEDED")
		a.expect(aggregated+"queuedResources", 400, "does not serve")
	})
}

func TestWhereAMachineTypeIsOffered(t *testing.T) {
	run(t, func(a api) {
		list := aggregated + "machineTypes?filter=name=a3-highgpu-8g"
		a.expect(list, 200, `"zones/us-east5-b":{"machineTypes"`, `"guestAcceleratorCount":8`, "!a3-highgpu-4g")
		a.SetMachineType("a3-highgpu-8g", "z1-b")
		a.expect(list, 200, `"zone":"z1-b"`, "!us-east5-b")
		a.expect("GET "+compute+zone+"/machineTypes/a3-highgpu-8g", 404)
		a.expect("GET "+compute+zone+"/machineTypes/tpu7x-standard-4t", 200)
		a.expect(insertResize, 400, "does not exist in zone")
		a.finish(edit(insertResize, "zones/z1-a", "regions/z1"))
		time.Sleep(time.Minute)
		a.expect("GET /capq/billing", 200, `"zone":"z1-b"`)
	})
}

func TestTPUsInEveryLocation(t *testing.T) {
	run(t, func(a api) {
		a.expect("POST "+tpus+`?queuedResourceId=a {"provisioningModel":"RESERVATION_BOUND",`+oneNode+"}", 200)
		time.Sleep(time.Minute)
		a.expect("GET /v2/projects/p/locations", 200, `"locationId":"z1-a"`, `"locationId":"us-east5-b"`)
		a.expect("GET "+edit(tpus, "z1-a", "-"), 200, "z1-a/queuedResources/a", "RESERVATION_BOUND")
		a.expect("GET "+edit(nodes, "z1-a", "-"), 200, "z1-a/nodes/a")
		a.Inject(capqtest.Fault{Effect: capqtest.Unreachable, Times: 1})
		a.expect("GET "+edit(nodes, "z1-a", "-"), 200, `{"unreachable":["z1-a"]}`)
	})
}

func TestWhatAProjectMayLack(t *testing.T) {
	run(t, func(a api) {
		a.expect("POST /capq/assumptions?no-location-wildcard=true&no-named-instances=true", 200)
		a.expect("GET "+edit(tpus, "z1-a", "-"), 400, "INVALID_ARGUMENT")
		named := edit(insertResize, `"resizeBy":2`, `"instances":[{"name":"vm"}]`)
		a.expect(named, 400, "resource.instances")
		a.expect(edit(named, "/v1/", "/beta/"), 200)

		a.DisableAPI("tpu")
		a.expect("POST /capq/disable-api?name=compute/alpha", 200)
		a.expect("POST /capq/disable-api?name=storage", 400)
		a.expect("GET "+tpus, 403, "SERVICE_DISABLED", "accessNotConfigured")
		a.expect("GET "+queued, 403, "Alpha Access")
		a.expect("GET "+resize, 200)
	})
}

// BenchmarkLists reads every page of a project with 2,000 groups of five VMs.
func BenchmarkLists(b *testing.B) {
	e := capqtest.New()
	for i := range 2000 {
		e.ServeHTTP(httptest.NewRecorder(), request(edit(insertResize, "/g/", fmt.Sprintf("/g%d/", i), `"resizeBy":2`, `"resizeBy":5`)))
	}
	e.Advance(time.Minute)
	if len(e.Billing()) != 10_000 {
		b.Fatal(len(e.Billing()))
	}
	for name, call := range map[string]string{
		"instances":  "GET " + vms + "?fields=items(name,status),nextPageToken",
		"aggregated": aggregated + "instances?fields=items/*/instances(name,status),nextPageToken",
		"groups":     "GET " + compute + zone + "/instanceGroupManagers?fields=items(name,currentActions),nextPageToken",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for token, more := "", true; more; more = token != "" {
					w := httptest.NewRecorder()
					e.ServeHTTP(w, request(call+"&pageToken="+token))
					token = field(w.Body.String(), "nextPageToken")
				}
			}
		})
	}
}
