package lifecycle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
	"github.com/capq-go/capq/internal/lro"
	"github.com/capq-go/capq/internal/names"
)

const (
	// visibleWithin is how long a get may say 404 after the service has accepted a request.
	visibleWithin = time.Minute
	// landsWithin is how long to look for a doubtful insert once a later one was refused.
	landsWithin = 15 * time.Second
	// clockSkew is how far our clock may be ahead of Google's.
	clockSkew = 5 * time.Minute
	tagLength = 8
)

var errVanished = fmt.Errorf("%w: the service accepted the request but does not have it; "+
	"it was deleted at once, or the request ID had been used before", capq.ErrNotFound)

// A creation is one insert, from before its first attempt until its outcome is known.
type creation[T any] struct {
	*call[T]
	Plan[T]
	began time.Time
	doubt lro.Doubt
	op    *lro.Operation // nil until the service gives one
	// adopted says that a read, not the operation, showed that the insert took effect.
	adopted bool
}

// Create queues a request exactly once.
func (k *Kind[T]) Create(ctx context.Context, c *capq.Client, spec Spec[T]) (v *T, err error) {
	err = k.do(ctx, c, "Create", spec.Ref, naming(!spec.Nameless), func(ctx context.Context, x *call[T]) error {
		cr, err := x.draft(spec, spec.RequestID, Draft{})
		if err != nil {
			return err
		}
		v, err = cr.run(ctx)
		return err
	})
	return v, err
}

// draft fixes the request ID, the name and the body.
func (x *call[T]) draft(spec Spec[T], requestID string, d Draft) (*creation[T], error) {
	id, err := cleanRequestID(requestID)
	if err != nil {
		return nil, err
	}
	// Made-up names follow from the request ID, so that a repeat is the same request.
	sum := sha256.Sum256([]byte(id))
	digest := hex.EncodeToString(sum[:])
	if x.ref.Name == "" {
		x.ref.Name = "capq-" + digest[tagLength:tagLength+12]
	}
	if _, err := x.Scheme.NewName("Name", x.ref.Name); err != nil {
		return nil, err
	}
	d.Ref, d.Tag = x.ref, digest[:tagLength]
	plan, err := spec.Plan(d)
	if err != nil {
		return nil, err
	}
	x.requestID = id
	return &creation[T]{call: x, Plan: plan}, nil
}

func cleanRequestID(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return uuid.NewString(), nil
	}
	id, err := uuid.Parse(text)
	if err != nil || id == uuid.Nil {
		return "", names.Invalid("RequestID", fmt.Sprintf("%.64q must be a UUID that is not all zeros; leave it empty for a random one", text))
	}
	return id.String(), nil
}

func (cr *creation[T]) run(ctx context.Context) (*T, error) {
	if cr.Lapsed != nil {
		return nil, cr.Lapsed
	}
	cr.began = time.Now()
	var err error
	cr.op, err = lro.Change(ctx, cr.c.Poller(), &cr.doubt, cr.change(cr.insert, cr.ref, cr.requestID))
	var v *T
	switch {
	case err == nil:
		v, err = cr.settle(ctx)
	case cr.doubt.Any():
		v, err = cr.adopt(ctx, err)
	}
	if err == nil {
		cr.Stamp(v, cr.requestID)
		cr.log(ctx, slog.LevelInfo, "created", slog.String("request_id", cr.requestID))
	}
	return v, err
}

func (cr *creation[T]) insert(ctx context.Context, c *core.Client, ref names.Ref, requestID string) (*lro.Operation, error) {
	op, err := cr.Insert(ctx, c, ref, requestID)
	return op, redact(err, cr.Secrets)
}

// ours reports whether v can be the result of this insert.
func (cr *creation[T]) ours(v *T) bool {
	members, created := cr.Members(cr.Sent), cr.Describe(v).Created
	switch {
	case !slices.Equal(cr.Members(v), members):
		return false
	case cr.Tagged:
		return true
	}
	return cr.Differs(v) == "" && (created.IsZero() || created.After(cr.began.Add(-clockSkew)))
}

