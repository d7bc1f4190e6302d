package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/googleapis/gax-go/v2"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// strayWithin is how long after a doubtful attempt its insert may still land.
	strayWithin = 2 * time.Minute
	// tokenRetries outlast a token that expired on its way. Nobody may be there
	// to repeat a cleanup, and one that fails leaves machines billing.
	tokenRetries = 3
)

func (t *ticket[T]) Withdraw(ctx context.Context, destroy bool) error {
	if !t.held && (t.sent == nil || (t.sent.op == nil && !t.unsure)) {
		return nil
	}
	return t.do(ctx, "Delete", func(ctx context.Context, x *call[T]) error {
		x.log(ctx, slog.LevelInfo, "cleaning up")
		err := t.withdraw(ctx, x, destroy)
		var backoff lro.Backoff
		for range tokenRetries {
			if httpStatus(err) != http.StatusUnauthorized || backoff.Sleep(ctx, err) != nil {
				break
			}
			err = t.withdraw(ctx, x, destroy)
		}
		if err != nil {
			x.log(ctx, slog.LevelWarn, "left behind", slog.String("cause", x.c.Settings().Label(err)))
		}
		return err
	})
}

func (t *ticket[T]) withdraw(ctx context.Context, x *call[T], destroy bool) error {
	r := removal[T]{destroy: destroy, id: t.id, members: t.members, created: t.standing.Created}
	if t.sent != nil {
		r.only, r.members = t.sent.ours, x.Members(t.sent.Sent)
	}
	if t.plan.Borrowed && t.zone == "" {
		r.members = nil // VMs of those names are ours only once the request is fulfilled
	}
	err := x.remove(ctx, r)
	if !destroy && !t.standing.Running && errors.Is(err, capq.ErrFulfilled) && t.emptying(ctx, x) {
		r.destroy = true
		err = x.remove(ctx, r)
	}
	// A 404 does not prove that a doubtful insert will not land.
	for r.id = ""; err == nil && time.Now().Before(t.strayUntil()); {
		if gax.Sleep(ctx, RacePace) != nil {
			return unknown(fmt.Errorf("an insert may yet land: %w", lro.Interrupted(ctx, nil)))
		}
		err = x.remove(ctx, r)
	}
	return err
}

func (t *ticket[T]) strayUntil() time.Time {
	if t.sent == nil || (!t.unsure && !t.sent.doubt.Adrift) {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{t.sent.began, t.sent.doubt.Last}, time.Time.Compare).Add(strayWithin)
}
