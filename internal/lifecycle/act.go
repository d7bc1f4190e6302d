package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

// Cancel sends the service's cancel. A request that is already cancelled is a success.
func (k *Kind[T]) Cancel(ctx context.Context, c *capq.Client, ref names.Ref) error {
	return k.do(ctx, c, "Cancel", ref, named, func(ctx context.Context, x *call[T]) error {
		x.requestID = uuid.NewString()
		var info Info
		cancelled := func() bool {
			_, info, _ = x.get(ctx) // if this fails, the cancel's own error stands
			return info.Status.State == "CANCELLED"
		}
		err := x.act(ctx, k.Revoke, cancelled)
		switch {
		case err == nil:
			return nil
		case lro.Transient(err) && !errors.Is(err, capq.ErrOutcomeUnknown), errors.Is(err, capq.ErrPermission), Gone(err):
			return err
		}
		look, cancel := context.WithTimeout(ctx, 2*landsWithin)
		defer cancel()
		if ctx = look; cancelled() {
			return nil
		}
		if info.Status.Phase == capq.PhaseReady {
			return fmt.Errorf("%w and its VMs are running; Delete it with capq.DestroyMachines() or capq.KeepMachines(): %w", capq.ErrFulfilled, err)
		}
		return err
	})
}

// Act runs a verb that is one change and its operation.
func (k *Kind[T]) Act(ctx context.Context, c *capq.Client, verb string, ref names.Ref, change Change) error {
	return k.do(ctx, c, verb, ref, named, func(ctx context.Context, x *call[T]) error {
		return x.act(ctx, change, func() bool { return false })
	})
}

// act sends a change and follows its operation, unless done sees its effect first.
func (x *call[T]) act(ctx context.Context, change Change, done func() bool) error {
	p := x.c.Poller()
	var doubt lro.Doubt
	op, err := lro.Change(ctx, p, &doubt, x.change(change, x.ref, x.requestID))
	if err != nil {
		if doubt.Any() && (lro.Transient(err) || ctx.Err() != nil) {
			return unknown(err)
		}
		return err
	}
	for heard := time.Now(); ; {
		err := p.Follow(ctx, op)
		switch {
		case op.Done:
			return op.Err
		case done():
			return nil
		case err == nil:
			heard = time.Now()
		case ctx.Err() != nil, lro.Transient(err) && time.Since(heard) > p.RetryFor:
			return unknown(err)
		case !lro.Transient(err):
			return unknown(errors.New("its operation cannot be read: " + err.Error()))
		}
	}
}
