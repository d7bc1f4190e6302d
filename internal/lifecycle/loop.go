package lifecycle

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/capq-go/capq/internal/lro"
)

// operationPatience is how long a removal follows an operation before it looks at the request again.
const operationPatience = 90 * time.Second

// run performs the actions of a decision until it finishes.
func run[D Decision[D]](ctx context.Context, h *Handle, d D) (D, error) {
	var result Result
	for {
		var a Action
		result.Now = time.Now()
		d, a = d.Next(result)
		if a.Do == Finish {
			return d, a.Err
		}
		result = Result{Err: lro.Sleep(ctx, a.Pause(), nil)}
		if result.Err == nil {
			result = h.perform(ctx, a)
		}
		if result.Err != nil && ctx.Err() != nil {
			// An attempt that was cut short says less than the trouble before it.
			result.Of, result.Err = Interrupt, lro.Interrupted(ctx, cmp.Or(a.Err, result.Err))
		}
	}
}

// perform does one action, and waits for whatever that takes.
func (h *Handle) perform(ctx context.Context, a Action) Result {
	if a.Limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.Limit)
		defer cancel()
	}
	r := Result{Of: a.Do}
	switch a.Do {
	case Read:
		r.View, r.Err = h.Read(ctx)
	case Inspect:
		r.Machines, r.Err = h.Identify(ctx, a.Roster, a.Care)
	case Await:
		r.Err = h.erased.awaitChange(ctx, h, a.View)
	case Insert:
		h.op, r.Err = h.insert(ctx, a.Part, a.Repeat)
		return h.withOperation(r)
	case Follow:
		r.Err = h.follow(ctx)
		return h.withOperation(r)
	case Cancel, Remove, Destroy:
		r.Err = h.send(ctx, a)
		// The operation is only a hint of when to read again, so failing to poll it is no error.
		for r.Err == nil && !h.op.Done && h.op.Age() < operationPatience {
			if h.op.Follow(ctx) != nil {
				break
			}
		}
		return h.withOperation(r)
	case Replace:
		r.Err = h.replace(ctx, a.View)
	case Create:
		r.Err = h.resume(ctx, a)
	default:
		panic("lifecycle: no way to perform " + a.Do)
	}
	return r
}

func (h *Handle) withOperation(r Result) Result {
	r.Done, r.Failure, r.Doubt, r.Deleted = h.op.Done, h.op.Err(), h.op.Doubt, h.op.Deleted
	return r
}

// follow gives the operation of an insert a while to end, unless that could take as long as the queue.
func (h *Handle) follow(ctx context.Context) error {
	if h.Insertion == EndsWhenQueued {
		return h.op.Follow(ctx)
	}
	if err := lro.Sleep(ctx, time.Until(h.op.Due()), nil); err != nil {
		return err
	}
	return h.op.Check(ctx)
}

// send makes one attempt at a change of a removal, which reads again before it retries.
func (h *Handle) send(ctx context.Context, a Action) (err error) {
	call := Call{Client: h.Client, Ref: h.Ref.Named(cmp.Or(a.Address, h.Ref.Name)), RequestID: a.RequestID, Part: a.Part, Machines: a.Machines}
	change := map[Step]Change{Cancel: h.Revoke, Remove: h.Remove, Destroy: h.Destroy}[a.Do]
	if len(a.Machines) > 0 {
		h.Log(ctx, slog.LevelInfo, "destroying machines", slog.Int("count", len(a.Machines)))
	}
	h.requestID = a.RequestID
	h.op, err = change(lro.Once(ctx), call)
	return err
}
