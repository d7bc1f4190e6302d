package watch

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/capq-go/capq/internal/fault"
	"github.com/capq-go/capq/internal/lro"
)

const (
	// freshList is how old a list may be and still stand for a new one.
	freshList = 2 * time.Second
	// listGrace is how long a list that fails is taken to have no news, before its readers read for themselves.
	listGrace = 20 * time.Second
	// readersLast is how long a reader that has stopped asking is still counted.
	readersLast = 90 * time.Second
)

// Hint is a list that can tell many readers whose turn it is to read. It never stands in for their own reads.
type Hint struct {
	// List names the list. Hints with the same one share it.
	List string
	Page func(ctx context.Context, token string) (lro.Page[Entry], error)
	// Names are the entries that matter to this reader.
	Names []string
	// Cost is the number of requests in the reader's own read.
	Cost int
	// Lead is how long the entries may change before the reader's own read shows it.
	Lead time.Duration
}

// Entry is what a list says about one thing.
type Entry struct {
	Name string
	// Summary changes when the thing does.
	Summary string
	// Settled says that it is fulfilled, or up.
	Settled bool
}

// Glance is what a list says about a reader's entries together.
type Glance struct {
	Entry
	Lead time.Duration
	// Readers counts all who rely on hints in this client.
	Readers int
}

// hints is what a Scheduler knows of the lists that give them.
type hints struct {
	lists Shared[map[string]Entry]

	mu       sync.Mutex
	byList   map[string]*audience
	readers  int
	prunedAt time.Time
}

// An audience is the readers of one list.
type audience struct {
	readers  map[string]reader
	saving   int     // the sum of their costs
	cost     float64 // of the list, in gets, as last seen
	offUntil time.Time
	good     map[string]Entry // the latest list that was read whole
	goodAt   time.Time
}

type reader struct {
	cost   int
	seenAt time.Time
}

// Glance returns what the first usable hint says. None is usable if too few
// readers share its list, or the list cannot be had or lacks one of the entries.
func (s *Scheduler) Glance(ctx context.Context, who string, candidates ...Hint) (Glance, bool) {
	for _, hint := range candidates {
		a, readers, pays := s.hints.join(who, hint)
		if !pays {
			continue
		}
		entries, _ := s.hints.lists.Get(ctx, hint.List, freshList, func(ctx context.Context) (map[string]Entry, error) {
			return s.hints.read(lro.ForPolling(ctx, s.firstTurn), a, hint), nil
		})
		if entries != nil {
			entry, found := sum(entries, hint.Names)
			return Glance{entry, hint.Lead, readers}, found
		}
	}
	return Glance{}, false
}

func sum(entries map[string]Entry, names []string) (Entry, bool) {
	var summary strings.Builder
	settled := true
	for _, name := range names {
		entry, listed := entries[name]
		if !listed {
			return Entry{}, false
		}
		summary.WriteString(entry.Summary + "\n")
		settled = settled && entry.Settled
	}
	return Entry{Summary: summary.String(), Settled: settled}, len(names) > 0
}

// join counts a reader, and reports whether the list is worth reading.
func (h *hints) join(who string, hint Hint) (_ *audience, readers int, pays bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	h.prune(now)
	a := h.byList[hint.List]
	if a == nil {
		a = &audience{readers: map[string]reader{}}
		h.byList[hint.List] = a
	}
	before, known := a.readers[who]
	if !known {
		h.readers++
	}
	a.readers[who] = reader{hint.Cost, now}
	a.saving += hint.Cost - before.cost
	return a, h.readers, now.After(a.offUntil) && float64(a.saving) >= a.cost+1 && a.saving > 1
}

func (h *hints) prune(now time.Time) {
	if h.byList == nil {
		h.byList = map[string]*audience{}
	}
	if now.Sub(h.prunedAt) < readersLast/3 {
		return
	}
	h.prunedAt = now
	for _, a := range h.byList {
		for who, r := range a.readers {
			if now.Sub(r.seenAt) > readersLast {
				delete(a.readers, who)
				a.saving, h.readers = a.saving-r.cost, h.readers-1
			}
		}
		if now.Sub(a.goodAt) > relearnAfter {
			a.cost = 0
		}
	}
	maps.DeleteFunc(h.byList, func(_ string, a *audience) bool { return len(a.readers) == 0 })
}

// read lists the entries, or returns nil if readers must read for themselves.
func (h *hints) read(ctx context.Context, a *audience, hint Hint) map[string]Entry {
	entries, cost := map[string]Entry{}, 0.0
	h.mu.Lock()
	budget := float64(a.saving)
	h.mu.Unlock()
	err := lro.Pages(ctx, func(ctx context.Context, token string) (lro.Page[Entry], error) {
		page, err := hint.Page(ctx, token)
		cost += 1 + float64(len(page.Items)/entriesPerGet)
		if cost > budget {
			page.Next = "" // it is too long to pay, and what it lacks is read directly
		}
		return page, err
	}, func(e Entry) bool {
		entries[e.Name] = e
		return true
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	switch {
	case err == nil:
		a.cost, a.good, a.goodAt = cost, entries, now
	case ctx.Err() != nil:
		return nil
	case !fault.Transient(err):
		a.offUntil, a.good = now.Add(relearnAfter), nil
	case now.Sub(a.goodAt) > listGrace:
		a.offUntil, a.good = now.Add(listGrace), nil
	}
	return a.good
}
