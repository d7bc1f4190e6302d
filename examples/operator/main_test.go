package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/internal/testbin"
)

func TestMain(m *testing.M) { testbin.Main(m, main) }

const (
	claimCount = 50
	firstZone  = "us-east5-b"
	secondZone = "europe-west4-a"
)

// A world is a cluster and an emulated cloud.
type world struct {
	*cluster
	cloud *capqtest.Emulator
}

func newWorld(t *testing.T) world {
	w := world{cluster: startCluster(t), cloud: capqtest.New()}
	w.cloud.SetTiming(capqtest.Timing{})
	return w
}

func TestReplicasThroughAWholeLife(t *testing.T) {
	w := newWorld(t)
	w.cloud.SetCapacity("", 0)
	server := httptest.NewServer(w.cloud)
	t.Cleanup(server.Close)
	stopA := w.startOperator(t, server.URL)
	stopB := w.startOperator(t, server.URL)

	for i := range claimCount {
		must(t, w.admin.Create(t.Context(), newObject(fmt.Sprint("job-", i), 1)))
	}
	eventually(t, "every claim waits in both zones", func() error { return w.checkWaiting(t) })
	queued := w.requests()

	// One replica is killed in mid-wait, and another takes its place.
	stopA(os.Kill)
	w.startOperator(t, server.URL)
	w.cloud.SetCapacity(secondZone, capqtest.Unlimited)
	first := w.waitUntilReady(t, 1)
	wantAmong(t, "the grants", first, "the requests that were queued before the kill", queued)

	w.scaleAll(t, 3)
	raised := w.waitUntilReady(t, 3)
	wantAmong(t, "the first grants", first, "those at a count of 3", raised)

	// A redeploy overlaps a change of spec.
	w.scaleAll(t, 2)
	stopB(syscall.SIGTERM)
	w.startOperator(t, server.URL)
	lowered := w.waitUntilReady(t, 2)
	wantAmong(t, "the first grants", first, "those at a count of 2", lowered)
	wantAmong(t, "the grants at a count of 2", lowered, "those at 3", raised)

	must(t, w.admin.DeleteAllOf(t.Context(), &CapacityClaim{}, client.InNamespace("default")))
	eventually(t, "every claim is gone", func() error {
		return wantCount("claims", len(w.objects(t)), 0)
	})
	w.wantNothingLeft(t)
	t.Logf("%d machines ran, for %d grants", len(w.cloud.Machines()), len(raised))
}

// startOperator runs the operator as a process. The result stops it with a signal.
func (w world) startOperator(t *testing.T, emulatorURL string) (stop func(os.Signal)) {
	cmd := testbin.Command(t, "-project=demo", "-max-recheck=3s", "-kubeconfig="+w.kubeconfig)
	cmd.Env = append(cmd.Env, "CAPQ_EMULATOR_HOST="+strings.TrimPrefix(emulatorURL, "http://"))
	var log bytes.Buffer
	cmd.Stderr = &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The test may have waited already.
		if t.Failed() || strings.Contains(log.String(), "DATA RACE") {
			t.Errorf("the end of an operator's log:\n%s", log.Bytes()[max(0, log.Len()-10_000):])
		}
	})
	return func(signal os.Signal) {
		must(t, cmd.Process.Signal(signal))
		err := cmd.Wait()
		if signal != os.Kill {
			must(t, err)
		}
	}
}

func newObject(name string, count int) *CapacityClaim {
	return &CapacityClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: Spec{Count: count, Candidates: []Candidate{
			{Zone: firstZone, TPU: "v6e-8", Tier: tierSpot},
			{Zone: secondZone, TPU: "v6e-8", Tier: tierSpot},
		}},
	}
}

func (w world) objects(t *testing.T) []CapacityClaim {
	var list CapacityClaimList
	must(t, w.admin.List(t.Context(), &list))
	return list.Items
}

func (w world) requests() (names []string) {
	for _, request := range w.cloud.Requests() {
		names = append(names, request.Request)
	}
	return names
}

// billing returns the requests that have machines, sorted.
func (w world) billing() []string {
	names := map[string]bool{}
	for _, machine := range w.cloud.Billing() {
		names[machine.Request] = true
	}
	return slices.Sorted(maps.Keys(names))
}

// scaleAll does what kubectl scale does.
func (w world) scaleAll(t *testing.T, count int32) {
	for _, object := range w.objects(t) {
		scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: count}}
		must(t, w.admin.SubResource("scale").Update(t.Context(), &object, client.WithSubResourceBody(scale)))
	}
}

func (w world) checkWaiting(t *testing.T) error {
	for _, object := range w.objects(t) {
		if object.Status.Phase != claim.Waiting || len(object.Status.Waiting) != 2 {
			return fmt.Errorf("%s has status %+v", object.Name, object.Status)
		}
	}
	return wantCount("requests", len(w.requests()), 2*claimCount)
}

// waitUntilReady returns the grants, once each claim shows count and the cloud has those alone.
func (w world) waitUntilReady(t *testing.T, count int) (grants []string) {
	eventually(t, fmt.Sprint("every claim holds ", count), func() error {
		grants = nil
		for _, object := range w.objects(t) {
			status := object.Status
			if status.Phase != claim.Ready || status.Granted != count || status.ObservedGeneration != object.Generation {
				return fmt.Errorf("%s has status %+v", object.Name, status)
			}
			for _, grant := range status.Grants {
				grants = append(grants, grant.Resource)
			}
		}
		slices.Sort(grants)
		if !slices.Equal(grants, w.billing()) {
			return fmt.Errorf("the %d grants are not the %d requests that bill", len(grants), len(w.billing()))
		}
		return errors.Join(wantCount("grants", len(grants), count*claimCount), wantCount("requests", len(w.requests()), len(grants)))
	})
	return grants
}

func (w world) wantNothingLeft(t *testing.T) {
	t.Helper()
	must(t, errors.Join(wantCount("machines", len(w.cloud.Billing()), 0), wantCount("requests", len(w.requests()), 0)))
	for name, err := range w.store().Names(t.Context()) {
		t.Errorf("a record is left: %q, %v", name, err)
	}
}

func wantAmong(t *testing.T, what string, some []string, where string, all []string) {
	t.Helper()
	for _, name := range some {
		if !slices.Contains(all, name) {
			t.Fatalf("%s is one of %s, but not of %s", name, what, where)
		}
	}
}

func wantCount(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("there are %d %s, want %d", got, what, want)
	}
	return nil
}
