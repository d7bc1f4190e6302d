// Package engine gets and holds capacity through many requests and one record.
// It serves both claims, whose record is in a store, and races, whose record is in memory.
//
// A pass loads the record, observes its requests, decides, writes and then acts.
// The decision is a pure function. Because it is written before anything is done
// about it, and only if the record has not changed meanwhile, any number of
// processes may run passes at once, and any of them may die at any point.
package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lifecycle"
)

// Record is all that is remembered about a claim. Its JSON is a stored format:
// see Version. It never has a candidate's arguments, which may hold secrets. The
// fields that JSON leaves out are those that only a race uses.
type Record struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	// ID tells apart the claims that have had this name.
	ID       string   `json:"id"`
	Intent   Intent   `json:"intent"`
	Count    int      `json:"count"`
	Renew    bool     `json:"renew,omitzero"`
	Revision int64    `json:"revision,omitzero"`
	Options  []Option `json:"candidates"`
	// Entries has the grants in the order in which they were made.
	Entries []Entry `json:"requests,omitempty"`
}

// Intent is what the record's owner wants.
type Intent string

// The intents. Release is never taken back.
const (
	Hold    Intent = "hold"
	Release Intent = "release"
)

// Option is a candidate, and how it has fared.
type Option struct {
	Fingerprint string `json:"fingerprint"`
	Kind        string `json:"kind"`
	// Place is the relative name of the zone or group.
	Place string `json:"place"`
	// Resource is set where every request of the option has the same name, as in a race.
	Resource string `json:"-"`

	Failures int       `json:"failures,omitzero"` // in a row
	FailedAt time.Time `json:"failedAt,omitzero"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	Problem  Problem   `json:"problem,omitzero"` // the latest failure
	// Unchecked says that a race began without knowing whether an earlier one has left VMs.
	Unchecked bool `json:"-"`
	// Barred says that it is not to be tried again.
	Barred bool `json:"barred,omitzero"`
}

// Stage is how far an entry has come.
type Stage string

// The stages. An entry that has reached Removing never gives capacity again.
const (
	Sought       Stage = "sought"  // an earlier race may have left a request of this name
	Foreign      Stage = "foreign" // it did, and this race must not touch it
	Planned      Stage = "planned" // its insert may or may not have been sent
	Queued       Stage = "queued"
	Stalled      Stage = "stalled" // it was not granted promptly
	Provisioning Stage = "provisioning"
	Settling     Stage = "settling" // it is fulfilled, but its machines are not known to be up
	Granted      Stage = "granted"
	Lost         Stage = "lost" // it was granted, and some machine has gone
	Removing     Stage = "removing"
	Left         Stage = "left" // its removal was refused
)

// Open reports whether the entry may yet be granted.
func (s Stage) Open() bool {
	return s == Planned || s == Queued || s == Stalled || s == Provisioning || s == Settling
}

// Held reports whether the entry counts as one of the grants wanted.
func (s Stage) Held() bool { return s == Granted || s == Lost }

// Origin is how a race came by a request.
type Origin string

// The origins.
const (
	Made     Origin = ""
	Attached Origin = "attached" // it was queued already
	Running  Origin = "running"  // it was fulfilled already, so it may hold a job
)

// Entry is one request.
type Entry struct {
	Resource string `json:"resource"`
	Kind     string `json:"kind"`
	// Option is the fingerprint of its candidate.
	Option    string `json:"candidate"`
	RequestID string `json:"requestId,omitzero"`
	Origin    Origin `json:"-"`
	// FirstPart is what to make first, for a kind that is made of several resources.
	FirstPart string `json:"firstPart,omitzero"`

	Stage Stage     `json:"stage"`
	Began time.Time `json:"began"`
	Since time.Time `json:"since"` // when it reached its stage
	// ID and State are the service's, once the request has been seen.
	ID    string `json:"id,omitzero"`
	State string `json:"state,omitzero"`
	// Problem is why it waits, was lost or was left.
	Problem Problem `json:"problem,omitzero"`
	// Spare says that its removal must not destroy machines, as another call may be using them.
	Spare bool `json:"-"`

	// Tries counts its inserts. Unanswered are those that may yet land.
	Tries      int       `json:"tries,omitzero"`
	TriedAt    time.Time `json:"triedAt,omitzero"`
	Unanswered []Try     `json:"unanswered,omitempty"`

	Roster   Roster    `json:"roster,omitzero"`
	Machines []Machine `json:"machines,omitempty"`

	// Status is as it was last read, for a record that never leaves memory.
	Status capq.Status `json:"-"`
}

// Try is one attempt at an insert.
type Try struct {
	Number int    `json:"number"`
	Part   string `json:"part,omitzero"`
}

// Roster is the stored form of a lifecycle.Roster.
type Roster struct {
	Names  []string      `json:"names,omitempty"`
	Size   int           `json:"size,omitzero"`
	Zone   string        `json:"zone,omitzero"`
	Unique bool          `json:"unique,omitzero"`
	Tag    string        `json:"tag,omitzero"`
	RunFor time.Duration `json:"runFor,omitzero"`
	Since  time.Time     `json:"since,omitzero"`
	Until  time.Time     `json:"until,omitzero"`
}

func (r Roster) live() lifecycle.Roster { return lifecycle.Roster(r) }

// Machine is the stored form of a capq.Machine.
type Machine struct {
	Name              string    `json:"name"`
	Zone              string    `json:"zone"`
	Slice             int       `json:"slice,omitzero"`
	Worker            int       `json:"worker,omitzero"`
	State             string    `json:"state"`
	Health            string    `json:"health,omitzero"`
	ProvisioningModel string    `json:"model,omitzero"`
	Hostname          string    `json:"hostname,omitzero"`
	InternalIP        string    `json:"internalIp,omitzero"`
	ExternalIP        string    `json:"externalIp,omitzero"`
	TerminationTime   time.Time `json:"terminationTime,omitzero"`
}

// PublicMachines returns the machines of a grant.
func (e Entry) PublicMachines() []capq.Machine {
	machines := make([]capq.Machine, len(e.Machines))
	for i, m := range e.Machines {
		machines[i] = capq.Machine(m)
	}
	return machines
}

func (e Entry) project() string {
	project, _, _ := strings.Cut(strings.TrimPrefix(e.Resource, "projects/"), "/")
	return project
}

// Clone returns a copy whose options and entries can be set. The slices inside an entry are replaced, never changed.
func (r *Record) Clone() *Record {
	copied := *r
	copied.Options, copied.Entries = slices.Clone(r.Options), slices.Clone(r.Entries)
	return &copied
}

// Tally returns how many entries have a stage that passes test.
func (r *Record) Tally(test func(Stage) bool) (n int) {
	for i := range r.Entries {
		if test(r.Entries[i].Stage) {
			n++
		}
	}
	return n
}

// Has reports whether an entry is in one of the stages.
func (r *Record) Has(stages ...Stage) bool {
	return r.Tally(func(s Stage) bool { return slices.Contains(stages, s) }) > 0
}

// Entry returns the entry of a resource, or nil.
func (r *Record) Entry(resource string) *Entry {
	for i := range r.Entries {
		if r.Entries[i].Resource == resource {
			return &r.Entries[i]
		}
	}
	return nil
}

func (r *Record) option(fingerprint string) *Option {
	for i := range r.Options {
		if r.Options[i].Fingerprint == fingerprint {
			return &r.Options[i]
		}
	}
	return nil
}

// Hopeless reports whether more grants are wanted, and none can come.
func (r *Record) Hopeless() bool {
	usable := slices.ContainsFunc(r.Options, func(o Option) bool { return !o.Barred })
	return r.Tally(Stage.Held) < r.Count && r.Tally(Stage.Open) == 0 && !usable
}

// Move puts the entry in a stage, unless it is there already.
func (e *Entry) Move(to Stage, now time.Time) {
	if e.Stage != to {
		e.Stage, e.Since = to, now
	}
}

// Now is the time as records hold it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
