package lifecycle

import (
	"context"
	"fmt"
	"slices"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/names"
)

// Machines returns the machines of a fulfilled request.
func (k *Kind[T]) Machines(ctx context.Context, c *capq.Client, ref names.Ref) (machines []capq.Machine, err error) {
	err = k.do(ctx, c, "Machines", ref, named, func(ctx context.Context, x *call[T]) error {
		v, info, err := x.get(ctx)
		if err != nil {
			return err
		}
		members := k.Members(v)
		switch {
		case members == nil:
			return fmt.Errorf("%w, as it does not list their names", capq.ErrMachinesUnknown)
		case info.Status.Phase != capq.PhaseReady:
			return fmt.Errorf("%w: a request has no machines while it is %s", capq.ErrWrongState, info.Status.State)
		}
		machines, err = k.Inspect(ctx, x.c, x.ref, members, true)
		return err
	})
	return machines, err
}

// leaving reports whether a machine is on its way out.
func leaving(m capq.Machine) bool {
	return slices.Contains([]string{"DELETING", "ABANDONING", "STOPPING", "PENDING_STOP", "SUSPENDING", "DEPROVISIONING"}, m.State)
}

// down reports whether a machine still exists but has stopped.
func down(m capq.Machine) bool {
	return slices.Contains([]string{"TERMINATED", "STOPPED", "SUSPENDED", "PREEMPTED"}, m.State)
}
