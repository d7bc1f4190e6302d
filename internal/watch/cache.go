package watch

import (
	"cmp"
	"maps"
	"sync"
	"time"
)

// Cache holds a value for each key, until nobody has asked for it for Keep, which is a minute by default.
type Cache[V any] struct {
	Keep time.Duration

	mu       sync.Mutex
	entries  map[string]cached[V]
	prunedAt time.Time
}

type cached[V any] struct {
	value   V
	askedAt time.Time
}

// Get returns the value for key, which build makes if there is none.
func (c *Cache[V]) Get(key string, build func() V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if c.entries == nil {
		c.entries = map[string]cached[V]{}
	}
	entry, found := c.entries[key]
	if !found {
		entry.value = build()
	}
	c.entries[key] = cached[V]{entry.value, now}
	if keep := cmp.Or(c.Keep, time.Minute); now.Sub(c.prunedAt) > keep {
		c.prunedAt = now
		maps.DeleteFunc(c.entries, func(_ string, e cached[V]) bool { return now.Sub(e.askedAt) > keep })
	}
	return entry.value
}
