// Package watch shares the reads of a client's waiters, and holds them all under one rate cap.
package watch

import (
	"container/heap"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/capq-go/capq/internal/lro"
)

// urgent is a due time that goes before every routine read.
var urgent time.Time

// A job is a read that is due at some time.
type job struct {
	due    time.Time
	index  int
	queued bool
	// start runs under the scheduler's lock and returns the request to send, if any.
	start func() (send func())
}

// Scheduler starts the reads of all waiters, earliest first and no closer
// together than gap. Between reads it is only a timer. Its lock guards every
// feed, target and subscription, and no caller's code runs under it.
type Scheduler struct {
	ctx context.Context
	gap time.Duration

	mu       sync.Mutex
	jobs     jobHeap
	timer    *time.Timer
	nextSlot time.Time
	reads    uint64 // numbers the reads as they start
	inFlight sync.WaitGroup
	beacon   beacon
	deleted  map[string]time.Time // by the ID of a request
	forgotAt time.Time

	hints hints // has its own lock
}

// NewScheduler returns a Scheduler whose reads run on ctx, at up to rate a second.
func NewScheduler(ctx context.Context, rate float64) *Scheduler {
	return &Scheduler{ctx: ctx, gap: time.Duration(float64(time.Second) / rate)}
}

// Polling returns a context whose requests each wait for a turn under the rate cap.
func (s *Scheduler) Polling(ctx context.Context) context.Context { return lro.ForPolling(ctx, s.turn) }

// PollingFrom is Polling for a piece of work of several reads. They all keep the place
// in line that the time gives, so that what was begun first is finished first.
func (s *Scheduler) PollingFrom(ctx context.Context, place time.Time) context.Context {
	return lro.ForPolling(ctx, func(ctx context.Context) error { return s.turnAt(ctx, place) })
}

func (s *Scheduler) turn(ctx context.Context) error { return s.turnAt(ctx, time.Now()) }

// firstTurn is for a read that spares many others, so it must not wait behind them.
func (s *Scheduler) firstTurn(ctx context.Context) error {
	return s.turnAt(ctx, urgent.Add(-time.Second))
}

func (s *Scheduler) turnAt(ctx context.Context, due time.Time) error {
	come := make(chan struct{})
	j := &job{start: func() func() { return func() { close(come) } }}
	s.mu.Lock()
	s.at(j, due)
	s.mu.Unlock()
	select {
	case <-come:
		return nil
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop(j)
		return ctx.Err()
	}
}

// at makes j due at the given time.
func (s *Scheduler) at(j *job, due time.Time) {
	j.due = due
	if j.queued {
		heap.Fix(&s.jobs, j.index)
	} else {
		heap.Push(&s.jobs, j)
	}
	s.arm()
}

// by makes j due no later than the given time.
func (s *Scheduler) by(j *job, due time.Time) {
	if !j.queued || due.Before(j.due) {
		s.at(j, due)
	}
}

func (s *Scheduler) drop(j *job) {
	if j.queued {
		heap.Remove(&s.jobs, j.index)
		s.arm()
	}
}

// untilNext is the time until the first job may start.
func (s *Scheduler) untilNext() time.Duration {
	return time.Until(lro.Later(s.jobs[0].due, s.nextSlot))
}

func (s *Scheduler) arm() {
	switch {
	case len(s.jobs) == 0 || s.ctx.Err() != nil:
		if s.timer != nil {
			s.timer.Stop()
		}
	case s.timer == nil:
		s.timer = time.AfterFunc(s.untilNext(), s.dispatch)
	default:
		s.timer.Reset(s.untilNext())
	}
}

func (s *Scheduler) dispatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.jobs) > 0 && s.ctx.Err() == nil && s.untilNext() <= 0 {
		j := s.jobs[0]
		heap.Remove(&s.jobs, 0)
		if send := j.start(); send != nil {
			s.nextSlot = time.Now().Add(s.gap)
			s.inFlight.Go(send)
		}
	}
	s.arm()
}

// number returns the number of a read that starts now.
func (s *Scheduler) number() uint64 {
	s.reads++
	return s.reads
}

// Drain waits for the reads in flight. The context given to NewScheduler must have ended.
func (s *Scheduler) Drain() {
	s.mu.Lock()
	s.arm()
	s.mu.Unlock()
	s.inFlight.Wait()
}

// send returns a function that makes one read and hands the result to done,
// under the lock. Nothing is handed over once cancel has been called.
func send[T any](s *Scheduler, read func(context.Context) (T, error), done func(T, error)) (run, cancel func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	return func() {
		defer cancel()
		// The job has had the turn of the first request. A read may take several.
		var begun atomic.Bool
		v, err := read(lro.Once(lro.ForPolling(ctx, func(ctx context.Context) error {
			if begun.Swap(true) {
				return s.turn(ctx)
			}
			return nil
		})))
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			done(v, err)
		}
	}, cancel
}

// jobHeap implements heap.Interface.
type jobHeap []*job

func (h jobHeap) Len() int           { return len(h) }
func (h jobHeap) Less(i, j int) bool { return h[i].due.Before(h[j].due) }

func (h jobHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *jobHeap) Push(x any) {
	j := x.(*job)
	j.index, j.queued = len(*h), true
	*h = append(*h, j)
}

func (h *jobHeap) Pop() any {
	last := len(*h) - 1
	j := (*h)[last]
	(*h)[last], *h, j.queued = nil, (*h)[:last], false
	return j
}
