package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
	"github.com/capq-go/capq/internal/watch"
)

const (
	changingPace = 4 * time.Second
	steadyPace   = 15 * time.Second
)

// ErrReplaced says that a request is gone, though its name is not.
var ErrReplaced = fmt.Errorf("%w: the request was deleted, and its name now belongs to a new one", capq.ErrNotFound)

var errDismantled = fmt.Errorf("%w: the request was deleted, though some of its parts remain for Delete to remove", capq.ErrNotFound)

// A watcher follows one request, and not a later one of the same name.
type watcher[T any] struct {
	*watch.Subscription[names.Ref, *T]
	kind   *Kind[T]
	h      *Handle
	joined time.Time
	id     string
	sure   bool // id comes from a get
	whole  bool // it has been seen with all its parts
}

// watch subscribes to the request with the given ID or, if that is empty, to the one that has the name now.
func (k *Kind[T]) watch(h *Handle, interest watch.Interest, id string) *watcher[T] {
	feeds, _ := k.feeds.Get(h.Client, func(c *core.Client) (*watch.Feeds[names.Ref, *T], error) { return k.newFeeds(c), nil })
	subscription := feeds.Subscribe(h.Ref.Parent(), h.Ref.Name, interest)
	return &watcher[T]{Subscription: subscription, kind: k, h: h, joined: time.Now(), id: id, sure: id != ""}
}

func (w *watcher[T]) next(ctx context.Context) (*T, Info, error) {
	for {
		r, err := w.Next(ctx)
		if err != nil {
			return nil, Info{}, err
		}
		info := w.kind.Describe(r.Value)
		info.ID = cmp.Or(info.ID, w.id) // most lists leave it out
		if w.id != "" && info.ID != w.id {
			if r.Listed {
				continue
			}
			// An ID from a lagging list may be of a request deleted before we joined.
			if w.sure || info.Created.After(w.joined) {
				return nil, Info{}, ErrReplaced
			}
		}
		if w.whole && info.HalfMade() {
			return nil, Info{}, errDismantled
		}
		w.whole = !info.HalfMade()
		w.id, w.sure = info.ID, w.sure || !r.Listed
		w.h.Report(ctx, w.h.last, info)
		w.h.saw(info)
		return r.Value, info, nil
	}
}

// Report logs a change of state, and times a grant. Before is nil for the first state seen.
func (h *Handle) Report(ctx context.Context, before *capq.Status, now Info) {
	s := now.Status
	if before != nil && before.State == s.State {
		return
	}
	level := slog.LevelInfo
	if s.Phase == capq.PhaseUnknown {
		level = slog.LevelWarn
	}
	h.Log(ctx, level, "state", slog.String("state", s.State), slog.String("phase", string(s.Phase)))
	if s.Phase == capq.PhaseReady && before != nil && !now.Created.IsZero() {
		h.Client.Granted(ctx, h.Package, cmp.Or(h.Ref.Zone, h.Ref.Region), max(time.Since(now.Created), 0))
	}
}

// awaitChange returns when the request is no longer in the state of v.
func (k *Kind[T]) awaitChange(ctx context.Context, h *Handle, v View) error {
	w := k.watch(h, watch.Interest{}, v.ID)
	defer w.Close()
	for {
		_, now, err := w.next(ctx)
		switch {
		case errors.Is(err, capq.ErrNotFound):
			return nil
		case err != nil || now.stage() != v.stage():
			return err
		}
	}
}

func (k *Kind[T]) newFeeds(c *core.Client) *watch.Feeds[names.Ref, *T] {
	return watch.NewFeeds(c.Scheduler, watch.Source[names.Ref, *T]{
		Get: func(ctx context.Context, parent names.Ref, name string) (*T, error) {
			return k.Read(ctx, c, parent.Named(name))
		},
		List: func(ctx context.Context, parent names.Ref, token string, depth watch.Depth) (lro.Page[*T], error) {
			return k.Page(ctx, c, parent, token, depth)
		},
		Hints:     func(parent names.Ref, name string) []watch.Hint { return k.RequestHints(c, parent.Named(name)) },
		NeverList: k.Listing == ReadPerEntry,
		Mark:      k.mark,
		Clone:     k.Clone,
	})
}

// Hints returns the lists that show when the request may have changed, the most telling first.
func (h *Handle) Hints() []watch.Hint {
	others := h.RequestHints(h.Client, h.Ref)
	if h.Listing == ReadPerEntry {
		return others
	}
	d, c, parent := h.Driver, h.Client, h.Ref.Parent()
	own := watch.Hint{List: d.Package + " " + d.Scheme.Path(parent), Names: []string{h.Ref.Name}, Cost: 1}
	own.Page = func(ctx context.Context, token string) (lro.Page[watch.Entry], error) {
		page, err := d.erased.pageViews(ctx, c, parent, token, watch.Noted)
		return lro.Convert(page, err, func(v View) watch.Entry {
			return watch.Entry{Name: v.Name, Summary: v.ID + v.Status.String(), Settled: v.Status.Phase == capq.PhaseReady}
		})
	}
	return append([]watch.Hint{own}, others...)
}

func (k *Kind[T]) mark(v *T) watch.Mark {
	info := k.Describe(v)
	m := watch.Mark{Name: info.Name, ID: info.ID, State: info.Status.State, Pace: changingPace}
	if info.Status.Reason != nil {
		m.Note = info.Status.String()
	}
	switch info.Status.Phase {
	case capq.PhaseCreating:
		m.Stage = watch.Creating
	case capq.PhaseQueued:
		m.Stage, m.Pace = watch.Queued, k.QueuedPace
	case capq.PhaseProvisioning:
		m.Stage = watch.Provisioning
	case capq.PhaseReady:
		m.Stage, m.Pace = watch.Ready, steadyPace
	case capq.PhaseEnded, capq.PhaseUnknown:
		m.Pace = steadyPace
	case capq.PhaseStopping, capq.PhaseDeleting:
	}
	return m
}
