package capqtest

import (
	"container/heap"
	"time"
)

// A clock runs what is due whenever it is asked the time, each at its own moment.
type clock struct {
	now    time.Time
	offset time.Duration // from the real clock
	skew   time.Duration // the part of offset that SetClockSkew gave
	jumped chan struct{} // closed and replaced when offset changes
	agenda agenda
	count  int
}

type appointment struct {
	at    time.Time
	order int
	run   func()
}

func (c *clock) at(t time.Time, run func()) {
	if t.Before(c.now) {
		t = c.now
	}
	c.count++
	heap.Push(&c.agenda, appointment{t, c.count, run})
}

func (c *clock) after(d time.Duration, run func()) { c.at(c.now.Add(d), run) }

// jump moves the clock, and tells those who wait on it.
func (c *clock) jump(d time.Duration) {
	c.offset += d
	close(c.jumped)
	c.jumped = make(chan struct{})
	c.catchUp()
}

func (c *clock) catchUp() {
	present := time.Now().Add(c.offset)
	for len(c.agenda) > 0 && !c.agenda[0].at.After(present) {
		next := heap.Pop(&c.agenda).(appointment)
		c.now = next.at
		next.run()
	}
	c.now = present
}

// agenda implements heap.Interface.
type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }

func (a agenda) Less(i, j int) bool {
	return a[i].at.Before(a[j].at) || (a[i].at.Equal(a[j].at) && a[i].order < a[j].order)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
