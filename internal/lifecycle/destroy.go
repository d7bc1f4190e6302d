package lifecycle

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
)

// maxIdleDeletes is how many deletes may succeed with no VM starting to go, as
// happens for a VM that has been taken out of its group.
const maxIdleDeletes = 12

var tagged = regexp.MustCompile(fmt.Sprintf(`-[0-9a-f]{%d}-\d+$`, tagLength))

// destroy deletes the named VMs of a request made at the given time, and returns
// when none exists. It outlasts outages.
func (x *call[T]) destroy(ctx context.Context, members []string, created time.Time) error {
	var backoff lro.Backoff
	// Names with a tag are one request's alone.
	at, vetted := x.ref, !slices.ContainsFunc(members, func(name string) bool { return !tagged.MatchString(name) })
	for round, idle := 0, 0; ; round++ {
		machines, err := x.Inspect(ctx, x.c, at, members, false)
		if err == nil && len(machines) > 0 && !vetted {
			machines, err = x.unclaimed(ctx, machines, created)
			vetted = err == nil
		}
		switch {
		case err == nil && len(machines) == 0:
			return nil
		case err == nil:
			// A name that was seen free may be taken by someone else's VM later.
			members, at.Zone = nil, machines[0].Zone
			for _, m := range machines {
				members = append(members, m.Name)
			}
			if idle >= maxIdleDeletes {
				return fmt.Errorf("%w, but %w: deleting %s has no effect, as if they had left the group",
					capq.ErrFulfilled, capq.ErrMachinesUnknown, abridge(members))
			}
			if err = x.deleteMachines(ctx, machines); err != nil && !passing(err) && ctx.Err() == nil {
				return err
			}
			if err == nil && !slices.ContainsFunc(machines, leaving) {
				idle++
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

// unclaimed leaves out the VMs whose names a later request has been fulfilled
// with. Ours must have ended for that to happen, so those are its VMs.
func (x *call[T]) unclaimed(ctx context.Context, machines []capq.Machine, created time.Time) ([]capq.Machine, error) {
	claimed := map[string]bool{}
	err := x.list(ctx, func(v *T) bool {
		if info := x.Describe(v); info.Status.Phase == capq.PhaseReady && info.Created.After(created) && info.Name != x.ref.Name {
			for _, name := range x.Members(v) {
				claimed[name] = true
			}
		}
		return true
	})
	if err != nil && ctx.Err() != nil {
		return nil, err
	}
	// Without a list, the request's own word for its names stands.
	return slices.DeleteFunc(machines, func(m capq.Machine) bool { return claimed[m.Name] }), nil
}

// deleteMachines sends every delete before it waits for any, and goes on past one that fails.
func (x *call[T]) deleteMachines(ctx context.Context, machines []capq.Machine) (err error) {
	machines = slices.DeleteFunc(slices.Clone(machines), func(m capq.Machine) bool { return m.State == "DELETING" })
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
