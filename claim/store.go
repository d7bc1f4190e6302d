package claim

import (
	"context"
	"errors"
	"iter"

	"github.com/capq-go/capq/internal/storerules"
)

// A Store keeps one record for each claim. Processes that share a store share
// its claims. Use [Dir] on one machine, package gcsstore on many, or write your
// own and check it with package storetest.
//
// A store is safe for concurrent use, and keeps none of the caller's slices. A
// call whose context has already ended changes nothing and returns the context's
// error. A name that fails [CheckName], or a record that is too large, is
// [capq.ErrInvalid].
//
// A claim tries again after any error but ErrInvalid, [capq.ErrPermission] and [fs.ErrPermission].
type Store interface {
	// Load returns a record and its version, or nil and "" if there is none.
	// It sees every Swap that has returned, so it must not read from a cache.
	// A store that cannot tell whether there is a record returns an error.
	Load(ctx context.Context, name string) (record []byte, version string, err error)

	// Swap writes a record only if the stored one is still at version, where ""
	// stands for none. Otherwise it returns [ErrConflict]. A nil record deletes,
	// and the new version is then "". An empty record is a record like any other.
	//
	// A name never has the same version twice, even if the bytes are the same or
	// the record was deleted in between.
	//
	// After any error the write may still have landed. That includes ErrConflict,
	// as a write that is sent again conflicts with itself. Load to find out.
	Swap(ctx context.Context, name, version string, record []byte) (newVersion string, err error)

	// Names yields the name of every record once, in any order. The loop may call
	// the store. An error comes last, and means that the list is incomplete.
	Names(ctx context.Context) iter.Seq2[string, error]
}

// ErrConflict says that a record is no longer at the version given to Swap.
var ErrConflict = errors.New("the record has changed since it was loaded")

// MaxRecordSize is the most bytes that a [Store] accepts in one record: 32 MiB.
// A store of your own may have a lower limit.
const MaxRecordSize = 32 << 20

// CheckName returns an error that matches [capq.ErrInvalid] unless name may be
// the name of a claim: 1 to 63 lower-case letters, digits or hyphens, which start
// with a letter and do not end with a hyphen.
func CheckName(name string) error { return storerules.CheckName(name) }

// yieldNames implements Names for a store that can list its records in one go.
func yieldNames(ctx context.Context, list func() ([]string, error)) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if ctx.Err() != nil {
			yield("", ctx.Err())
			return
		}
		names, err := list()
		if err != nil {
			yield("", err)
			return
		}
		for _, name := range names {
			if !yield(name, nil) {
				return
			}
		}
	}
}
