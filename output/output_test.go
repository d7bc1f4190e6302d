package output_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/capq-go/capq/output"
)

var errFailed = errors.New("failed")

func after(ctx context.Context, d time.Duration, value int, err error) *output.Output[int] {
	return output.Go(ctx, func(ctx context.Context) (int, error) {
		select {
		case <-time.After(d):
			return value, err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})
}

func TestWorkStartsAtOnceAndRunsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int64
		o := output.Go(t.Context(), func(context.Context) (int64, error) { return runs.Add(1), nil })
		<-o.Done()
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for range 20 {
			if n, err := o.Await(ended); n != 1 || err != nil {
				t.Fatal(n, err)
			}
		}
	})
}

func TestAwaitBoundsOnlyTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := after(t.Context(), time.Hour, 7, nil)
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := o.Await(brief); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		if n, err := o.Await(t.Context()); n != 7 || err != nil {
			t.Fatal(n, err)
		}
		if _, err := after(brief, time.Hour, 7, nil).Await(t.Context()); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
	})
}

func TestErrorsFlowDownstreamAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, start := t.Context(), time.Now()
		slow, bad := after(ctx, time.Hour, 1, nil), after(ctx, time.Second, 0, errFailed)
		sum := output.Apply2(ctx, slow, bad, func(context.Context, int, int) (int, error) { panic("called") })
		next := output.Apply(ctx, sum, func(context.Context, int) (int, error) { panic("called") })
		if _, err := output.All(ctx, slow, next).Await(ctx); !errors.Is(err, errFailed) || time.Since(start) != time.Second {
			t.Fatal(err, time.Since(start))
		}
		if n, err := slow.Await(ctx); n != 1 || err != nil {
			t.Fatal(n, err)
		}
	})
}

func TestAllKeepsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		got, err := output.All(ctx, after(ctx, time.Hour, 1, nil), output.Of(2), after(ctx, time.Second, 3, nil)).Await(ctx)
		if !slices.Equal(got, []int{1, 2, 3}) || err != nil {
			t.Fatal(got, err)
		}
		if got, err := output.All(ctx, []output.Input[int]{}...).Await(ctx); len(got) != 0 || err != nil {
			t.Fatal(got, err)
		}
	})
}

func TestWorkThatNeverReturnsIsAnError(t *testing.T) {
	ctx := t.Context()
	_, err := output.Go(ctx, func(context.Context) (int, error) { panic("boom") }).Await(ctx)
	if p, ok := errors.AsType[*output.PanicError](err); !ok || p.Value != "boom" || !strings.Contains(string(p.Stack), t.Name()) {
		t.Fatal(err)
	}
	exited := output.Go(ctx, func(context.Context) (int, error) { runtime.Goexit(); return 0, nil })
	for name, in := range map[string]output.Input[int]{"Goexit": exited, "nil": nil, "nil Output": (*output.Output[int])(nil), "zero Output": &output.Output[int]{}} {
		if _, err := output.All(ctx, in).Await(ctx); err == nil {
			t.Errorf("%s gave no error", name)
		}
	}
}
