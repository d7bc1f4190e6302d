package gcsstore_test

import (
	"errors"
	"net/http"
	"slices"
	"testing"

	"cloud.google.com/go/storage"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/claim/gcsstore"
	"github.com/capq-go/capq/claim/storetest"
)

func TestConformance(t *testing.T) {
	p := newProxy(t)
	storetest.Run(t, func(t *testing.T) claim.Store { return gcsstore.New(p.bucket, t.Name()) })
}

func create(t *testing.T, store claim.Store, name string) (version string) {
	t.Helper()
	version, err := store.Swap(t.Context(), name, "", []byte("first"))
	must(t, err)
	return version
}

func wantRecord(t *testing.T, store claim.Store, name, want string) {
	t.Helper()
	record, _, err := store.Load(t.Context(), name)
	if err != nil || string(record) != want {
		t.Errorf("Load(%q) = %q, %v; want %q", name, record, err, want)
	}
}

func TestOnTheWire(t *testing.T) {
	p := newProxy(t)
	store := gcsstore.New(p.bucket, "claims")
	version := create(t, store, "job")
	object, err := p.bucket.Object("claims/job.claim").Attrs(t.Context())
	must(t, err)
	if object.CacheControl != "no-store" {
		t.Errorf("the record may be cached: Cache-Control is %q", object.CacheControl)
	}

	p.spoil()
	_, err = store.Swap(t.Context(), "job", version, nil)
	must(t, err)
	changes := p.seenChanges()
	// With generation=, a bucket that keeps old versions would delete one of those.
	if len(changes) != 1 || changes[0].Query().Get("ifGenerationMatch") != version || changes[0].Query().Has("generation") {
		t.Errorf("the delete of version %s was sent as %v", version, changes)
	}
}

func TestPrefixesAndForeignObjects(t *testing.T) {
	p := newProxy(t)
	for _, foreign := range []string{"team/", "team/notes", "team/Job.claim", "team/job.claim.bak", "team/sub/deep.claim", "team-b/other.claim"} {
		must(t, p.bucket.Object(foreign).NewWriter(t.Context()).Close())
	}
	create(t, gcsstore.New(p.bucket, "team"), "job")
	create(t, gcsstore.New(p.bucket, ""), "top")
	create(t, gcsstore.New(p.bucket, "a b?#%2F"), "odd")
	for prefix, want := range map[string]string{"team": "job", "team/": "job", "/team/": "job", "": "top", "/": "top", "a b?#%2F": "odd"} {
		store := gcsstore.New(p.bucket, prefix)
		wantRecord(t, store, want, "first")
		var names []string
		for name, err := range store.Names(t.Context()) {
			must(t, err)
			names = append(names, name)
		}
		if !slices.Equal(names, []string{want}) {
			t.Errorf("under %q, Names = %q, want only %q", prefix, names, want)
		}
	}
}

func TestMissingBucketIsAnError(t *testing.T) {
	store := gcsstore.New(newProxy(t).client.Bucket("missing"), "claims")
	results := map[string]error{"Names": nil}
	_, _, results["Load"] = store.Load(t.Context(), "job")
	_, results["a delete"] = store.Swap(t.Context(), "job", "1", nil)
	_, results["a delete of nothing"] = store.Swap(t.Context(), "job", "", nil)
	for _, err := range store.Names(t.Context()) {
		results["Names"] = err
	}
	for call, err := range results {
		if !errors.Is(err, storage.ErrBucketNotExist) || errors.Is(err, claim.ErrConflict) || errors.Is(err, capq.ErrNotFound) {
			t.Errorf("%s returned %v", call, err)
		}
	}
}

func TestLostReplies(t *testing.T) {
	p := newProxy(t)
	store := gcsstore.New(p.bucket, "")
	for name, record := range map[string][]byte{"update": []byte("second"), "delete": nil} {
		version := create(t, store, name)
		p.spoil(p.loseReply)
		_, err := store.Swap(t.Context(), name, version, record)
		if !errors.Is(err, claim.ErrConflict) {
			t.Errorf("the retried %s returned %v, want ErrConflict", name, err)
		}
		wantRecord(t, store, name, string(record))
	}

	p.spoil(p.loseReply)
	_, err := store.Swap(t.Context(), "create", "", []byte("first"))
	if err == nil || len(p.seenChanges()) != 1 {
		t.Errorf("a create that may have landed was sent %d times, and returned %v", len(p.seenChanges()), err)
	}
	wantRecord(t, store, "create", "first")
}

func TestRefusals(t *testing.T) {
	p := newProxy(t)
	store := gcsstore.New(p.bucket, "")
	p.spoil(refuse(http.StatusTooManyRequests))
	version := create(t, store, "job")

	p.spoil(refuse(http.StatusServiceUnavailable))
	version, err := store.Swap(t.Context(), "job", version, []byte("second"))
	must(t, err)

	for _, status := range []int{http.StatusForbidden, http.StatusNotFound, http.StatusServiceUnavailable} {
		p.spoil(slices.Repeat([]http.HandlerFunc{refuse(status)}, 100)...)
		_, err = store.Swap(t.Context(), "job", version, []byte("third"))
		if err == nil || errors.Is(err, claim.ErrConflict) || len(p.seenChanges()) > 6 {
			t.Errorf("after %d replies of %d, got %v", len(p.seenChanges()), status, err)
		}
	}
	wantRecord(t, store, "job", "second")
}
