package acquire

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/lifecycle"
	"github.com/capq-go/capq/internal/names"
)

const maxCandidates = 1000

// Options says how candidates are queued. The zero value queues all at once.
type Options struct {
	// Stagger is the time between one candidate's start and the next. A failure
	// starts the next at once.
	Stagger time.Duration
	// MaxInFlight limits how many are queued at a time. Zero is no limit, and 1
	// tries them in order.
	MaxInFlight int
	// CandidateTimeout withdraws a candidate that is not fulfilled this long
	// after it started. Zero is no limit.
	CandidateTimeout time.Duration
	// OnChange, if set, is called from the caller's goroutine each time a
	// candidate's outcome changes during the race. It must not block.
	OnChange func(Outcome)
}

// First queues the candidates, up to 1,000, and returns a lease on the first to
// be fulfilled. The machines bill until the lease is released.
//
// If a candidate is invalid, nothing is sent. If none wins, or ctx ends, First
// cleans up on a context of its own, for up to the client's CleanupTimeout, and
// returns an [*Error]. The deadline of ctx is also given to the services that
// take one (all but resize requests), so that their requests leave the queue
// even if the process is killed.
func First(ctx context.Context, opts Options, candidates ...capq.Candidate) (*Lease, error) {
	r, err := newRace(ctx, opts, candidates)
	if err != nil {
		return nil, err
	}
	defer r.unhold()
	return r.run()
}

func (o Options) check() error {
	if o.MaxInFlight < 0 {
		return names.Invalid("MaxInFlight", "it is negative")
	}
	return cmp.Or(
		names.CheckDuration("Stagger", o.Stagger, time.Millisecond, 0),
		names.CheckDuration("CandidateTimeout", o.CandidateTimeout, time.Millisecond, 0))
}

// tickets checks all the input of a race.
func tickets(opts Options, candidates []capq.Candidate) ([]lifecycle.Ticket, error) {
	if err := opts.check(); err != nil {
		return nil, refusal(err)
	}
	if len(candidates) == 0 || len(candidates) > maxCandidates {
		return nil, refusal(names.Invalid("candidates", fmt.Sprintf("give 1 to %d", maxCandidates)))
	}
	var all []lifecycle.Ticket
	seen := map[string]bool{}
	for i, candidate := range candidates {
		c, ok := candidate.(lifecycle.Candidate)
		if !ok {
			return nil, refusal(names.Invalid("candidates", fmt.Sprintf("number %d is not from a kind's Candidate function", i)))
		}
		t, err := c.Ticket()
		if err != nil {
			return nil, fmt.Errorf("candidate %d: %w", i, err)
		}
		if seen[t.Resource()] {
			return nil, refusal(names.Invalid("candidates", t.Resource()+" is given twice; two tiers in one zone need two names"))
		}
		all, seen[t.Resource()] = append(all, t), true
	}
	return all, nil
}

func refusal(err error) error {
	return &capq.Error{Verb: "acquire.First", Field: names.FieldOf(err), Message: err.Error(), Err: err}
}
