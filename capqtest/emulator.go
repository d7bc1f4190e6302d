package capqtest

import (
	"net/http"
	"sync"
	"time"

	"google.golang.org/api/option"
)

// Unlimited is a capacity, quota or rate limit that never runs out.
const Unlimited = -1

// Emulator is the state of the three APIs. It is safe for concurrent use, and
// has no goroutine: its state follows from the clock whenever it is asked.
type Emulator struct {
	mu sync.Mutex
	world
}

type world struct {
	clock
	timing      Timing
	assumptions Assumptions

	capacity, quota limits
	used            map[string]int // machines, by zone
	counted         map[quotaKey]int
	waiting         []*request // oldest first
	estimates       map[string]time.Time

	projects    map[string]string // number to ID
	collections map[string]*collection
	byID        map[string]*request
	byName      map[string][]*request
	machines    map[string]*machine // by path
	numbered    map[string]int      // the last number given to each pattern of VM names
	nodeOwners  map[string]*request // by the node's path
	operations  map[string]*operation
	replays     map[string]*operation
	serial      uint64

	faults    []*fault
	rateLimit int
	windows   [2]window
	calls     []Call
	history   []Event
	ledger    []*machine
}

// Timing is how long things take. A change applies to what starts after it.
type Timing struct {
	// Latency is the round trip of each call.
	Latency time.Duration
	// Operation is the time to accept, cancel or delete a request.
	Operation time.Duration
	// Provisioning is the time from a grant until the machines run.
	Provisioning time.Duration
	// Teardown is the time to delete a machine.
	Teardown time.Duration
}

// Assumptions are the behaviours that Google does not document. The zero value
// is the likelier way of each, and code should work both ways.
type Assumptions struct {
	// ForgetRequestIDs treats a repeated request ID as a new call, instead of
	// answering with the first call's operation.
	ForgetRequestIDs bool
	// ListLag is how far lists of requests are behind gets.
	ListLag time.Duration
	// ForceWhileProvisioning lets a forced delete stop a TPU that is PROVISIONING.
	ForceWhileProvisioning bool
	// RefuseInOperation reports a taken name or a wrong state in a failed
	// operation, instead of as an HTTP error.
	RefuseInOperation bool
	// FailedCreateRemains leaves a FAILED request behind a failed create operation.
	FailedCreateRemains bool
	// FoldedMultislice returns a multislice as it was sent, instead of node by node.
	FoldedMultislice bool
	// WaitReturnsAtOnce makes Compute's operations.wait answer without waiting.
	WaitReturnsAtOnce bool
	// SilentQueue leaves out status.lastAttempt, in which a queued resize request reports a stockout.
	SilentQueue bool
}

// New returns an empty emulator with unlimited capacity. An operation takes
// 100 ms, provisioning 1 s and teardown 500 ms, and there is no latency.
func New() *Emulator { return &Emulator{world: newWorld()} }

func newWorld() world {
	return world{
		clock:    clock{now: time.Now(), jumped: make(chan struct{})},
		timing:   Timing{Operation: 100 * time.Millisecond, Provisioning: time.Second, Teardown: 500 * time.Millisecond},
		capacity: limits{}, quota: limits{}, used: map[string]int{}, counted: map[quotaKey]int{}, estimates: map[string]time.Time{},
		projects: map[string]string{}, collections: map[string]*collection{},
		byID: map[string]*request{}, byName: map[string][]*request{},
		machines: map[string]*machine{}, numbered: map[string]int{}, nodeOwners: map[string]*request{},
		operations: map[string]*operation{}, replays: map[string]*operation{},
		rateLimit: Unlimited,
	}
}

// Options returns the options that point a client at e, in process and with no credentials.
func (e *Emulator) Options() []option.ClientOption {
	return []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: e}), option.WithEndpoint("http://capqtest.invalid")}
}

// lock brings the world up to the present. Defer its result.
func (e *Emulator) lock() (unlock func()) {
	e.mu.Lock()
	e.catchUp()
	return e.mu.Unlock
}

func (w *world) newID() uint64 {
	w.serial++
	return 7_000_000_000_000_000_000 + w.serial
}
