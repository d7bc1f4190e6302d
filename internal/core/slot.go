package core

import "sync"

// Slot gives each client one value of a type that core cannot name, such as a generated Google client.
type Slot[T any] struct {
	building sync.Mutex
}

// Get returns the value for c, which build makes on first use.
func (s *Slot[T]) Get(c *Client, build func(*Client) (T, error)) (T, error) {
	if v, ok := c.slots.Load(s); ok {
		return v.(T), nil
	}
	s.building.Lock()
	defer s.building.Unlock()
	if v, ok := c.slots.Load(s); ok {
		return v.(T), nil
	}
	v, err := build(c)
	if err == nil {
		c.slots.Store(s, v)
	}
	return v, err
}
