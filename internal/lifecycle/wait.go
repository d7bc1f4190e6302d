package lifecycle

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/names"
	"github.com/capq-go/capq/internal/watch"
)

// causeWithin is how long Wait gives a request that is going to say why, or to be gone.
const causeWithin = time.Minute

// Wait returns when the request is ready, or never will be.
func (k *Kind[T]) Wait(ctx context.Context, c *capq.Client, ref names.Ref) (v *T, err error) {
	err = k.do(ctx, c, "Wait", ref, named, func(ctx context.Context, h *Handle) (err error) {
		w := k.watch(h, watch.Interest{}, "")
		defer w.Close()
		v, err = w.untilReady(ctx)
		return err
	})
	return v, err
}

func (w *watcher[T]) untilReady(ctx context.Context) (*T, error) {
	for held := false; ; {
		v, info, err := w.next(ctx)
		switch {
		case err != nil:
			return nil, w.explain(ctx, err)
		case info.Status.Phase == capq.PhaseReady:
			return v, nil
		case info.Over():
			return nil, w.causeOfEnd(ctx, info)
		case w.h.Insertion == EndsWhenGranted && info.Status.Phase == capq.PhaseQueued && !held:
			held = true
			h, id := w.h, w.id
			w.LongPoll(func(ctx context.Context) error { return h.AwaitGrant(ctx, h.Client, h.Ref, id) })
		}
	}
}

// causeOfEnd gives a request that is stopping or being deleted a while to reach its end.
func (w *watcher[T]) causeOfEnd(ctx context.Context, info Info) error {
	brief, cancel := context.WithTimeout(ctx, causeWithin)
	defer cancel()
	cause := info.Status.Err
	for info.Status.Phase != capq.PhaseEnded {
		var err error
		_, info, err = w.next(brief)
		switch {
		case err != nil && brief.Err() != nil && ctx.Err() == nil:
			return cause
		case err != nil:
			return fmt.Errorf("%w, then: %w", cause, w.explain(ctx, err))
		case info.Over():
			cause = info.Status.Err
		}
	}
	return cause
}

// explain replaces the 404 of a request that the service deleted with why it did.
func (w *watcher[T]) explain(ctx context.Context, err error) error {
	if !fault.Gone(err) {
		return err
	}
	// If nothing says, or that cannot be read, the 404 stands.
	end, _ := w.h.ReadEpitaph(ctx, w.id)
	if !end.Over() || end.ByUser {
		return err
	}
	w.h.last = &end.Status
	return end.Status.Err
}

// ReadEpitaph says how a request that is gone ended. For most kinds nothing does.
func (h *Handle) ReadEpitaph(ctx context.Context, id string) (Info, error) {
	if h.Insertion == EndsWhenQueued {
		return Info{}, nil
	}
	if h.whole.ID != id {
		return h.Epitaph(ctx, h.Client, h.Ref, id, nil)
	}
	return h.Epitaph(ctx, h.Client, h.Ref, id, h.whole.Typed)
}

// saw notes what a request was last like.
func (h *Handle) saw(info Info) {
	h.last = &info.Status
	if info.Typed != nil {
		h.whole = info
	}
}

// Watch yields the request and each change to it, until it can change no more.
func (k *Kind[T]) Watch(ctx context.Context, c *capq.Client, ref names.Ref) iter.Seq2[*T, error] {
	return Stream(func(yield func(*T) bool) error {
		return k.do(ctx, c, "Watch", ref, named, func(ctx context.Context, h *Handle) error {
			w := k.watch(h, watch.Interest{Whole: true}, "")
			defer w.Close()
			for {
				v, info, err := w.next(ctx)
				if err != nil {
					return w.explain(ctx, err)
				}
				// Where machines outlive the request, it says nothing more about them.
				phase := info.Status.Phase
				final := phase == capq.PhaseEnded || (phase == capq.PhaseReady && h.Machines == OutliveRequest)
				if !yield(v) || final {
					return nil
				}
			}
		})
	})
}
