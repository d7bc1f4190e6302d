// Command keep holds a spot TPU, and gets another each time it is preempted.
//
// An interrupt or SIGTERM only stops the program. The TPU runs on, and bills, and
// the next run carries on with it. Run it with -release to give the TPU back.
//
// By default it runs on the emulator, where it preempts the first TPU and releases
// the second. With -project it runs against Google Cloud, where the machines cost money.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"google.golang.org/api/option"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/tpu"
)

const name = "keep-example"

var (
	project = flag.String("project", "", "run against this Google Cloud project, which costs money")
	zone    = flag.String("zone", "us-east5-b", "the zone")
	dir     = flag.String("dir", "", "where the claim is kept (required with -project)")
	release = flag.Bool("release", false, "give the TPU back")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	switch {
	case *project == "" && *dir == "" && !*release:
		return demo(ctx)
	case *project == "" || *dir == "":
		return errors.New("give both -project and -dir, or no flags to run on the emulator")
	case *release:
		return withClient(ctx, *project, *dir, giveBack)
	}
	return withClient(ctx, *project, *dir, keep)
}

func withClient(ctx context.Context, project, dir string, work func(context.Context, *capq.Client, claim.Store) error, opts ...option.ClientOption) error {
	c, err := capq.NewClient(ctx, capq.Config{Project: project, Zone: *zone}, opts...)
	if err != nil {
		return err
	}
	return errors.Join(work(ctx, c, claim.Dir(dir)), c.Close())
}

// keep runs until ctx ends or someone releases the claim.
func keep(ctx context.Context, c *capq.Client, store claim.Store) error {
	spot := tpu.Candidate(c, tpu.CreateArgs{AcceleratorType: "v6e-8", Spot: true})
	cl, err := claim.Ensure(ctx, c, claim.Args{Store: store, Name: name, Candidates: []capq.Candidate{spot}, Renew: true})
	if err != nil {
		return err
	}
	for state, err := range cl.Watch(ctx) {
		if errors.Is(err, context.Canceled) {
			fmt.Println("Stopped. The claim still holds its capacity: run again to carry on, or with -release to end it.")
			return nil
		}
		if err != nil {
			return err
		}
		fmt.Println(state)
		if state.Phase == claim.Ready {
			fmt.Println("The job can run on", state.Grants[0].Machines[0].InternalIP)
		}
	}
	return nil
}

// giveBack needs only the claim's name.
func giveBack(ctx context.Context, c *capq.Client, store claim.Store) error {
	cl, err := claim.Open(ctx, c, store, name)
	if err != nil {
		return err
	}
	if err := cl.Release(ctx); err != nil {
		return err
	}
	fmt.Println("Nothing is left billing.")
	return nil
}
