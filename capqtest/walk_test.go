package capqtest_test

import (
	"math/rand/v2"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/capq-go/capq/capqtest"
)

// After any calls in any order, deleting everything leaves nothing, and frees exactly the capacity that there was.
func TestAnyOrderOfCallsKeepsTheBooks(t *testing.T) {
	const capacity = 5
	slice := func(call string) string {
		return edit(call, `"g"`, `"s"`, "Managers/g", "Managers/s", "Templates/t", "Templates/tpu")
	}
	teardown := []string{"DELETE " + vms + "/a", "DELETE " + compute + group, slice("DELETE " + compute + group)}
	calls := append([]string{
		insertVM, edit(insertVM, waiting, "", flex, spot), insertGroup, slice(insertSlice),
		edit(insertResize, `"a"`, `"r"`), edit(insertResize, `"a"`, `"named"`, `"resizeBy":2`, `"instances":[{"name":"a"},{"name":"b"}]`),
		"POST " + resize + "/r/cancel", "DELETE " + resize + "/r", "DELETE " + resize + "/named",
		"POST " + compute + group + `/deleteInstances {"instances":["zones/z1-a/instances/a"]}`,
		"POST " + compute + group + "/resize?size=1", "POST " + compute + group + "/resize?size=3",
		slice("POST " + compute + group + "/resize?size=0"), slice("POST " + compute + group + "/resize?size=4"),
		"POST /capq/delete-machine?name=s-0001", "POST /capq/preempt-machine?name=b",
	}, teardown...)
	for _, name := range []string{"a", "r", "s", "named", "g-0001"} {
		calls = append(calls, "POST /capq/grant?name="+name, "POST /capq/fail?name="+name, "POST /capq/preempt?name="+name)
	}
	pauses := []time.Duration{0, 0, 100 * time.Millisecond, 600 * time.Millisecond, 2 * time.Second, 31 * time.Minute}
	for seed := range uint64(200) {
		run(t, func(a api) {
			random := rand.New(rand.NewPCG(seed, 0))
			either := func() bool { return random.IntN(2) == 0 }
			a.SetAssumptions(capqtest.Assumptions{EntriesRemain: either(), HiddenProvisioning: either(), SliceQueuesAgain: either(),
				WaitingSliceHasVMs: either(), PendingDeleteTakes: time.Duration(random.IntN(2)) * time.Second})
			a.SetCapacity("", capacity)
			a.finish(insertTemplate)
			a.prepareSlice(`"name":"t"`, `"name":"tpu"`)
			send := func(call string) { a.ServeHTTP(httptest.NewRecorder(), request(call)) }
			for range 80 {
				send(calls[random.IntN(len(calls))])
				time.Sleep(pauses[random.IntN(len(pauses))])
			}
			time.Sleep(time.Minute)
			for _, call := range teardown {
				send(call)
			}
			time.Sleep(time.Minute)
			a.expect("GET "+vms, 200, "!items")
			a.expect(aggregated+"instanceGroupManagers", 200, "!targetSize")
			if len(a.Requests())+len(a.Billing()) > 0 {
				t.Fatal(seed, a.Requests(), a.Billing())
			}
			a.finish(edit(insertGroup, `"targetSize":0`, `"targetSize":9`))
			time.Sleep(time.Minute)
			if len(a.Billing()) != capacity {
				t.Fatal(seed, a.Billing())
			}
		})
	}
}
