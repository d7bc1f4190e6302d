package claim

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/capq-go/capq/internal/storerules"
)

// Memory returns an empty store that lasts as long as the process. It is for
// tests: a real claim that is forgotten leaves its machines billing.
func Memory() Store { return &memoryStore{records: map[string]memoryRecord{}} }

type memoryStore struct {
	mu      sync.Mutex
	records map[string]memoryRecord
	writes  uint64 // numbers the versions
}

type memoryRecord struct {
	data    []byte
	version string
}

func (m *memoryStore) Load(ctx context.Context, name string) ([]byte, string, error) {
	err := storerules.CheckLoad(ctx, name)
	if err != nil {
		return nil, "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.records[name]
	return bytes.Clone(stored.data), stored.version, nil
}

func (m *memoryStore) Swap(ctx context.Context, name, version string, record []byte) (string, error) {
	err := storerules.CheckSwap(ctx, name, record)
	if err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.records[name].version != version {
		return "", ErrConflict
	}
	if record == nil {
		delete(m.records, name)
		return "", nil
	}
	m.writes++
	newVersion := strconv.FormatUint(m.writes, 10)
	m.records[name] = memoryRecord{data: bytes.Clone(record), version: newVersion}
	return newVersion, nil
}

func (m *memoryStore) Names(ctx context.Context) iter.Seq2[string, error] {
	return yieldNames(ctx, func() ([]string, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		return slices.Sorted(maps.Keys(m.records)), nil
	})
}
