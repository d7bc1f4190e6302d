package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

const (
	changingPace = 4 * time.Second
	steadyPace   = 15 * time.Second
	// causeWithin is how long Wait gives a stopping request to say why it stopped.
	causeWithin = time.Minute
)

var errReplaced = fmt.Errorf("%w: the request was deleted, and its name now belongs to a new one", capq.ErrNotFound)

// Wait returns when the request is ready, or never will be.
func (k *Kind[T]) Wait(ctx context.Context, c *capq.Client, ref names.Ref) (v *T, err error) {
	err = k.do(ctx, c, "Wait", ref, named, func(ctx context.Context, x *call[T]) error {
		w := x.watch(lro.Interest{}, "")
		defer w.Close()
		for next := ctx; ; {
			seen, info, err := w.next(next)
			switch {
			case err != nil && (x.last == nil || x.last.Err == nil):
				return err
			case err != nil && next.Err() != nil && ctx.Err() == nil:
				return x.last.Err
			case err != nil:
				return fmt.Errorf("%w, then: %w", x.last.Err, err)
			case info.Status.Phase == capq.PhaseReady:
				v = seen
				return nil
			case info.Status.Phase == capq.PhaseEnded:
				return info.Status.Err
			case info.Status.Phase == capq.PhaseStopping && next == ctx:
				var cancel context.CancelFunc
				next, cancel = context.WithTimeout(ctx, causeWithin)
				defer cancel()
			}
		}
	})
	return v, err
}

// Watch yields the request and each change to it, until it can change no more.
func (k *Kind[T]) Watch(ctx context.Context, c *capq.Client, ref names.Ref) iter.Seq2[*T, error] {
	return stream(func(yield func(*T) bool) error {
		return k.do(ctx, c, "Watch", ref, named, func(ctx context.Context, x *call[T]) error {
			w := x.watch(lro.Interest{Whole: true}, "")
			defer w.Close()
			for {
				v, info, err := w.next(ctx)
				if err != nil {
					return err
				}
				// Where machines outlive the request, it says nothing more about them.
				phase := info.Status.Phase
				if !yield(v) || phase == capq.PhaseEnded || (phase == capq.PhaseReady && k.Force == nil) {
					return nil
				}
			}
		})
	})
}

// A watcher follows one request, and not a later one of the same name.
type watcher[T any] struct {
	*lro.Subscription[names.Ref, *T]
	x      *call[T]
	joined time.Time
	id     string
	sure   bool // id comes from a get
}

// watch subscribes to the request with the given ID or, if that is empty, to the one that has the name now.
func (x *call[T]) watch(interest lro.Interest, id string) *watcher[T] {
	feeds, _ := x.feeds.Get(x.c, func(c *core.Client) (*lro.Feeds[names.Ref, *T], error) { return x.newFeeds(c), nil })
	return &watcher[T]{feeds.Subscribe(x.ref.Parent(), x.ref.Name, interest), x, time.Now(), id, id != ""}
}

func (w *watcher[T]) next(ctx context.Context) (*T, Info, error) {
	for {
		r, err := w.Next(ctx)
		if err != nil {
			return nil, Info{}, err
		}
		info := w.x.Describe(r.Value)
		info.ID = cmp.Or(info.ID, w.id) // most lists leave it out
		if w.id != "" && info.ID != w.id {
			if r.Listed {
				continue
			}
			// An ID from a lagging list may be of a request deleted before we joined.
			if w.sure || info.Created.After(w.joined) {
				return nil, Info{}, errReplaced
			}
		}
		w.id, w.sure = info.ID, w.sure || !r.Listed
		w.report(ctx, info)
		return r.Value, w.x.saw(r.Value), nil
	}
}

func (w *watcher[T]) report(ctx context.Context, info Info) {
	x, s := w.x, info.Status
	if x.last != nil && x.last.State == s.State {
		return
	}
	level := slog.LevelInfo
	if s.Phase == capq.PhaseUnknown {
		level = slog.LevelWarn
	}
	x.log(ctx, level, "state", slog.String("state", s.State), slog.String("phase", string(s.Phase)))
	if s.Phase == capq.PhaseReady && x.last != nil && !info.Created.IsZero() {
		x.c.Settings().Granted(ctx, x.Package, cmp.Or(x.ref.Zone, x.ref.Region), time.Since(info.Created))
	}
}

// awaitChange returns when the request is no longer in the state of info.
func (x *call[T]) awaitChange(ctx context.Context, info Info) error {
	w := x.watch(lro.Interest{}, info.ID)
	defer w.Close()
	for {
		_, now, err := w.next(ctx)
		if errors.Is(err, capq.ErrNotFound) || (err == nil && now.Status.State != info.Status.State) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (k *Kind[T]) newFeeds(c *core.Client) *lro.Feeds[names.Ref, *T] {
	return lro.NewFeeds(c.Poller(), lro.Source[names.Ref, *T]{
		Get: func(ctx context.Context, parent names.Ref, name string) (*T, error) {
			return k.read(ctx, c, parent.Named(name))
		},
		List: func(ctx context.Context, parent names.Ref, token string, depth lro.Depth) (lro.Page[*T], error) {
			return k.Page(ctx, c, parent, token, depth)
		},
		Mark:  k.mark,
		Clone: k.Clone,
	})
}

func (k *Kind[T]) mark(v *T) lro.Mark {
	info := k.Describe(v)
	m := lro.Mark{Name: info.Name, ID: info.ID, State: info.Status.State, Pace: changingPace}
	if info.Status.Reason != nil {
		m.Note = info.Status.String()
	}
	switch info.Status.Phase {
	case capq.PhaseCreating:
		m.Stage = lro.Creating
	case capq.PhaseQueued:
		m.Stage, m.Pace = lro.Queued, k.QueuedPace
	case capq.PhaseProvisioning:
		m.Stage = lro.Provisioning
	case capq.PhaseReady:
		m.Stage, m.Pace = lro.Ready, steadyPace
	case capq.PhaseEnded, capq.PhaseUnknown:
		m.Pace = steadyPace
	case capq.PhaseStopping, capq.PhaseDeleting:
	}
	return m
}
