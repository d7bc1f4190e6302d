package claim_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/tpu"
)

// emulated returns a client of an emulator in which nothing takes any time.
func emulated() (*capq.Client, *capqtest.Emulator) {
	emulator := capqtest.New()
	emulator.SetTiming(capqtest.Timing{})
	c, err := capq.NewClient(context.Background(), capq.Config{Project: "demo", Zone: "us-east5-b"}, emulator.Options()...)
	if err != nil {
		log.Fatal(err)
	}
	return c, emulator
}

// A claim is made, waited for, and later released by its name alone, as another process would.
func Example() {
	ctx := context.Background()
	c, emulator := emulated()
	dir, err := os.MkdirTemp("", "claims")
	if err != nil {
		log.Fatal(err)
	}

	cl, err := claim.Ensure(ctx, c, claim.Args{Store: claim.Dir(dir), Name: "train", Candidates: []capq.Candidate{
		tpu.Candidate(c, tpu.CreateArgs{Zone: "us-east5-b", AcceleratorType: "v6e-8"}),
		tpu.Candidate(c, tpu.CreateArgs{Zone: "europe-west4-a", AcceleratorType: "v6e-8"}),
	}})
	if err != nil {
		log.Fatal(err)
	}
	state, err := cl.Wait(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Phase, "in", state.Grants[0].Machines[0].Zone)

	cl, err = claim.Open(ctx, c, claim.Dir(dir), "train")
	if err != nil {
		log.Fatal(err)
	}
	if err := cl.Release(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(emulator.Billing()), "billing")
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Ready in us-east5-b
	// 0 billing
}

// A pool grows and shrinks with its Count.
func ExampleEnsure_pool() {
	ctx := context.Background()
	c, emulator := emulated()
	args := claim.Args{Store: claim.Memory(), Name: "workers", Renew: true, Candidates: []capq.Candidate{
		tpu.Candidate(c, tpu.CreateArgs{AcceleratorType: "v6e-8", Spot: true}),
	}}
	for _, count := range []int{3, 1} {
		args.Count = count
		cl, err := claim.Ensure(ctx, c, args)
		if err != nil {
			log.Fatal(err)
		}
		state, err := cl.Wait(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(state.Grants), "held,", len(emulator.Billing()), "billing")
	}
	// Output:
	// 3 held, 3 billing
	// 1 held, 1 billing
}

// A controller makes one pass each time it is called, and keeps nothing in between.
func ExampleClaim_Step() {
	ctx := context.Background()
	c, emulator := emulated()
	args := claim.Args{Store: claim.Memory(), Name: "train", Candidates: []capq.Candidate{
		tpu.Candidate(c, tpu.CreateArgs{AcceleratorType: "v6e-8"}),
	}}

	reconcile := func(deleting bool) (claim.State, error) {
		cl, err := claim.Ensure(ctx, c, args)
		if err == nil && deleting {
			err = cl.BeginRelease(ctx)
		}
		if err != nil {
			return claim.State{}, err
		}
		return cl.Step(ctx)
	}

	// This loop stands for the work queue, and for a user who deletes the object once it is ready.
	for deleting := false; ; {
		state, err := reconcile(deleting)
		if err != nil {
			log.Fatal(err)
		}
		if state.Phase == claim.Ready || state.Phase == claim.Released {
			fmt.Println(state.Phase, "with", len(emulator.Billing()), "billing")
			deleting = true
		}
		if state.Phase == claim.Released {
			break
		}
		time.Sleep(min(state.RecheckAfter, time.Second)) // an early pass does no harm
	}
	// Output:
	// Ready with 1 billing
	// Released with 0 billing
}
