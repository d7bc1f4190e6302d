package lro

import (
	"context"
	"time"
)

// Source reads the members, of type T, of collections that are keyed by K.
// Each function that takes a context sends one request.
type Source[K comparable, T any] struct {
	Get   func(ctx context.Context, collection K, name string) (T, error)
	List  func(ctx context.Context, collection K, token string, depth Depth) (Page[T], error)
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

// Page is one page of a list.
type Page[T any] struct {
	Items       []T
	Next        string
	Unreachable []string
}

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

// Mark is what the poller needs to know about a value.
type Mark struct {
	Name  string
	ID    string // tells apart the members that have had this name
	State string
	Note  string // changes when the reason for waiting does
	Stage Stage
	Pace  time.Duration // how often a lone waiter should read in this state
}
