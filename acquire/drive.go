package acquire

import (
	"context"
	"slices"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/engine"
)

// noticeEvery is how often a cleanup says that it is still waiting for Google.
const noticeEvery = 5 * time.Minute

// drive starts the race's goroutine, unless it runs. It fails if a client is closed.
func (r *race) drive(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tasks != nil {
		return nil
	}
	for _, c := range r.clients {
		task, err := c.Begin()
		if err != nil {
			r.endTasks()
			return err
		}
		r.tasks = append(r.tasks, task)
	}
	r.board.stopped = nil
	r.show()
	ctx, cancel := r.engine.Client.Detach(ctx)
	go func() {
		defer cancel()
		r.loop(ctx)
	}()
	return nil
}

// loop runs passes until there is nothing left to do, or Close has given up on it.
func (r *race) loop(ctx context.Context) {
	open, cancel := r.untilClose(ctx)
	defer cancel()
	closing, noticed := open.Done(), time.Now()
	for {
		snapshot, _ := r.engine.Pass(ctx, engine.WhatIsDue) // it fails only when ctx has ended
		waiting, over := r.afterPass(ctx, snapshot)
		if over {
			return
		}
		if len(waiting) == 0 {
			noticed = time.Now()
		} else if time.Since(noticed) >= noticeEvery {
			noticed = time.Now()
			r.engine.Client.Log.WarnContext(ctx, "capq: cleanup is still waiting for Google", "resource", waiting[0])
		}
		select {
		case <-time.After(snapshot.Recheck):
		case <-r.poke:
		case <-ctx.Done():
		case <-closing:
			closing = nil
			r.callOff()
			if r.engine.Mode == engine.RepeatedRace {
				r.release()
			}
		}
	}
}

// afterPass shows a pass to those who wait. It returns the removals that only wait
// for Google, and whether the goroutine is to end.
func (r *race) afterPass(ctx context.Context, snapshot engine.Snapshot) (waiting []string, over bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.board.trouble = snapshot.Trouble
	var removing []string
	for _, e := range r.record.Entries {
		if e.Stage == engine.Removing {
			removing = append(removing, e.Resource)
		}
		if e.Stage == engine.Removing && snapshot.Trouble[e.Resource] == nil {
			waiting = append(waiting, e.Resource)
		}
	}
	for _, task := range r.tasks {
		task.Removing(removing)
		if len(waiting) > 0 {
			task.Sound()
		}
	}
	r.show()
	// A lease from First stays held when its client closes.
	closed := slices.ContainsFunc(r.clients, (*core.Client).Closed)
	ended := r.record.Intent == engine.Release || (closed && r.lease != nil && r.engine.Mode == engine.Race)
	finished := ended && r.board.clean()
	if ctx.Err() == nil && !finished {
		return waiting, false
	}
	r.stop(ctx.Err() != nil || closed)
	return nil, true
}

// stop tells the clients what is left, for Close to report. The caller holds mu.
func (r *race) stop(closed bool) {
	if closed {
		r.board.stopped = capq.ErrClosed
	}
	r.show()
	for i, o := range r.board.outcomes {
		// What a race refused to start beside is in the error of that call already.
		reported := r.lease == nil && r.record.Has(engine.Foreign) && o.Fate == Spared
		if o.Fate != NotStarted && !reported {
			r.tasks[slices.Index(r.clients, r.engine.Offers[i].Handle.Client)].Report(o.Resource, o.CleanupErr)
		}
	}
	r.endTasks()
}

func (r *race) endTasks() {
	for _, task := range r.tasks {
		task.End()
	}
	r.tasks = nil
}
