package acquire

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/lro"
)

// sharedHold is how long a call that may have replicas watches a winner before it takes it.
const sharedHold = 2 * lifecycle.RacePace

// best returns the oldest request that is fulfilled, on which all replicas agree.
func (r *race) best() (best *entry) {
	for _, e := range r.entries {
		if e.racing() && !e.readyAt.IsZero() &&
			(best == nil || cmp.Or(e.stalls-best.stalls, e.standing.Created.Compare(best.standing.Created), strings.Compare(e.Resource(), best.Resource())) < 0) {
			best = e
		}
	}
	return best
}

// dueTime is when best may be taken.
func (r *race) dueTime(best *entry) time.Time {
	if slices.ContainsFunc(r.entries, func(e *entry) bool { return e.standing.Attached || e.standing.Adopted }) {
		return best.readyAt.Add(sharedHold)
	}
	return best.readyAt
}

// confirm looks at every request again, and makes the best the winner if it is
// still due and its machines are up.
func (r *race) confirm() []capq.Machine {
	r.refresh()
	best := r.best()
	if best == nil || time.Now().Before(r.dueTime(best)) {
		return nil
	}
	machines, err := best.Machines(r.ctx)
	switch {
	case r.ctx.Err() != nil:
	case lro.Transient(err):
		// An outage is no reason to give up a grant, but another may go first.
		best.stalls, best.readyAt = best.stalls+1, time.Now().Add(shortWait)
	case err != nil:
		best.fail(err)
	default:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.winner = best
	}
	return machines
}

// refresh reads the requests that are in the race. One that cannot be read in time stays as it was.
func (r *race) refresh() {
	live := slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool { return !e.racing() || !e.queued })
	if len(live) == 1 && !live[0].standing.Attached {
		return // it has only just been read
	}
	ctx, cancel := context.WithTimeout(r.ctx, shortWait)
	defer cancel()
	statuses := make([]capq.Status, len(live))
	var reads sync.WaitGroup
	for i, e := range live {
		reads.Go(func() { statuses[i], _ = e.Peek(ctx) }) // its own watch reports any error
	}
	reads.Wait()
	for i, e := range live {
		if statuses[i].Phase != "" {
			e.observe(statuses[i])
		}
	}
}
