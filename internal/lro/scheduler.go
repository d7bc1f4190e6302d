package lro

import (
	"container/heap"
	"context"
	"sync"
	"time"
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

// The scheduler starts the reads of all waiters, earliest first and no closer
// together than gap. Between reads it is only a timer. Its lock guards every
// feed, target and subscription, and no caller's code runs under it.
type scheduler struct {
	ctx  context.Context
	gate *gate
	gap  time.Duration

	mu       sync.Mutex
	jobs     jobHeap
	timer    *time.Timer
	nextSlot time.Time
	reads    uint64 // numbers the reads as they start
	inFlight sync.WaitGroup
}

// at makes j due at the given time.
func (s *scheduler) at(j *job, due time.Time) {
	j.due = due
	if j.queued {
		heap.Fix(&s.jobs, j.index)
	} else {
		heap.Push(&s.jobs, j)
	}
	s.arm()
}

// by makes j due no later than the given time.
func (s *scheduler) by(j *job, due time.Time) {
	if !j.queued || due.Before(j.due) {
		s.at(j, due)
	}
}

func (s *scheduler) drop(j *job) {
	if j.queued {
		heap.Remove(&s.jobs, j.index)
		s.arm()
	}
}

// untilNext is the time until the first job may start.
func (s *scheduler) untilNext() time.Duration {
	_, gateOpens := s.gate.state()
	return time.Until(later(later(s.jobs[0].due, s.nextSlot), gateOpens))
}

func (s *scheduler) arm() {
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

func (s *scheduler) dispatch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.jobs) > 0 && s.ctx.Err() == nil && s.untilNext() <= 0 {
		j := s.jobs[0]
		heap.Remove(&s.jobs, 0)
		if send := j.start(); send != nil {
			// While throttled, leave every other turn to the callers' own requests.
			gap, _ := s.gate.state()
			s.nextSlot = time.Now().Add(max(s.gap, 2*gap))
			s.inFlight.Go(send)
		}
	}
	s.arm()
}

// number returns the number of a read that starts now.
func (s *scheduler) number() uint64 {
	s.reads++
	return s.reads
}

func (s *scheduler) drain() {
	s.mu.Lock()
	s.arm()
	s.mu.Unlock()
	s.inFlight.Wait()
}

// send returns a function that makes one request and hands the result to done,
// under the lock. Nothing is handed over once cancel has been called.
func send[T any](p *Poller, call func(context.Context) (T, error), done func(T, error)) (run, cancel func()) {
	ctx, cancel := context.WithCancel(p.sched.ctx)
	return func() {
		defer cancel()
		v, err := Once(ctx, p, call)
		p.sched.mu.Lock()
		defer p.sched.mu.Unlock()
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
