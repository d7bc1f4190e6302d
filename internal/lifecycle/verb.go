package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// A call is one verb at work on one request, or on a collection.
type call[T any] struct {
	*Kind[T]
	c    *core.Client
	verb string
	ref  names.Ref

	requestID string
	last      *capq.Status
}

// A naming says what a verb makes of an empty name.
type naming bool

const (
	named   naming = true
	unnamed naming = false
)

// begin resolves in for a new call.
func (k *Kind[T]) begin(client *capq.Client, verb string, in names.Ref, need naming) (*call[T], error) {
	x := &call[T]{Kind: k, c: (*core.Client)(client), verb: verb}
	if client == nil || x.c.Poller() == nil {
		return nil, x.wrap(names.Invalid("Client", "it must come from capq.NewClient"))
	}
	var err error
	if x.ref, err = k.Scheme.Resolve(in, x.c.Settings().Defaults); err != nil {
		return nil, x.wrap(err)
	}
	if need == named && x.ref.Name == "" {
		return nil, x.wrap(names.Invalid("Name", "missing"))
	}
	return x, nil
}

// do runs work as a verb: inside a span, until the client closes, and with one kind of error.
func (k *Kind[T]) do(ctx context.Context, client *capq.Client, verb string, in names.Ref, need naming, work func(context.Context, *call[T]) error) error {
	x, err := k.begin(client, verb, in, need)
	if err != nil {
		return err
	}
	ctx, cancel := x.c.UntilClose(ctx)
	defer cancel()
	return x.traced(ctx, work)
}

func (x *call[T]) traced(ctx context.Context, work func(context.Context, *call[T]) error) (err error) {
	ctx, span := x.c.Settings().StartSpan(ctx, x.Package+"."+x.verb)
	defer func() {
		x.annotate(span)
		x.c.Settings().EndSpan(span, err)
	}()
	return x.wrap(work(ctx, x))
}

func (x *call[T]) annotate(span trace.Span) {
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(attribute.String("capq.resource", x.path()))
	if x.requestID != "" {
		span.SetAttributes(attribute.String("capq.request_id", x.requestID))
	}
	if x.last != nil {
		span.SetAttributes(attribute.String("capq.state", x.last.State))
	}
}

// on returns a fresh call of the given verb on another request.
func (x *call[T]) on(verb string, ref names.Ref) *call[T] {
	return &call[T]{Kind: x.Kind, c: x.c, verb: verb, ref: ref}
}

func (x *call[T]) path() string { return x.Scheme.Path(x.ref) }

func (x *call[T]) log(ctx context.Context, level slog.Level, message string, attrs ...slog.Attr) {
	if log := x.c.Settings().Log; log.Enabled(ctx, level) {
		log.LogAttrs(ctx, level, "capq: "+message, append(attrs, slog.String("resource", x.path()))...)
	}
}

// wrap returns err as the error of this call.
func (x *call[T]) wrap(err error) error {
	if err == nil {
		return nil
	}
	e := &capq.Error{Verb: x.Package + "." + x.verb, RequestID: x.requestID, Field: names.FieldOf(err), Message: err.Error(), Last: x.last, Err: err}
	if x.ref.Project != "" {
		e.Resource = x.path()
	}
	if cause, ok := errors.AsType[*capq.Error](err); ok {
		e.HTTPStatus, e.Details = cause.HTTPStatus, cause.Details
	}
	if x.last != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		e.Message += fmt.Sprintf("; the request was last seen %v", x.last)
	}
	return e
}

// change returns a function that sends one attempt of a Change.
func (x *call[T]) change(send Change, ref names.Ref, requestID string) func(context.Context) (*lro.Operation, error) {
	return func(ctx context.Context) (*lro.Operation, error) { return send(ctx, x.c, ref, requestID) }
}

// Parse reads a request's relative name or link.
func (k *Kind[T]) Parse(text string) (names.Ref, error) {
	ref, err := k.Scheme.Parse(text)
	return ref, (&call[T]{Kind: k, verb: "ParseRef"}).wrap(err)
}
