package lifecycle

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/google/uuid"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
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

// Names returns the name of each machine.
func Names(machines []capq.Machine) []string {
	names := make([]string, len(machines))
	for i, m := range machines {
		names[i] = m.Name
	}
	return names
}

// leaving reports whether a machine is on its way out.
func leaving(m capq.Machine) bool {
	return slices.Contains([]string{"DELETING", "ABANDONING", "STOPPING", "PENDING_STOP", "SUSPENDING", "DEPROVISIONING"}, m.State)
}

// down reports whether a machine still exists but has stopped.
func down(m capq.Machine) bool {
	return slices.Contains([]string{"TERMINATED", "STOPPED", "SUSPENDED", "PREEMPTED"}, m.State)
}

// destroy deletes the named VMs, and returns when none exists. It outlasts outages.
func (x *call[T]) destroy(ctx context.Context, members []string) error {
	var backoff lro.Backoff
	for round := 0; ; round++ {
		machines, err := x.Inspect(ctx, x.c, x.ref, members, false)
		switch {
		case err == nil && len(machines) == 0:
			return nil
		case err == nil:
			// A name that was seen free may be taken by someone else's VM later.
			members = Names(machines)
			if err = x.deleteMachines(ctx, machines); err != nil && !passing(err) && ctx.Err() == nil {
				return err
			}
		case !lro.Transient(err) && ctx.Err() == nil:
			return err
		}
		if round > 0 || err != nil {
			if err := backoff.Sleep(ctx, err); err != nil {
				return fmt.Errorf("VMs may remain (%s): %w", abridge(members), err)
			}
		}
	}
}

// deleteMachines sends every delete before it waits for any, and goes on past one that fails.
func (x *call[T]) deleteMachines(ctx context.Context, machines []capq.Machine) (err error) {
	machines = slices.DeleteFunc(machines, func(m capq.Machine) bool { return m.State == "DELETING" })
	if len(machines) == 0 {
		return nil
	}
	x.log(ctx, slog.LevelInfo, "destroying machines", slog.Int("count", len(machines)))
	note := func(e error) {
		if e != nil && (err == nil || passing(err)) {
			err = e
		}
	}
	var ops []*lro.Operation
	for _, change := range x.Destroy(machines) {
		op, e := lro.Call(ctx, x.c.Poller(), x.change(change, x.ref, uuid.NewString()))
		if note(e); e == nil {
			ops = append(ops, op)
		}
	}
	for _, op := range ops {
		x.await(ctx, op)
		note(op.Err)
	}
	return err
}

func abridge(members []string) string {
	const most = 8
	if len(members) > most {
		return fmt.Sprintf("%v and %d more", members[:most], len(members)-most)
	}
	return fmt.Sprint(members)
}