// settle follows the operation. While that is slow or out of reach, the resource may answer instead.
func (cr *creation[T]) settle(ctx context.Context) (*T, error) {
	p := cr.c.Poller()
	var backoff lro.Backoff
	for heard := time.Now(); ; {
		pollErr := p.Follow(ctx, cr.op)
		switch {
		case cr.op.Done && cr.op.Err == nil:
			return cr.readBack(ctx)
		case cr.op.Done:
			return cr.failed(ctx, redact(cr.op.Err, cr.Secrets))
		case pollErr == nil:
			heard = time.Now()
		case !lro.Transient(pollErr) && ctx.Err() == nil:
			// Quoted, so that the operation's 404 does not pass for the request's.
			pollErr = errors.New("its operation cannot be read: " + pollErr.Error())
		}
		v, info, err := cr.get(ctx)
		if err == nil && cr.ours(v) {
			// Creation can still fail, and a dead request's operation may say why.
			if info.Status.Phase != capq.PhaseCreating && (!info.over() || pollErr != nil) {
				cr.adopted = true
				return v, nil //nolint:nilerr // the resource has answered in place of its operation
			}
			heard = time.Now()
		}
		if time.Since(heard) > p.RetryFor {
			return nil, unknown(pollErr)
		}
		if pollErr != nil {
			if err := backoff.Sleep(ctx, pollErr); err != nil {
				return nil, unknown(err)
			}
		}
	}
}

// readBack returns the request after its operation has succeeded.
func (cr *creation[T]) readBack(ctx context.Context) (*T, error) {
	v, err := cr.find(ctx, time.Now().Add(visibleWithin))
	switch {
	case Gone(err):
		return nil, errVanished
	case err != nil:
		// An error here would make the caller lose a request that exists.
		cr.log(ctx, slog.LevelWarn, "created, but could not read it back", slog.String("cause", cr.c.Settings().Label(err)))
		return cr.Sent, nil
	}
	// A service that remembers a request ID may ignore a new body sent with it.
	if field := cr.Differs(v); field != "" && cr.Describe(v).Created.Before(cr.began.Add(-clockSkew)) {
		return nil, differs(field)
	}
	return v, nil
}

// failed returns the outcome of an operation that ended in opErr.
func (cr *creation[T]) failed(ctx context.Context, opErr error) (*T, error) {
	taken := errors.Is(opErr, capq.ErrAlreadyExists)
	if cr.doubt.Any() && (taken || errors.Is(opErr, capq.ErrQuota)) {
		return cr.adopt(ctx, opErr) // it may have collided with its own earlier attempt
	}
	if !taken {
		if v, info, err := cr.get(ctx); err == nil && cr.ours(v) {
			return nil, fmt.Errorf("%w; it left the request %s, to be deleted", opErr, info.Status.State)
		}
	}
	return nil, opErr
}

// adopt learns by reading whether a doubtful attempt took effect, after the last ended in cause.
func (cr *creation[T]) adopt(ctx context.Context, cause error) (*T, error) {
	if ctx.Err() != nil {
		return nil, unknown(cause)
	}
	taken := errors.Is(cause, capq.ErrAlreadyExists)
	until := cr.doubt.Last.Add(landsWithin)
	if taken {
		until = time.Now().Add(visibleWithin)
	}
	if lro.Transient(cause) {
		// The call has used its time; one short look remains.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, min(2*landsWithin, cr.c.Poller().RetryFor))
		defer cancel()
	}
	v, err := cr.find(ctx, until)
	switch {
	case err == nil && cr.ours(v):
		cr.adopted = true
		return v, nil
	case err == nil && taken:
		return nil, cause
	case err == nil:
		return nil, fmt.Errorf("%w by another request", capq.ErrAlreadyExists)
	// An attempt that is still on its way may be allowed where its twin was not.
	case lro.Transient(cause), Gone(err) && cr.doubt.Adrift && !errors.Is(cause, capq.ErrInvalid):
		return nil, unknown(cause)
	case Gone(err):
		return nil, cause
	}
	return nil, unknown(fmt.Errorf("an attempt may have taken effect before one was refused (%s), and reading failed: %w", cause.Error(), err))
}

// find gets the request, and disbelieves a 404 until the given time.
func (cr *creation[T]) find(ctx context.Context, until time.Time) (*T, error) {
	var backoff lro.Backoff
	for {
		v, _, err := cr.get(ctx)
		if !Gone(err) || time.Now().After(until) {
			return v, err
		}
		if err := backoff.Sleep(ctx, nil); err != nil {
			return nil, err
		}
	}
}

func unknown(cause error) error { return fmt.Errorf("%w: %w", capq.ErrOutcomeUnknown, cause) }

func differs(field string) error {
	return fmt.Errorf("%w by a request whose %s differs", capq.ErrAlreadyExists, field)
}
