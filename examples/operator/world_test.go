package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/claim"
)

const (
	claimCount = 50
	firstZone  = "us-east5-b"
	secondZone = "europe-west4-a"
)

var (
	spotTPU = Candidate{TPU: "v6e-8", Tier: tierSpot}
	oneVM   = Candidate{MachineType: "a3-highgpu-8g", Image: "debian-12"}
	twoVMs  = Candidate{MachineType: "a3-highgpu-8g", Image: "debian-12", VMs: 2}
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

// newObject asks for one grant of a kind, in either zone.
func newObject(name string, kind Candidate) *CapacityClaim {
	first, second := kind, kind
	first.Zone, second.Zone = firstZone, secondZone
	return &CapacityClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       Spec{Candidates: []Candidate{first, second}},
	}
}

func (w world) objects(t *testing.T) []CapacityClaim {
	var list CapacityClaimList
	must(t, w.admin.List(t.Context(), &list))
	return list.Items
}

// billing returns the names of the machines that bill, sorted.
func (w world) billing() (names []string) {
	for _, machine := range w.cloud.Billing() {
		names = append(names, machine.Name)
	}
	slices.Sort(names)
	return names
}

// scaleAll does what kubectl scale does.
func (w world) scaleAll(t *testing.T, count int32) {
	for _, object := range w.objects(t) {
		scale := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: count}}
		must(t, w.admin.SubResource("scale").Update(t.Context(), &object, client.WithSubResourceBody(scale)))
	}
}

// waitUntilQueued returns the requests, once each claim waits in both zones.
func (w world) waitUntilQueued(t *testing.T) (queued []string) {
	eventually(t, "every claim waits in both zones", func() error {
		queued = nil
		for _, object := range w.objects(t) {
			if object.Status.Phase != claim.Waiting || len(object.Status.Waiting) != 2 {
				return fmt.Errorf("%s has status %+v", object.Name, object.Status)
			}
			for _, request := range object.Status.Waiting {
				queued = append(queued, request.Resource)
			}
		}
		return wantCount("requests", len(w.cloud.Requests()), 2*claimCount)
	})
	return queued
}

// waitUntilReady returns the grants, once each claim shows count and the cloud has those alone.
func (w world) waitUntilReady(t *testing.T, count int) (grants []string) {
	eventually(t, fmt.Sprint("every claim holds ", count), func() error {
		grants = nil
		machines := map[string]bool{} // The workers of a TPU slice share a name.
		for _, object := range w.objects(t) {
			status := object.Status
			if status.Phase != claim.Ready || status.Granted != count || status.ObservedGeneration != object.Generation {
				return fmt.Errorf("%s has status %+v", object.Name, status)
			}
			for _, grant := range status.Grants {
				grants = append(grants, grant.Resource)
				for _, machine := range grant.Machines {
					machines[machine.Name] = true
				}
			}
		}
		if !slices.Equal(slices.Sorted(maps.Keys(machines)), w.billing()) {
			return fmt.Errorf("the %d machines shown are not the %d that bill", len(machines), len(w.billing()))
		}
		return errors.Join(wantCount("grants", len(grants), count*claimCount), wantCount("requests", len(w.cloud.Requests()), len(grants)))
	})
	return grants
}

func (w world) wantNothingLeft(t *testing.T) {
	t.Helper()
	must(t, errors.Join(wantCount("machines", len(w.cloud.Billing()), 0), wantCount("requests", len(w.cloud.Requests()), 0)))
	for _, name := range w.cloud.Resources() {
		t.Errorf("%s is left", name)
	}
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
