package capqtest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/capq-go/capq/capqtest"
)

// These tests speak plain HTTP, so that they hold for any client.
const (
	zone   = "/projects/p/zones/z1-a"
	group  = zone + "/instanceGroupManagers/g"
	resize = "/compute/v1" + group + "/resizeRequests"
	queued = "/compute/alpha" + zone + "/queuedResources"
	tpus   = "/v2alpha1/projects/p/locations/z1-a/queuedResources"
	uuid   = "6ba7b810-9dad-11d1-80b4-00c04fd430c8"

	oneNode = `"tpu":{"nodeSpec":[{"parent":"projects/p/locations/z1-a","node":{"acceleratorType":"v4-8","runtimeVersion":"r"}}]}`
)

type api struct {
	*testing.T
	*capqtest.Emulator
}

func run(t *testing.T, test func(api)) {
	synctest.Test(t, func(t *testing.T) { test(api{t, capqtest.New()}) })
}

// request reads a call, which is "METHOD PATH BODY".
func request(call string) *http.Request {
	parts := append(strings.SplitN(call, " ", 3), "")
	return httptest.NewRequest(parts[0], parts[1], strings.NewReader(parts[2]))
}

// expect sends a call, and requires the status and each text, or with ! its absence.
func (a api) expect(call string, status int, texts ...string) string {
	a.Helper()
	w := httptest.NewRecorder()
	a.ServeHTTP(w, request(call))
	reply := w.Body.String()
	if w.Code != status || !json.Valid(w.Body.Bytes()) {
		a.Fatalf("%.200s: got %d %s, want %d", call, w.Code, reply, status)
	}
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(reply, text) == absent {
			a.Fatalf("%.200s: %s: %q is wrongly there or not there", call, reply, text)
		}
	}
	return reply
}

func field(reply, name string) string {
	m := regexp.MustCompile(`"` + name + `":"([^"]*)"`).FindStringSubmatch(reply)
	return append(m, "", "")[1]
}

func TestRefusals(t *testing.T) {
	run(t, func(a api) {
		for call, text := range map[string]string{
			"GET /nothing": "does not serve",
			"GET /compute/v1" + zone + "/queuedResources":     "does not serve",
			"GET /compute/v1" + zone + "/disks":               "does not serve",
			"PUT " + resize:                                   "does not serve",
			"GET " + resize + "?pageSize=1":                   "query parameter",
			"GET " + resize + "?fields=items(title)":          "title",
			"GET " + resize + "?fields=items(name":            "not closed",
			"GET " + resize + "?filter=resizeBy>1":            "emulator supports",
			"GET " + resize + "?filter=name=a&orderBy=name":   "orderBy",
			"GET " + resize + "?pageToken=x":                  "pageToken",
			"GET " + tpus + "?filter=name=a":                  "query parameter",
			"POST " + resize + "?requestId=1":                 "UUID",
			"POST " + resize + " {":                           "Invalid JSON",
			"POST " + resize + ` {"name":"A","resizeBy":1}`:   "RFC 1035",
			"POST " + resize + ` {"name":"a"}`:                "resizeBy",
			"POST " + resize + ` {"name":"a","count":1}`:      `unknown name \"count\"`,
			"POST " + resize + ` {"name":"a","resizeBy":"x"}`: "want integer",

			"POST " + resize + ` {"name":"a","resizeBy":1,"instances":[{"name":"b"}]}`:                                      "together",
			"POST " + resize + ` {"name":"a","resizeBy":1,"requestedRunDuration":{"seconds":"599"}}`:                        "604800",
			"POST " + queued + ` {"name":"a","bulkInsertInstanceResource":{"count":"1","sourceInstanceTemplate":"t"}}`:      "namePattern",
			"POST " + queued + ` {"name":"a","bulkInsertInstanceResource":{"instanceProperties":{"disks":[{"bot":true}]}}}`: "disks[0]",

			"POST " + tpus + " {}": "at least one node",
			"POST " + tpus + ` {"spot":{},"guaranteed":{},` + oneNode + "}":                             "Only one",
			"POST " + tpus + ` {"spot":{},"provisioningModel":"STANDARD",` + oneNode + "}":              "STANDARD",
			"POST " + tpus + ` {"provisioningModel":"FLEX",` + oneNode + "}":                            "FLEX_START",
			"POST " + tpus + " {" + strings.Replace(oneNode, "v4", "v5e", 1) + "}":                      "accelerator",
			"POST " + strings.Replace(tpus, "v2alpha1", "v2", 1) + ` {"bestEffort":{},` + oneNode + "}": "bestEffort",
		} {
			a.expect(call, 400, text, `"error":{"code":400`)
		}
		a.expect("POST "+resize+" "+strings.Repeat(" ", 5<<20), 413)
		a.expect("GET /capq/requests", 200, "[]")
	})
}

