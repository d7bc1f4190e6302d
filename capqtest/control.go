package capqtest

import (
	"strings"
	"time"
)

// SetCapacity sets how many machines (VMs or TPU slices) a zone can run at once.
// Queued requests are granted as they fit, oldest first. The empty zone sets
// every zone. A region's requests go to its zones a, b and c.
func (e *Emulator) SetCapacity(zone string, machines int) {
	defer e.lock()()
	e.capacity.set(zoneName(zone), machines)
	e.grantWhatFits()
}

// SetQuota sets how many requests of each kind a project may have in a zone or
// region. TPU requests count in every state, and Compute ones until they end.
// The empty zone sets every zone.
func (e *Emulator) SetQuota(zone string, requests int) {
	defer e.lock()()
	e.quota.set(zoneName(zone), requests)
}

// SetEstimate sets the time at which a zone's queued resize requests say to expect capacity.
func (e *Emulator) SetEstimate(zone string, at time.Time) {
	defer e.lock()()
	zone = zoneName(zone)
	e.estimates[zone] = at
	for _, r := range e.waiting {
		if r.stage == queued && r.location == zone {
			e.showQueued(r, true)
		}
	}
}

// zoneName reads a zone, or a link to one, as people type it.
func zoneName(text string) string {
	text = strings.TrimRight(strings.TrimSpace(text), "/")
	return strings.ToLower(text[strings.LastIndexByte(text, '/')+1:])
}

// SetRateLimit sets how many calls each quota bucket answers in a minute of the clock.
// A bucket is the reads, or the writes, of one service, project and region. Global and
// aggregated calls have buckets of their own. Waiting for an operation is a read, as
// is listing a group's instances.
func (e *Emulator) SetRateLimit(perMinute int) {
	defer e.lock()()
	e.rateLimit = perMinute
	clear(e.windows)
}

// SetClockSkew puts the service's clock d ahead of ours, or behind if d is negative.
// Replies, absolute deadlines and the emulator's reports use that clock. Call it before any request exists.
func (e *Emulator) SetClockSkew(d time.Duration) {
	defer e.lock()()
	e.jump(d - e.skew)
	e.skew = d
}

// Timing returns how long things take.
func (e *Emulator) Timing() Timing {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.timing
}

// SetTiming sets how long things take. A zero field means no time at all.
func (e *Emulator) SetTiming(t Timing) {
	defer e.lock()()
	e.timing = t
}

// SetAssumptions chooses the undocumented behaviours. Call it before any request exists.
func (e *Emulator) SetAssumptions(a Assumptions) {
	defer e.lock()()
	e.assumptions = a
}

// Advance moves the emulator's clock forward, past queue deadlines, run
// durations, the removal of resize requests after 14 days, and that of
// operations after an hour. Under testing/synctest, time.Sleep does the same and
// moves the client's clock too.
func (e *Emulator) Advance(d time.Duration) {
	defer e.lock()()
	e.jump(max(d, 0))
}
