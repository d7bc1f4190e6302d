package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/capq-go/capq/capqtest"
)

// demo runs keep on the emulator, and plays both Google and the person who releases the claim.
func demo(ctx context.Context) (err error) {
	fmt.Println("Running on the emulator.")
	emulator := capqtest.New()
	dir, err := os.MkdirTemp("", name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	played := make(chan error)
	go func() { played <- play(ctx, emulator, dir) }()
	err = withClient(ctx, "demo", dir, keep, emulator.Options()...)
	if err != nil {
		stop()
	}
	return errors.Join(err, <-played)
}

func play(ctx context.Context, emulator *capqtest.Emulator, dir string) error {
	// hasRun waits until the nth TPU has run for a while.
	hasRun := func(n int) bool {
		for ; ctx.Err() == nil; time.Sleep(time.Second) {
			machines := emulator.Machines()
			if len(machines) >= n && time.Since(machines[n-1].Start) > 10*time.Second {
				return true
			}
		}
		return false
	}
	if !hasRun(1) {
		return nil
	}
	fmt.Println("Google preempts the TPU. The claim replaces it within a minute or so.")
	if err := emulator.Preempt(emulator.Machines()[0].Request); err != nil || !hasRun(2) {
		return err
	}
	return withClient(ctx, "demo", dir, giveBack, emulator.Options()...)
}