func TestEachVersionHasItsOwnFields(t *testing.T) {
	run(t, func(a api) {
		a.SetAssumptions(capqtest.Assumptions{FoldedMultislice: true})
		a.expect("POST /compute/alpha"+group+`/resizeRequests {"name":"a","count":2,"queuingPolicy":{"validUntilDuration":{"seconds":"60"}}}`, 200)
		a.expect("GET /compute/alpha"+group+"/resizeRequests/a", 200, `"count":2`, "queuingPolicy")
		a.expect("GET /compute/beta"+group+"/resizeRequests/a", 200, `"count":2`, "!queuingPolicy", "/compute/beta/")
		a.expect("GET "+resize+"/a", 200, `"resizeBy":2`, `!"count"`)

		multi := strings.Replace(oneNode, `"node":`, `"multiNodeParams":{"nodeCount":2},"node":`, 1)
		a.expect("POST "+tpus+`?queuedResourceId=a {"provisioningModel":"FLEX_START",`+multi+"}", 200)
		a.expect("GET "+tpus+"/a", 200, "FLEX_START", "multiNodeParams", "!multisliceParams", `!"parent":"projects/p/`)
		a.expect("GET "+strings.Replace(tpus, "v2alpha1", "v2", 1)+"/a", 200, "!FLEX_START", "multisliceParams")
	})
}

func TestLists(t *testing.T) {
	run(t, func(a api) {
		for _, name := range []string{"c", "a", "b"} {
			a.expect("POST "+resize+` {"resizeBy":1,"name":"`+name+`"}`, 200)
		}
		a.expect("POST /capq/fail?name=b", 200)
		list := "GET " + resize + "?fields=items/name,nextPageToken&"
		token := field(a.expect(list+"maxResults=2", 200, `{"items":[{"name":"a"},{"name":"b"}],"nextPageToken"`), "nextPageToken")
		a.expect(list+"pageToken="+token, 200, `{"items":[{"name":"c"}]}`)
		a.expect(list+"orderBy=creationTimestamp+desc", 200, `[{"name":"b"},{"name":"a"},{"name":"c"}]`)
		a.expect(list+"filter="+url.QueryEscape(`(state != FAILED) AND (name != "a")`), 200, `[{"name":"c"}]`)
		a.expect(list+"filter="+url.QueryEscape(`name eq '[ab]'`), 200, `[{"name":"a"},{"name":"b"}]`)
	})
}

func TestRequestIDReplay(t *testing.T) {
	for forget, status := range map[bool]int{false: 200, true: 409} {
		run(t, func(a api) {
			a.SetAssumptions(capqtest.Assumptions{ForgetRequestIDs: forget})
			call := "POST " + resize + "?requestId=" + uuid + ` {"name":"a","resizeBy":1}`
			first := a.expect(call, 200, uuid, "RUNNING")
			if second := a.expect(call, status); !forget && second != first {
				t.Fatal(first, second)
			}
		})
	}
}

