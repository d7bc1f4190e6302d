package watch

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// sampleSize is how many gets check a list that shows many new waiters as fulfilled already.
	sampleSize = 24
	// auditFrom is how many such waiters it takes. Fewer get a read each.
	auditFrom = 2 * sampleSize
	// trustFor is how long a list is believed after its sample has agreed.
	trustFor = 30 * time.Second
	// rememberDeleted is how long a list may still show what this client has deleted.
	rememberDeleted = time.Hour
)

// An audit decides whether a list may tell a crowd of newcomers, as after a
// restart, that their requests are fulfilled. A list that lags could be showing
// earlier requests of the same names, so a sample is read by get first.
type audit struct {
	pending      int // gets of the sample that have not been answered
	trustedUntil time.Time
	refusedUntil time.Time
}

func (a *audit) trusted() bool { return time.Now().Before(a.trustedUntil) }

// check arranges the reads for the newcomers that one scan has shown as fulfilled.
func (f *feed[K, T]) check(fulfilled []string) {
	var crowd []*target[K, T]
	for _, name := range slices.Compact(slices.Sorted(slices.Values(fulfilled))) {
		if t := f.targets[name]; t != nil && t.cancel == nil && t.hasNewcomer() {
			crowd = append(crowd, t)
		}
	}
	a := &f.audit
	switch {
	case a.pending > 0:
		return
	case len(crowd) >= auditFrom && time.Now().After(a.refusedUntil):
		rand.Shuffle(len(crowd), func(i, j int) { crowd[i], crowd[j] = crowd[j], crowd[i] })
		crowd, a.pending = crowd[:sampleSize], sampleSize
		for _, t := range crowd {
			t.sampled = t.listMark
		}
	}
	for _, t := range crowd {
		t.getBy(time.Now(), true)
	}
}

// audited takes what a get, or its absence, says of a target.
func (t *target[K, T]) audited(got Mark) {
	a, listed := &t.feed.audit, t.sampled
	if listed == (Mark{}) {
		return
	}
	t.sampled = Mark{}
	a.pending--
	if got.ID != listed.ID || got.State != listed.State {
		a.refusedUntil = time.Now().Add(relearnAfter)
	}
	if a.pending == 0 && time.Now().After(a.refusedUntil) {
		a.trustedUntil = time.Now().Add(trustFor)
	}
	if a.pending == 0 && t.feed.scan == nil && len(t.feed.targets) > 0 {
		t.feed.sched.by(&t.feed.tick, time.Now())
	}
}

// Deleted notes the ID of a request that this client has deleted, so that no list is believed about it.
func (s *Scheduler) Deleted(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.deleted == nil {
		s.deleted = map[string]time.Time{}
	}
	if now.Sub(s.forgotAt) > rememberDeleted {
		s.forgotAt = now
		maps.DeleteFunc(s.deleted, func(_ string, at time.Time) bool { return now.Sub(at) > rememberDeleted })
	}
	s.deleted[id] = now
}
