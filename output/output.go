// Package output provides typed futures in the vocabulary of Pulumi: a function
// takes an [Input] and returns an [Output].
//
// Work starts at once and runs once. The context given when an Output is made
// owns the work; the one given to [Output.Await] bounds only that wait. An
// error flows to every Output made from the one that failed, and a panic
// becomes a [*PanicError]. An Output that nobody awaits holds nothing once its
// work has ended.
package output

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// Input is a value that may not be known yet. An [*Output] is one, and so are
// the Ref and CreateArgs types of capq, which await to themselves.
type Input[T any] interface {
	Await(ctx context.Context) (T, error)
}

// Output is the result of work that has started. Make one with [Go] or [Of].
// It is safe for concurrent use.
type Output[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// PanicError is the error of an Output whose work panicked.
type PanicError struct {
	Value string // what was passed to panic, as printed
	Stack []byte // the stack of the goroutine that panicked
}

// Error returns the value and the stack.
func (e *PanicError) Error() string {
	return fmt.Sprintf("output: panic: %s\n\n%s", e.Value, e.Stack)
}

var (
	errGoexit = errors.New("output: the work called runtime.Goexit")
	errUnmade = errors.New("output: awaited an input that is nil or was not made by this package")
)

// Of returns an Output that already holds value.
func Of[T any](value T) *Output[T] {
	o := &Output[T]{done: make(chan struct{}), value: value}
	close(o.done)
	return o
}

// Go starts work in a new goroutine and returns its Output.
func Go[T any](ctx context.Context, work func(context.Context) (T, error)) *Output[T] {
	o := &Output[T]{done: make(chan struct{}), err: errGoexit}
	go func() {
		defer close(o.done)
		defer func() {
			if v := recover(); v != nil {
				o.err = &PanicError{Value: fmt.Sprint(v), Stack: debug.Stack()}
			}
		}()
		o.value, o.err = work(ctx)
	}()
	return o
}

// Await returns the result, or the context's error if that ends first. The work
// goes on regardless, and Await may be called again. A result that is ready is
// returned even if ctx has ended.
func (o *Output[T]) Await(ctx context.Context) (T, error) {
	var zero T
	if o == nil || o.done == nil {
		return zero, errUnmade
	}
	select {
	case <-o.done:
	case <-ctx.Done():
	}
	select {
	case <-o.done:
		return o.value, o.err
	default:
		return zero, ctx.Err()
	}
}

// Done returns a channel that is closed when the result is ready.
func (o *Output[T]) Done() <-chan struct{} { return o.done }
