package watch

import (
	"context"
	"time"

	"github.com/capq-go/capq/internal/lro"
)

// Source reads the members, of type T, of collections that are keyed by K.
type Source[K comparable, T any] struct {
	Get  func(ctx context.Context, collection K, name string) (T, error)
	List func(ctx context.Context, collection K, token string, depth Depth) (lro.Page[T], error)
	// NeverList says that a list costs as much as a get of each member.
	NeverList bool
	// Hints returns other lists that show when a member may have changed.
	Hints func(collection K, name string) []Hint
	Mark  func(T) Mark
	Clone func(T) T
}

// Depth is how much of each member a list asks for.
type Depth int

// The depths, from least to most.
const (
	Bare  Depth = iota // name and state
	Brief              // and identity
	Noted              // and why it waits
	Full
)

// Stage orders the states on the way to being ready.
type Stage int

// The stages. A list is never believed about a member in stage Other.
const (
	Other Stage = iota
	Creating
	Queued
	Provisioning
	Ready
)

// Mark is what the scheduler needs to know about a value.
type Mark struct {
	Name  string
	ID    string // tells apart the members that have had this name
	State string
	Note  string // changes when the reason for waiting does
	Stage Stage
	Pace  time.Duration // how often a lone waiter should read in this state
}

func (m Mark) waits() bool { return m.Stage != Other && m.Stage != Ready }
