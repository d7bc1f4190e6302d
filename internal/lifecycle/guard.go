package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
)

const (
	guardPace = 30 * time.Second
	// Compute removes a fulfilled request after this long, and its VMs go on.
	retention = 14 * 24 * time.Hour
)

// ErrByUser marks the end of a request that a person asked for.
var ErrByUser = errors.New("ended by a user")

// Outlived reports whether the service may have removed the request by itself.
func (s Standing) Outlived() bool { return s.expires && time.Since(s.Created) >= retention }

// ending is the error for a request that is over.
func (i Info) ending() error {
	if i.ByUser {
		return fmt.Errorf("%w: %w", ErrByUser, i.Status.Err)
	}
	return i.Status.Err
}

func (t *ticket[T]) Machines(ctx context.Context) (machines []capq.Machine, err error) {
	err = t.do(ctx, "Machines", func(ctx context.Context, x *call[T]) (err error) {
		var backoff lro.Backoff
		// Machines just made may take a moment to show.
		for until := time.Now().Add(landsWithin); ; {
			if machines, err = t.inspect(ctx, x, true); err != nil {
				return err
			}
			if len(machines) > 0 {
				t.zone = machines[0].Zone
			}
			if i := slices.IndexFunc(machines, leaving); i >= 0 {
				return lost(machines[i].Name, machines[i].State)
			}
			if err := t.whole(machines); err == nil || time.Now().After(until) {
				return err
			}
			if err := backoff.Sleep(ctx, nil); err != nil {
				return err
			}
		}
	})
	return machines, err
}

func (t *ticket[T]) inspect(ctx context.Context, x *call[T], addresses bool) ([]capq.Machine, error) {
	at := x.ref
	at.Zone = cmp.Or(at.Zone, t.zone)
	return x.Inspect(ctx, x.c, at, t.members, addresses)
}

// emptying reports whether every machine is known to be gone or being deleted.
func (t *ticket[T]) emptying(ctx context.Context, x *call[T]) bool {
	machines, err := t.inspect(ctx, x, false)
	return err == nil && !slices.ContainsFunc(machines, func(m capq.Machine) bool { return !leaving(m) })
}

// whole returns an error if any of the ticket's machines is gone or has stopped.
func (t *ticket[T]) whole(machines []capq.Machine) error {
	up := make(map[string]bool, len(machines))
	for _, m := range machines {
		if up[m.Name] = true; down(m) {
			return lost(m.Name, m.State)
		}
	}
	for _, name := range t.members {
		if !up[name] {
			return lost(name, "gone")
		}
	}
	return nil
}

func lost(machine, state string) error {
	return &capq.Error{Message: fmt.Sprintf("machine %s is %s", machine, state), Err: capq.ErrUnfulfilled}
}

// Guard reads the machines as well as the request, since a Compute request says
// nothing of preemption or expiry.
func (t *ticket[T]) Guard(ctx context.Context) error {
	return t.do(ctx, "Watch", func(ctx context.Context, x *call[T]) error {
		w := x.watch(lro.Interest{}, t.id)
		defer w.Close()
		for {
			if err := t.guardRequest(ctx, w); err != nil {
				return err
			}
			// A failed read is no sign that the machines are lost.
			if machines, err := t.inspect(ctx, x, false); err == nil {
				if err := t.whole(machines); err != nil {
					return err
				}
			}
		}
	})
}

// guardRequest watches the request for one guardPace.
func (t *ticket[T]) guardRequest(ctx context.Context, w *watcher[T]) error {
	round, cancel := context.WithTimeout(ctx, guardPace)
	defer cancel()
	for round.Err() == nil {
		_, info, err := w.next(round)
		switch {
		case err == nil && info.over():
			return info.ending()
		case err == nil:
		case (Gone(err) || errors.Is(err, errReplaced)) && !t.standing.Outlived():
			return err
		default: // the subscription has ended, but the machines can still be read
			<-round.Done()
		}
	}
	if ctx.Err() != nil {
		return lro.Interrupted(ctx, nil)
	}
	return nil
}
