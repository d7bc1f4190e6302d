package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/claim"
)

// configMapStore is a [claim.Store] that keeps each record in a ConfigMap.
//
// The ConfigMaps are in the operator's namespace and have no owner. Beside their
// CapacityClaims, Kubernetes could delete them before the machines are released.
type configMapStore struct {
	kube      client.Client // must not read from a cache
	namespace string
}

const (
	configMapPrefix = "capq-"
	recordLabel     = "capq.example.com/record"
	recordKey       = "record.gz"
	// The resourceVersion will not do as a version: it stays the same if the bytes do.
	versionKey = "version"
	// maxCompressedSize keeps a ConfigMap under its limit of 1 MiB.
	maxCompressedSize = 1000 << 10
)

func (s configMapStore) Load(ctx context.Context, name string) ([]byte, string, error) {
	stored, err := s.get(ctx, name)
	if err != nil || stored.Data[versionKey] == "" {
		return nil, "", err
	}
	record, err := decompress(stored.BinaryData[recordKey])
	if err != nil {
		return nil, "", fmt.Errorf("ConfigMap %s/%s is damaged: %w", s.namespace, stored.Name, err)
	}
	return record, stored.Data[versionKey], nil
}

func (s configMapStore) Swap(ctx context.Context, name, version string, record []byte) (string, error) {
	compressed, err := compress(record)
	if err != nil {
		return "", err
	}
	stored, err := s.get(ctx, name)
	if err != nil {
		return "", err
	}
	if stored.Data[versionKey] != version {
		return "", claim.ErrConflict
	}

	// From here on, the resourceVersion catches any change since the get.
	if record == nil && version == "" {
		return "", nil
	}
	if record == nil {
		return "", asConflict(s.kube.Delete(ctx, stored, client.Preconditions{ResourceVersion: &stored.ResourceVersion}))
	}
	newVersion := rand.Text()
	stored.Data = map[string]string{versionKey: newVersion}
	stored.BinaryData = map[string][]byte{recordKey: compressed}
	if version == "" {
		err = s.kube.Create(ctx, stored)
	} else {
		err = s.kube.Update(ctx, stored)
	}
	if err != nil {
		return "", asConflict(err)
	}
	return newVersion, nil
}

func (s configMapStore) Names(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
		err := s.kube.List(ctx, &list, client.InNamespace(s.namespace), client.HasLabels{recordLabel})
		if err == nil && len(list.Items) == 0 {
			err = s.checkNamespace(ctx)
		}
		if err != nil {
			yield("", err)
			return
		}
		for _, item := range list.Items {
			name, hasPrefix := strings.CutPrefix(item.Name, configMapPrefix)
			if hasPrefix && claim.CheckName(name) == nil && !yield(name, nil) {
				return
			}
		}
	}
}

// get returns a record's ConfigMap or, if there is none, an empty one to create.
func (s configMapStore) get(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	err := claim.CheckName(name)
	if err != nil {
		return nil, err
	}
	key := client.ObjectKey{Namespace: s.namespace, Name: configMapPrefix + name}
	var stored corev1.ConfigMap
	err = s.kube.Get(ctx, key, &stored)
	switch {
	case apierrors.IsNotFound(err):
		meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: map[string]string{recordLabel: "true"}}
		return &corev1.ConfigMap{ObjectMeta: meta}, s.checkNamespace(ctx)
	case err != nil:
		return nil, err
	case stored.Data[versionKey] == "" || !metav1.HasLabel(stored.ObjectMeta, recordLabel):
		return nil, fmt.Errorf("ConfigMap %s is damaged, or is not the record of a claim", key)
	}
	return &stored, nil
}

// checkNamespace keeps a mistyped namespace from looking like a store with no claims.
func (s configMapStore) checkNamespace(ctx context.Context) error {
	return s.kube.Get(ctx, client.ObjectKey{Name: s.namespace}, &corev1.Namespace{})
}

// asConflict recognises each way in which Kubernetes says that someone else wrote first.
func asConflict(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", claim.ErrConflict, err)
	}
	return err
}

func compress(record []byte) ([]byte, error) {
	if len(record) > claim.MaxRecordSize {
		return nil, tooLarge("bytes", len(record), claim.MaxRecordSize)
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(record)
	err = errors.Join(err, writer.Close())
	if compressed.Len() > maxCompressedSize {
		return nil, tooLarge("bytes when compressed", compressed.Len(), maxCompressedSize)
	}
	return compressed.Bytes(), err
}

func decompress(compressed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	record, err := io.ReadAll(io.LimitReader(reader, claim.MaxRecordSize+1))
	if len(record) > claim.MaxRecordSize {
		return nil, errors.New("it is too large to be the record of a claim")
	}
	return record, err
}

func tooLarge(unit string, size, limit int) error {
	return &capq.Error{Field: "record", Message: fmt.Sprintf("the record has %d %s, and the limit is %d", size, unit, limit)}
}
