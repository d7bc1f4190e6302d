package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/tpu"
)

// deleted stays in place of a job's accelerator, so that no slow process brings the job back.
const deleted = "(deleted)"

var errTaken = errors.New("that name belongs to another job, or to one that was deleted")

// A service keeps nothing that matters in memory.
type service struct {
	client *capq.Client
	// jobs has each job's accelerator, as a claim does not store its arguments.
	// Your own service would use its database.
	jobs   claim.Store
	claims claim.Store
}

// ensure makes a job's claim in a store. That queues nothing yet.
func (s *service) ensure(ctx context.Context, store claim.Store, name, accelerator string) (*claim.Claim, error) {
	candidate := tpu.Candidate(s.client, tpu.CreateArgs{AcceleratorType: accelerator})
	return claim.Ensure(ctx, s.client, claim.Args{Store: store, Name: name, Candidates: []capq.Candidate{candidate}, Renew: true})
}

// add stores a job and then its claim, which driveAll finds.
func (s *service) add(ctx context.Context, name, accelerator string) error {
	// A trial in memory refuses bad arguments before they take the name.
	if _, err := s.ensure(ctx, claim.Memory(), name, accelerator); err != nil {
		return err
	}
	_, err := s.jobs.Swap(ctx, name, "", []byte(accelerator))
	if err != nil && !errors.Is(err, claim.ErrConflict) {
		return err
	}
	stored, _, err := s.jobs.Load(ctx, name)
	if err != nil {
		return err
	}
	if string(stored) != accelerator {
		return errTaken
	}
	_, err = s.ensure(ctx, s.claims, name, accelerator)
	return err
}

// state needs no arguments, so any process can answer for any job.
func (s *service) state(ctx context.Context, name string) (claim.State, error) {
	cl, err := claim.Open(ctx, s.client, s.claims, name)
	if err != nil {
		return claim.State{}, err
	}
	return cl.Step(ctx)
}

// remove returns once nothing of the job bills. If it is cut short, driveAll finishes it.
func (s *service) remove(ctx context.Context, name string) error {
	_, version, err := s.jobs.Load(ctx, name)
	if err != nil {
		return err
	}
	if version == "" {
		return fmt.Errorf("%w: there is no such job", capq.ErrNotFound)
	}
	// A job changes only by being deleted, so a conflict means that it has been.
	_, err = s.jobs.Swap(ctx, name, version, []byte(deleted))
	if err != nil && !errors.Is(err, claim.ErrConflict) {
		return err
	}
	return s.release(ctx, name)
}

func (s *service) release(ctx context.Context, name string) error {
	cl, err := claim.Open(ctx, s.client, s.claims, name)
	if errors.Is(err, capq.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return cl.Release(ctx)
}

// driveAll drives every claim: those from before this process started, and those that any process adds.
func (s *service) driveAll(ctx context.Context) {
	var driven sync.Map
	for ctx.Err() == nil {
		for name, err := range s.claims.Names(ctx) {
			if err != nil {
				slog.Error("cannot list the claims", "err", err)
				break
			}
			if _, already := driven.LoadOrStore(name, true); already {
				continue
			}
			go func() {
				defer driven.Delete(name)
				if err := s.drive(ctx, name); err != nil && ctx.Err() == nil {
					slog.Error("will try again", "job", name, "err", err)
					time.Sleep(time.Minute)
				}
			}()
		}
		time.Sleep(time.Second)
	}
}

// drive keeps a job's claim true until it is released.
func (s *service) drive(ctx context.Context, name string) error {
	accelerator, version, err := s.jobs.Load(ctx, name)
	if err != nil {
		return err
	}
	if string(accelerator) == deleted {
		return s.release(ctx, name)
	}
	cl, err := s.ensure(ctx, s.claims, name, string(accelerator))
	if err != nil {
		return err
	}
	// If the job was deleted meanwhile, Ensure may have made its claim again. The next round releases that.
	_, latest, err := s.jobs.Load(ctx, name)
	if err != nil || latest != version {
		return err
	}
	for state, err := range cl.Watch(ctx) {
		if err != nil {
			return err
		}
		slog.Info(state.String(), "job", name)
	}
	return nil
}
