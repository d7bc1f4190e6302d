package capqtest_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/capq-go/capq/capqtest"
)

const (
	flex     = `"scheduling":{"provisioningModel":"FLEX_START","maxRunDuration":{"seconds":"3600"},"instanceTerminationAction":"DELETE","onHostMaintenance":"TERMINATE"}`
	spot     = `"scheduling":{"provisioningModel":"SPOT"}`
	hardware = `"disks":[{"boot":true,"autoDelete":true,"initializeParams":{"sourceImage":"i"}}],"networkInterfaces":[{"network":"global/networks/default"}]`
	waiting  = `"params":{"requestValidForDuration":{"seconds":"600"}},`
	insertVM = "POST " + vms + ` {"name":"a","machineType":"zones/z1-a/machineTypes/a3-highgpu-8g",` + waiting + hardware + "," + flex + "}"
)

// edit returns text with each old part replaced by the new one that follows it.
func edit(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

// operation makes a call, and returns the path of its operation.
func (a api) operation(call string) string {
	a.Helper()
	return strings.TrimPrefix(field(a.expect(call, 200), "selfLink"), "https://www.googleapis.com")
}

// finish makes a call, and requires its operation to succeed.
func (a api) finish(call string) {
	a.Helper()
	a.expect("POST "+a.operation(call)+"/wait", 200, "DONE", `!"error"`)
}

func (a api) hasHistory(want string) {
	a.Helper()
	var states []string
	for _, event := range a.History() {
		states = append(states, event.State)
	}
	if strings.Join(states, " ") != want {
		a.Fatalf("the history is %v, want %s", states, want)
	}
}

func TestAVMWaitsRunsAndExpires(t *testing.T) {
	run(t, func(a api) {
		a.SetCapacity("", 0)
		op := a.operation(edit(insertVM, `default"`, `default","accessConfigs":[{}]`))
		id := field(a.expect("GET "+vms+"/a", 200, "PENDING", "!natIP", "!params", "!initializeParams"), "id")
		a.expect("POST "+op+"/wait", 200, "RUNNING", `"progress":0`, `"targetId":"`+id)
		a.expect(insertVM, 409)

		began := time.Now()
		time.AfterFunc(time.Minute, func() { a.SetCapacity("", 1) })
		a.expect("POST "+op+"/wait", 200, "DONE", `!"error"`)
		if time.Since(began) != 61*time.Second {
			t.Fatal("the wait ended after", time.Since(began))
		}
		a.expect("GET "+vms+"/a", 200, "RUNNING", "natIP", "terminationTimestamp", "nvidia-h100-80gb")
		time.Sleep(61 * time.Minute)
		a.expect("GET "+vms+"/a", 404)
		a.expect("GET "+compute+zone+"/operations?filter="+url.QueryEscape(`targetLink="https://www.googleapis.com`+vms+`/a"`), 200, "deferredDelete")
		a.expect("GET /capq/resources", 200, "[]")
		a.hasHistory("CREATING PENDING PROVISIONING STAGING RUNNING STOPPING GONE")
	})
}

func TestWhyAVMNeverRan(t *testing.T) {
	const stockout = "ZONE_RESOURCE_POOL_EXHAUSTED"
	for name, test := range map[string]struct{ insert, before, after, says string }{
		"deadline": {insertVM, "", "", stockout},
		"silent":   {insertVM, "POST /capq/assumptions?silent-deadline=true", "", `!"error"`},
		"no wait":  {edit(insertVM, waiting, ""), "", "", stockout},
		"spot":     {edit(insertVM, waiting, "", flex, spot), "", "", stockout},
		"quota":    {insertVM, "POST /capq/quota?requests=0", "", "QUOTA_EXCEEDED"},
		"fault":    {insertVM, "POST /capq/inject?effect=fail-operation&code=ODD&times=1", "", "ODD"},
		"failed":   {insertVM, "", "POST /capq/fail?name=a&code=ODD", "ODD"},
		"deleted":  {insertVM, "", "DELETE " + vms + "/a", "OPERATION_CANCELED_BY_USER"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(a api) {
				a.SetCapacity("", 0)
				if test.before != "" {
					a.expect(test.before, 200)
				}
				op := a.operation(test.insert)
				if test.after != "" {
					a.expect(test.after, 200)
				}
				time.Sleep(10 * time.Minute)
				a.SetCapacity("", capqtest.Unlimited)
				a.expect("GET "+op, 200, "DONE", test.says)
				a.expect("GET "+vms, 200, "!items")
				a.expect("GET /capq/requests", 200, "[]")
				a.expect("GET /capq/machines", 200, "[]")
			})
		})
	}
}