func TestTimePasses(t *testing.T) {
	run(t, func(a api) {
		a.expect("POST /capq/capacity?machines=2", 200)
		op := "/compute/v1" + zone + "/operations/" + field(a.expect("POST "+resize+` {"name":"a","resizeBy":2,"requestedRunDuration":{"seconds":"7200"}}`, 200), "name")
		a.expect("POST "+op+"/wait", 200, "DONE")
		a.expect("POST "+tpus+"?queuedResourceId=b {"+oneNode+"}", 200)
		a.expect("POST "+tpus+`?queuedResourceId=c {"queueingPolicy":{"validUntilDuration":"60s"},`+oneNode+"}", 200)
		a.expect("DELETE "+resize+"/a", 412, "conditionNotMet")

		a.expect("POST /capq/advance by=90m", 200)
		a.expect("GET "+op, 404, "notFound")
		a.expect("POST "+resize+"/a/cancel", 412)
		a.expect("GET "+tpus+"/b", 200, "WAITING_FOR_RESOURCES")
		a.expect("GET "+tpus+"/c", 200, "FAILED", `"code":4`)
		a.expect("GET /capq/billing", 200, "g-0001", "g-0002")

		time.Sleep(time.Hour)
		a.expect("GET /capq/machines", 200, `"cause":"expired"`)
		a.expect("DELETE "+tpus+"/b", 400, "not supported when state is ACTIVE", "FAILED_PRECONDITION")
		a.expect("DELETE "+strings.Replace(tpus, "queuedResources", "nodes/b", 1), 200)
		a.Advance(14*24*time.Hour - 3*time.Hour)
		a.expect("GET "+tpus+"/b", 200, "SUSPENDED", "USER")
		a.expect("GET "+resize+"/a", 200, "SUCCEEDED")
		a.Advance(time.Hour)
		a.expect("GET "+resize+"/a", 404)
		a.expect("GET /capq/history", 200, `"state":"GONE"`)
	})
}

func TestControlsOverHTTP(t *testing.T) {
	run(t, func(a api) {
		for _, call := range []string{
			"capacity", "capacity?machines=many", "capacity?machines=1&zones=a", "advance?by=-1h", "grant?name=absent",
			"inject?path=(", "inject?effect=melt", "inject?rate=2", "reboot",
		} {
			a.expect("POST /capq/"+call, 400)
		}
		for _, call := range []string{"timing?operation=0s&provisioning=0s", "capacity?zone=+Z1-A&machines=0", "quota?requests=1", "assumptions?list-lag=1m"} {
			a.expect("POST /capq/"+call, 200)
		}
		a.expect("POST "+tpus+"?queuedResourceId=a {"+oneNode+"}", 200)
		a.expect("POST "+tpus+"?queuedResourceId=b {"+oneNode+"}", 429, "QueuedResourcePerProjectPerZone")
		a.expect("POST /capq/quota?zone=zones/z1-a&requests=2", 200)
		a.expect("POST "+tpus+"?queuedResourceId=b {"+oneNode+"}", 200)
		a.expect("GET "+tpus, 200, "!name")
		a.expect("POST "+resize+` {"name":"a","resizeBy":1}`, 200)
		a.expect("POST /capq/estimate?zone=zones/Z1-a&at=2030-01-01T00:00:00Z", 200)
		a.expect("GET "+resize+"/a", 200, "2030-01-01")
		a.expect("POST /capq/grant?name=a", 400, "2 requests")
		a.expect("POST /capq/grant?name=queuedResources/a", 200)
		a.expect("POST /capq/preempt?name=queuedResources/a", 200)
		a.expect("GET "+tpus+"/a", 200, "SUSPENDING", "SERVICE")
		a.expect("POST /capq/show-state?name=resizeRequests/a&state=NEW", 200)

		a.expect("POST /capq/inject?method=GET&status=500&times=1", 200)
		a.expect("GET "+resize+"/a", 500)
		a.expect("GET "+resize+"/a", 200, "NEW")
		a.expect("POST /capq/inject", 200)
		a.expect("POST /capq/clear-faults", 200)
		a.expect("POST /capq/rate-limit?per-minute=1", 200)
		a.expect("GET "+resize, 200)
		a.expect("GET "+resize, 403, "rateLimitExceeded")
		a.Advance(time.Minute)
		a.expect("GET "+resize, 200)
		a.expect("GET /capq/calls", 200, `"status":500`, "!/capq/")
	})
}

