package core

import "sync"

// Slot holds one value per open client, such as a generated Google client.
//
// The values live here, typed, and not in the Client: an interface that held
// Compute alpha's Service would make the linker keep all of that API.
type Slot[T any] struct {
	mu     sync.RWMutex
	values map[*Client]T
}

// Get returns the value for c, which build makes on first use.
func (s *Slot[T]) Get(c *Client, build func(*Client) (T, error)) (T, error) {
	s.mu.RLock()
	v, ok := s.values[c]
	s.mu.RUnlock()
	if ok {
		return v, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, ok := s.values[c]; ok {
		return v, nil
	}
	v, err := build(c)
	c.tasks.mu.Lock()
	defer c.tasks.mu.Unlock()
	if err != nil || c.alive.Err() != nil {
		return v, err
	}
	if s.values == nil {
		s.values = map[*Client]T{}
	}
	s.values[c] = v
	c.tasks.onClose = append(c.tasks.onClose, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.values, c)
	})
	return v, nil
}
