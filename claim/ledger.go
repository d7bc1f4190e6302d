package claim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/engine"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// storeTimeout bounds one call to a store.
	storeTimeout = 30 * time.Second
	// storeTries is how often a store may fail in a call that is not meant to outlast an outage.
	storeTries = 6
)

// A ledger is one claim's record in a store.
type ledger struct {
	store Store
	name  string
	// id is that of the claim, once it is known. A record with another is a later claim of the same name, and counts as none.
	id string

	mu      sync.Mutex
	data    []byte // as last loaded, so that the same bytes are not decoded again
	decoded *engine.Record
}

// Load implements engine.Ledger.
func (l *ledger) Load(ctx context.Context) (*engine.Record, string, error) {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	data, version, err := l.store.Load(limited, l.name)
	if err != nil {
		return nil, "", storeError(ctx, "load", err)
	}
	if data == nil && version == "" {
		return nil, "", nil
	}
	record, err := l.decode(data)
	if err != nil || (l.id != "" && record.ID != l.id) {
		return nil, "", err
	}
	return record, version, nil
}

func (l *ledger) decode(data []byte) (*engine.Record, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.decoded == nil || !bytes.Equal(data, l.data) {
		record, err := engine.Decode(l.name, data)
		if err != nil {
			return nil, err
		}
		l.data, l.decoded = data, record
	}
	return l.decoded, nil
}

// Save implements engine.Ledger.
func (l *ledger) Save(ctx context.Context, version string, r *engine.Record) error {
	limited, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := l.store.Swap(limited, l.name, version, engine.Encode(r))
	if errors.Is(err, ErrConflict) {
		return engine.ErrConflict
	}
	if err != nil {
		return storeError(ctx, "write", err)
	}
	return nil
}

// errStore marks a failure of the store, which may pass.
var errStore = errors.New("the store could not")

func storeError(ctx context.Context, verb string, err error) error {
	switch {
	case ctx.Err() != nil:
		return lro.Interrupted(ctx, nil)
	case errors.Is(err, capq.ErrInvalid), errors.Is(err, capq.ErrPermission), errors.Is(err, fs.ErrPermission):
		return err
	case errors.Is(err, context.DeadlineExceeded): // which callers would take for their own context's
		err = fmt.Errorf("no reply within %v", storeTimeout)
	}
	return fmt.Errorf("%w %s the record: %w", errStore, verb, err)
}

// update writes what change makes of a copy of the record, which is nil if there
// is none, and returns that. It writes nothing if nothing changed.
func (l *ledger) update(ctx context.Context, change func(*engine.Record) (*engine.Record, error)) (*engine.Record, error) {
	for failures, conflicts := 0, 0; ; {
		record, err := l.updateOnce(ctx, change)
		switch {
		case errors.Is(err, engine.ErrConflict):
			conflicts++
			err = lro.Sleep(ctx, lro.Pause(conflicts/3, nil), err)
		case errors.Is(err, errStore) && failures < storeTries:
			failures++
			err = lro.Sleep(ctx, lro.Pause(failures, nil), err)
		default:
			return record, err
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l *ledger) updateOnce(ctx context.Context, change func(*engine.Record) (*engine.Record, error)) (*engine.Record, error) {
	before, version, err := l.Load(ctx)
	if err != nil {
		return nil, err
	}
	var after *engine.Record
	if before != nil {
		after = before.Clone()
	}
	after, err = change(after)
	if err != nil || after.Equal(before) {
		return after, err
	}
	return after, l.Save(ctx, version, after)
}