func TestFaultsAtARateFollowTheSeed(t *testing.T) {
	statuses := func(seed uint64) (all string) {
		e := capqtest.New()
		e.Inject(capqtest.Fault{Rate: 0.3, Seed: seed})
		for range 1000 {
			w := httptest.NewRecorder()
			e.ServeHTTP(w, httptest.NewRequest("GET", resize, nil))
			all += fmt.Sprint(w.Code, " ")
		}
		return all
	}
	one, again, other := statuses(1), statuses(1), statuses(2)
	if n := strings.Count(one, "503"); one != again || one == other || n < 250 || n > 350 {
		t.Fatal(n, one == again, one == other)
	}
}

func TestBrokenConnectionsOnASocket(t *testing.T) {
	for _, effect := range []capqtest.Effect{capqtest.Drop, capqtest.Truncate} {
		e := capqtest.New()
		e.Inject(capqtest.Fault{Effect: effect, Committed: true})
		server := httptest.NewServer(e)
		resp, err := http.Post(server.URL+resize, "application/json", strings.NewReader(`{"name":"a","resizeBy":1}`))
		if err == nil {
			_, err = io.ReadAll(resp.Body)
			_ = resp.Body.Close()
		}
		if server.Close(); err == nil || len(e.Requests()) != 1 {
			t.Errorf("%s: %v, %v", effect, err, e.Requests())
		}
	}
}

// Every call, however malformed, is answered with JSON. This reaches the parsers of routes, masks, filters and bodies.
func FuzzCalls(f *testing.F) {
	f.Add("GET", resize, "fields=items(name,status/error),*&filter=(name+eq+a.*)(state+ne+'x')", "")
	f.Add("POST", tpus, "queuedResourceId=b", `{"queueingPolicy":{"validInterval":{}},`+oneNode+"}")
	f.Add("POST", queued, "", `{"name":"b","bulkInsertInstanceResource":{"count":2,"namePattern":"a#","instanceProperties":{}}}`)
	f.Add("POST", "/compute/v1"+group+"/deleteInstances", "", `{"instances":["zones/z1-a/instances/g-0001"]}`)
	for _, call := range []string{insertVM, insertTemplate, edit(insertSlice, `"g"`, `"s"`), "POST " + compute + group + "/resize?size=3 ", aggregated + "instances?fields=items/* "} {
		parts := strings.SplitN(call, " ", 3)
		path, query, _ := strings.Cut(parts[1], "?")
		f.Add(parts[0], path, query, parts[2])
	}
	f.Add("DELETE", tpus+"/a", "force=true", "")
	f.Fuzz(func(t *testing.T, method, path, query, body string) {
		run(t, func(a api) {
			a.expect("POST "+resize+` {"name":"a","resizeBy":1}`, 200)
			a.expect("POST "+tpus+"?queuedResourceId=a {"+oneNode+"}", 200)
			a.prepareSlice()
			a.Advance(time.Minute)
			w := httptest.NewRecorder()
			a.ServeHTTP(w, &http.Request{Method: method, URL: &url.URL{Path: path, RawQuery: query}, Body: io.NopCloser(strings.NewReader(body))})
			if !json.Valid(w.Body.Bytes()) || w.Code >= 500 {
				t.Fatal(w.Code, w.Body)
			}
			a.Advance(30 * 24 * time.Hour)
			a.expect("GET /capq/requests", 200)
		})
	})
}
