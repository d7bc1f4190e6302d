package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// Get reads one request.
func (k *Kind[T]) Get(ctx context.Context, c *capq.Client, ref names.Ref) (v *T, err error) {
	err = k.do(ctx, c, "Get", ref, named, func(ctx context.Context, x *call[T]) (err error) {
		v, _, err = x.get(ctx)
		return err
	})
	return v, err
}

func (x *call[T]) get(ctx context.Context) (*T, Info, error) {
	v, err := lro.Call(ctx, x.c.Poller(), func(ctx context.Context) (*T, error) { return x.read(ctx, x.c, x.ref) })
	if err != nil {
		return nil, Info{}, err
	}
	return v, x.saw(v), nil
}

func (k *Kind[T]) read(ctx context.Context, c *core.Client, ref names.Ref) (*T, error) {
	v, err := k.Read(ctx, c, ref)
	if err == nil && k.Describe(v).Name == "" {
		return nil, lro.ErrGarbled
	}
	return v, err
}

// saw notes v as the last known value.
func (x *call[T]) saw(v *T) Info {
	info := x.Describe(v)
	x.last = new(info.Status)
	return info
}

// Gone reports whether err is the service's own 404, the only proof of absence.
func Gone(err error) bool { return httpStatus(err) == http.StatusNotFound && !lro.Transient(err) }

// httpStatus returns the status of the reply that err came from, or zero.
func httpStatus(err error) int {
	if e, ok := errors.AsType[*capq.Error](err); ok {
		return e.HTTPStatus
	}
	return 0
}

// List yields every request of a collection.
func (k *Kind[T]) List(ctx context.Context, c *capq.Client, parent names.Ref) iter.Seq2[*T, error] {
	return stream(func(yield func(*T) bool) error {
		return k.do(ctx, c, "List", parent, unnamed, func(ctx context.Context, x *call[T]) error {
			return x.list(ctx, yield)
		})
	})
}

func (x *call[T]) list(ctx context.Context, yield func(*T) bool) error {
	return Pages(ctx, x.c, func(ctx context.Context, token string) (lro.Page[*T], error) {
		return x.Page(ctx, x.c, x.ref, token, lro.Full)
	}, yield)
}

// ConvertAll converts the items of a page.
func ConvertAll[Raw, T any](parent names.Ref, items []*Raw, convert func(names.Ref, *Raw) *T) ([]*T, error) {
	values := make([]*T, len(items))
	for i, raw := range items {
		if raw == nil {
			return nil, lro.ErrGarbled
		}
		values[i] = convert(parent, raw)
	}
	return values, nil
}

// stream makes an iterator of run, whose error comes last. Run must return nil once yield says stop.
func stream[T any](run func(yield func(*T) bool) error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		if err := run(func(v *T) bool { return yield(v, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

// Pages passes each item of a list to yield, until that returns false.
func Pages[T any](ctx context.Context, c *core.Client, fetch func(ctx context.Context, token string) (lro.Page[T], error), yield func(T) bool) error {
	for token := ""; ; {
		page, err := lro.Call(ctx, c.Poller(), func(ctx context.Context) (lro.Page[T], error) { return fetch(ctx, token) })
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if !yield(item) {
				return nil
			}
		}
		switch {
		case len(page.Unreachable) > 0:
			return fmt.Errorf("the list is incomplete, so try again later: unreachable: %s", strings.Join(page.Unreachable, ", "))
		case page.Next == "":
			return nil
		case page.Next == token:
			return errors.New("the list is incomplete: the service repeated a page")
		}
		token = page.Next
	}
}
