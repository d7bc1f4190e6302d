package main

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// CapacityClaim asks for machines, and holds them until it is deleted.
// config/crd.yaml has its schema, and says what each field means.
type CapacityClaim struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec is what a CapacityClaim asks for.
type Spec struct {
	Count      int         `json:"count,omitempty"`
	Renew      bool        `json:"renew,omitempty"`
	GiveBack   []string    `json:"giveBack,omitempty"`
	Candidates []Candidate `json:"candidates"`
}

// Candidate is one way to get a grant.
type Candidate struct {
	Zone        string          `json:"zone"`
	TPU         string          `json:"tpu,omitempty"`
	MachineType string          `json:"machineType,omitempty"`
	Image       string          `json:"image,omitempty"`
	VMs         int             `json:"vms,omitempty"`
	Tier        string          `json:"tier,omitempty"`
	RunDuration metav1.Duration `json:"runDuration,omitzero"`
}

// CapacityClaimList is the reply to a list of CapacityClaims.
type CapacityClaimList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []CapacityClaim `json:"items"`
}

// claimName is made from the UID, so a new object with an old name is a new claim.
func (c *CapacityClaim) claimName() string { return "k8s-" + string(c.UID) }

func (c *CapacityClaim) clone() *CapacityClaim {
	clone := *c
	c.DeepCopyInto(&clone.ObjectMeta)
	clone.Spec.GiveBack = slices.Clone(c.Spec.GiveBack)
	clone.Spec.Candidates = slices.Clone(c.Spec.Candidates)
	clone.Status.State = c.Status.Clone()
	return &clone
}

// DeepCopyObject implements [runtime.Object].
func (c *CapacityClaim) DeepCopyObject() runtime.Object { return c.clone() }

// DeepCopyObject implements [runtime.Object].
func (l *CapacityClaimList) DeepCopyObject() runtime.Object {
	clone := &CapacityClaimList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		clone.Items = append(clone.Items, *item.clone())
	}
	return clone
}

// newScheme knows the built-in kinds and CapacityClaim.
func newScheme() *runtime.Scheme {
	version := schema.GroupVersion{Group: "capq.example.com", Version: "v1alpha1"}
	kinds := runtime.NewScheme()
	utilruntime.Must(scheme.AddToScheme(kinds))
	kinds.AddKnownTypes(version, &CapacityClaim{}, &CapacityClaimList{})
	metav1.AddToGroupVersion(kinds, version)
	return kinds
}
