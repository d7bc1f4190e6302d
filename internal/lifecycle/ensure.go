package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
)

// replaceDelay lets other replicas' deletes of a dead request land on nothing,
// where the service can be told only its name.
const replaceDelay = 2 * time.Second

// An ensuring is the work of Ensure, which acquire's tickets share.
type ensuring[T any] struct {
	*creation[T]
	// redraft makes the same creation with a new request ID.
	redraft func() (*creation[T], error)
	// create runs a creation.
	create func(context.Context, *creation[T]) (*T, error)
	// strict spares even a dead request if its spec differs.
	strict bool
	// absent says that the request was just seen not to exist.
	absent bool
}

// Ensure creates a request, attaches to a live one with the same spec, or replaces a dead one.
func (k *Kind[T]) Ensure(ctx context.Context, c *capq.Client, spec Spec[T]) (v *T, err error) {
	err = k.do(ctx, c, "Ensure", spec.Ref, named, func(ctx context.Context, x *call[T]) (err error) {
		e := ensuring[T]{
			redraft: func() (*creation[T], error) { return x.draft(spec, "", Draft{}) },
			create:  func(ctx context.Context, cr *creation[T]) (*T, error) { return cr.run(ctx) },
		}
		if e.creation, err = x.draft(spec, spec.RequestID, Draft{}); err == nil {
			v, _, err = e.ensure(ctx)
		}
		return err
	})
	return v, err
}

func (e *ensuring[T]) ensure(ctx context.Context) (v *T, attached bool, err error) {
	const maxVanished = 2
	var backoff lro.Backoff
	var contested time.Time
	for vanished := 0; ; e.absent = false {
		if !e.absent {
			v, live, err := e.existing(ctx)
			switch {
			case err != nil:
				return nil, false, err
			case live:
				e.log(ctx, slog.LevelInfo, "attached")
				return v, true, nil
			case v != nil && e.Lapsed == nil: // else create refuses, so nothing could replace it
				if err := e.clear(ctx, v); err != nil {
					return nil, false, err
				}
				contested = time.Time{}
			}
		}
		v, err = e.create(ctx, e.creation)
		switch {
		case errors.Is(err, errVanished) && vanished < maxVanished:
			vanished++
		case !errors.Is(err, capq.ErrAlreadyExists):
			return v, false, err
		case contested.IsZero():
			contested = time.Now()
		case time.Since(contested) > visibleWithin:
			return nil, false, err
		default:
			if err := backoff.Sleep(ctx, nil); err != nil {
				return nil, false, err
			}
		}
		if e.creation, err = e.redraft(); err != nil {
			return nil, false, err
		}
	}
}

// existing returns the request that has the name, if any, and whether to attach to it.
func (e *ensuring[T]) existing(ctx context.Context) (v *T, live bool, err error) {
	v, info, err := e.get(ctx)
	if Gone(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	live = !info.over()
	// A fulfilled Compute request outlives its VMs by up to 14 days.
	if members := e.Members(v); info.Status.Phase == capq.PhaseReady && e.Force == nil && members != nil {
		machines, err := e.Inspect(ctx, e.c, e.ref, members, false)
		if lro.Transient(err) || ctx.Err() != nil {
			return nil, false, errors.Join(err, ctx.Err())
		}
		live = err != nil || len(machines) > 0 // what may not be looked at is not known to be gone
	}
	if field := e.Differs(v); field != "" && (live || e.strict) {
		return nil, false, differs(field)
	}
	return v, live, nil
}

// clear deletes the dead request v, and no later one of its name.
func (e *ensuring[T]) clear(ctx context.Context, v *T) (err error) {
	e.log(ctx, slog.LevelInfo, "replacing a dead request")
	if err := e.remove(ctx, removal[T]{id: e.Describe(v).ID, keep: e.Force == nil}); err != nil {
		return err
	}
	if e.Revoke == nil && gax.Sleep(ctx, replaceDelay) != nil {
		return lro.Interrupted(ctx, nil)
	}
	// The service may remember the old request ID, and answer with the old request.
	e.creation, err = e.redraft()
	return err
}
