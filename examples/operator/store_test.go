package main

import (
	"bytes"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/claim/storetest"
)

func TestStore(t *testing.T) {
	c := startCluster(t)
	emptyStore := func(t *testing.T) claim.Store {
		must(t, c.admin.DeleteAllOf(t.Context(), &corev1.ConfigMap{}, client.InNamespace("capq-system")))
		return c.store()
	}
	storetest.Run(t, emptyStore)

	t.Run("a record larger than a ConfigMap fits if it compresses", func(t *testing.T) {
		store := emptyStore(t)
		record := bytes.Repeat([]byte(`{"resource":"projects/demo/zones/us-east5-b"}`), 200_000)
		_, err := store.Swap(t.Context(), "pool", "", record)
		must(t, err)
		loaded, _, err := store.Load(t.Context(), "pool")
		if err != nil || !bytes.Equal(loaded, record) {
			t.Errorf("loaded %d of %d bytes: %v", len(loaded), len(record), err)
		}
	})

	t.Run("a foreign ConfigMap is neither listed nor changed", func(t *testing.T) {
		store := emptyStore(t)
		meta := metav1.ObjectMeta{Namespace: "capq-system", Name: "capq-settings"}
		must(t, c.admin.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"version": "1"}}))
		for name, err := range store.Names(t.Context()) {
			t.Errorf("Names yielded %q, %v", name, err)
		}
		_, err := store.Swap(t.Context(), "settings", "1", nil)
		if err == nil || errors.Is(err, claim.ErrConflict) {
			t.Errorf("Swap returned %v", err)
		}
	})

	t.Run("a missing namespace is an error", func(t *testing.T) {
		_, _, err := configMapStore{kube: c.admin, namespace: "mistyped"}.Load(t.Context(), "job")
		if err == nil {
			t.Error("Load said that there is no record")
		}
	})
}
