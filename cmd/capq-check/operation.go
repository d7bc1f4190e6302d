package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lro"
)

// An operation has the fields of both Compute's and the TPU API's.
type operation struct {
	Name   string
	Status string
	Done   bool
	Error  *failure
}

func (op operation) done() bool { return op.Done || op.Status == "DONE" }

// beside returns the operation's relative name, given a resource in the same zone or region.
func (op operation) beside(resource string) string {
	place := strings.Split(resource, "/")[:4]
	return strings.Join(place, "/") + "/operations/" + path.Base(op.Name)
}

// A failure is an error inside an operation or a resource.
type failure struct {
	Code    codes.Code
	Message string
	Errors  []struct{ Code, Message string }
}

// Error returns the first code and message.
func (f *failure) Error() string {
	if len(f.Errors) > 0 {
		return f.Errors[0].Code + ": " + f.Errors[0].Message
	}
	return f.Code.String() + ": " + f.Message
}

// finished waits for an operation on a resource. Its own failure is in the result, not the error.
func (l *life) finished(ctx context.Context, resource string, op operation) (operation, error) {
	for !op.done() {
		if err := lro.Sleep(ctx, time.Second, nil); err != nil {
			return op, err
		}
		latest, err := get[operation](ctx, l, op.beside(resource))
		switch {
		case err == nil:
			op = latest
		case !fault.Transient(err):
			return op, err
		}
	}
	return op, nil
}

// insertOperation reads the operation that created the life's request, as it is now.
func (l *life) insertOperation(ctx context.Context) (operation, error) {
	sent, err := l.wire.insertOf(l.resource)
	if err != nil {
		return operation{}, err
	}
	return get[operation](ctx, l, sent.operation.beside(l.resource))
}

// succeeded waits for an operation, and returns its failure too.
func (l *life) succeeded(ctx context.Context, resource string, op operation) error {
	op, err := l.finished(ctx, resource, op)
	if err == nil && op.Error != nil {
		return op.Error
	}
	return err
}

// provide makes something that a request needs and the SDK does not make.
func (l *life) provide(ctx context.Context, resource, body string) error {
	l.willRemove(resource, func(ctx context.Context) error { return l.discard(ctx, resource) })
	op, err := call[operation](ctx, l, http.MethodPost, path.Dir(resource), []byte(body))
	if httpStatus(err)/100 == 4 {
		return err
	}
	if err == nil {
		op, err = l.finished(ctx, resource, op)
	}
	switch {
	case err != nil:
		return errors.Join(err, capq.ErrOutcomeUnknown)
	case op.Error != nil:
		return fmt.Errorf("%s: %w", resource, op.Error)
	}
	return nil
}

// discard deletes what provide made. It tries again, as Compute refuses while a group is busy.
func (l *life) discard(ctx context.Context, resource string) error {
	for tries := 1; ; tries++ {
		op, err := call[operation](ctx, l, http.MethodDelete, resource, nil)
		if httpStatus(err) == http.StatusNotFound {
			return nil
		}
		if err == nil {
			err = l.succeeded(ctx, resource, op)
		}
		if err == nil || tries == 20 {
			return err
		}
		if err := lro.Sleep(ctx, 5*time.Second, err); err != nil {
			return err
		}
	}
}
