package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/names"
)

// Sweep deletes the dead requests that opts chooses, and returns those it deleted.
func (k *Kind[T]) Sweep(ctx context.Context, c *capq.Client, parent names.Ref, opts capq.SweepOptions) (swept []*T, err error) {
	var failures []error
	err = k.do(ctx, c, "Sweep", parent, unnamed, func(ctx context.Context, x *call[T]) error {
		if err := names.CheckDuration("OlderThan", opts.OlderThan, time.Millisecond, 0); err != nil {
			return err
		}
		prefix := strings.TrimSpace(opts.Prefix)
		if prefix == "" && opts.Prefix != "" {
			return names.Invalid("Prefix", "it is blank; leave it empty to choose every name")
		}
		// Deleting while listing could shift the pages.
		listErr := x.list(ctx, func(v *T) bool {
			info := k.Describe(v)
			old := opts.OlderThan == 0 || (!info.Created.IsZero() && time.Since(info.Created) >= opts.OlderThan)
			if old && info.Status.Phase == capq.PhaseEnded && strings.HasPrefix(info.Name, prefix) {
				swept = append(swept, v)
			}
			return true
		})
		if !opts.DryRun {
			failures = x.sweep(ctx, swept)
			swept = slices.DeleteFunc(swept, func(v *T) bool { return v == nil })
		}
		return errors.Join(append(failures, listErr)...)
	})
	return swept, err
}

// sweep deletes each of dead, and sets to nil those that it could not.
func (x *call[T]) sweep(ctx context.Context, dead []*T) []error {
	errs := make([]error, len(dead))
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, v := range dead {
		group.Go(func() error {
			// Delete alone would wait for ever on one that is stuck.
			ctx, cancel := context.WithTimeout(ctx, x.c.Settings().CleanupTimeout)
			defer cancel()
			info := x.Describe(v)
			errs[i] = x.on("Delete", x.ref.Named(info.Name)).traced(ctx, func(ctx context.Context, x *call[T]) error {
				return x.remove(ctx, removal[T]{id: info.ID})
			})
			if errs[i] != nil {
				dead[i] = nil
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	return errs
}
