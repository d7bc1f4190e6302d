package main

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/claim"
)

// errOutdated matches capq.ErrInvalid, as a claim tries again after any other error of its store.
var errOutdated = fmt.Errorf("%w: the CapacityClaim has changed since it was read", capq.ErrInvalid)

// fencedStore refuses to write once the object that a pass began with has changed.
//
// The last Ensure wins, and a replica may stall between reading a spec and calling
// it. Unfenced, that replica could restore an old, lower count, which destroys
// machines, or queue for an object that is gone. A claim writes before it acts, so
// to stop its writes is enough.
type fencedStore struct {
	claim.Store
	kube   client.Reader
	object *CapacityClaim
}

func (s fencedStore) Swap(ctx context.Context, name, version string, record []byte) (string, error) {
	var current CapacityClaim
	err := s.kube.Get(ctx, client.ObjectKeyFromObject(s.object), &current)
	if err != nil && !apierrors.IsNotFound(err) {
		return "", err
	}
	// A deletion raises the generation too, and an object that is gone has no UID.
	if current.UID != s.object.UID || current.Generation != s.object.Generation {
		return "", errOutdated
	}
	return s.Store.Swap(ctx, name, version, record)
}