func TestASlowDeleteLetsAPendingVMStart(t *testing.T) {
	run(t, func(a api) {
		a.expect("POST /capq/assumptions?pending-delete-takes=5m", 200)
		a.SetCapacity("", 0)
		a.expect(insertVM, 200)
		op := a.operation("DELETE " + vms + "/a")
		a.expect("POST "+op+"/wait", 200, "RUNNING")
		a.expect("GET "+vms+"/a", 200, "PENDING")
		a.ok(a.ShowState("a", "NEW"))
		a.expect("GET "+vms+"/a", 200, "NEW")
		a.ok(a.Grant("a"))
		a.expect("POST "+op+"/wait", 200, "RUNNING")
		a.expect("GET /capq/billing", 200, `"name":"a"`)
		a.expect("POST "+op+"/wait", 200, "DONE")
		a.expect("GET "+vms+"/a", 404)
	})
}

func TestWhatAVMLeavesBehind(t *testing.T) {
	run(t, func(a api) {
		insert := edit(insertVM, waiting, "", flex, spot, `"autoDelete":true,`, "")
		a.finish(insert)
		a.ok(a.Preempt("a"))
		time.Sleep(time.Minute)
		a.expect("GET "+vms+"/a", 200, "TERMINATED")
		a.expect("GET "+compute+zone+"/operations?filter=operationType=compute.instances.preempted", 200, "/instances/a")
		a.finish("DELETE " + vms + "/a")
		a.hasHistory("CREATING PROVISIONING STAGING RUNNING STOPPING TERMINATED GONE")
		a.expect("GET /capq/resources", 200, `["projects/p/zones/z1-a/disks/a"]`)
		a.expect(insert, 409, "disks/a")
		a.finish("DELETE " + compute + zone + "/disks/a")
		a.finish(insert)
	})
}

func TestVMRefusals(t *testing.T) {
	const standard = `"scheduling":{"onHostMaintenance":"TERMINATE"}`
	run(t, func(a api) {
		a.expect("POST /capq/machine-type?name=g2-standard-4&zones=z1-b,z1-c", 200)
		for text, edits := range map[string][]string{
			"90 to 7200":                   {`"600"`, `"89"`},
			"600 to 604800":                {`"3600"`, `"599"`},
			"instanceTerminationAction':":  {`"instanceTerminationAction":"DELETE",`, ""},
			"must be TERMINATE":            {"TERMINATE", "MIGRATE"},
			"not offered for a4x":          {"a3-highgpu-8g", "a4x-highgpu-4g"},
			"not offered for n1":           {"a3-highgpu-8g", "n1-standard-8"},
			"STANDARD is not offered":      {"a3-highgpu-8g", "a4-highgpu-8g", waiting, "", flex, standard},
			"only with a limit on the run": {waiting, "", flex, edit(standard, "{", `{"instanceTerminationAction":"DELETE",`)},
			"does not exist in zone":       {"a3-highgpu-8g", "g2-standard-4"},
			"URL of a machine type":        {`"zones/z1-a/machineTypes/`, `"`},
			"threadsPerCore":               {"a3-highgpu-8g", "ct6e-standard-8t"},
			"only for the FLEX_START":      {flex, spot},
			"a specific reservation":       {waiting, "", "FLEX_START", "RESERVATION_BOUND"},
			"boot disk":                    {`"boot":true,`, ""},
		} {
			a.expect(edit(insertVM, edits...), 400, text)
		}
		a.expect("GET /capq/requests", 200, "[]")
		a.finish(edit(insertVM, "a3-highgpu-8g", "a9-unheard-1g"))
		a.finish(edit(insertVM, `"name":"a"`, `"name":"b"`, waiting, "", flex, standard))
		a.finish(edit(insertVM, `"name":"a"`, `"name":"c"`, "FLEX_START", "RESERVATION_BOUND", waiting,
			`"reservationAffinity":{"consumeReservationType":"SPECIFIC_RESERVATION","key":"compute.googleapis.com/reservation-name","values":["r"]},`))
	})
}
