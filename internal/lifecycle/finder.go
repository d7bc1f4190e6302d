package lifecycle

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
)

// Finder looks up machines, of Google's type M, in one zone. Get and Page send one request each.
type Finder[M any] struct {
	Get  func(ctx context.Context, name string) (*M, error)
	Page func(ctx context.Context, token string) (lro.Page[*M], error)
	Name func(*M) string
}

// Find returns an entry for each member, which is nil only if a get said 404.
// For more than a few, a list saves most of the gets.
func (f Finder[M]) Find(ctx context.Context, c *core.Client, members []string) ([]*M, error) {
	const few = 4
	found := make([]*M, len(members))
	if len(members) > few {
		missing := make(map[string]int, len(members))
		for i, name := range members {
			missing[name] = i
		}
		seen := 0
		err := Pages(ctx, c, f.Page, func(m *M) bool {
			if m == nil {
				return true
			}
			if i, ok := missing[f.Name(m)]; ok {
				found[i] = m
				delete(missing, f.Name(m))
			}
			seen++
			return len(missing) > 0 && seen < 200*len(members) // past that, gets are cheaper
		})
		if lro.Transient(err) { // otherwise gets stand in for a list that is not to be had
			return nil, err
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, name := range members {
		if found[i] == nil {
			group.Go(func() (err error) {
				found[i], err = f.get(ctx, c, name)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

func (f Finder[M]) get(ctx context.Context, c *core.Client, name string) (*M, error) {
	m, err := lro.Call(ctx, c.Poller(), func(ctx context.Context) (*M, error) {
		m, err := f.Get(ctx, name)
		if err == nil && (m == nil || f.Name(m) == "") {
			return nil, lro.ErrGarbled
		}
		return m, err
	})
	if Gone(err) {
		return nil, nil
	}
	return m, err
}
