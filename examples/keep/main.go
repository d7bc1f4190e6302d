// Command keep holds a spot TPU, and gets another each time it is preempted.
// An interrupt releases it.
//
// By default it runs on the emulator, which preempts the first. With -project it
// runs against Google Cloud, where the machines cost money.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/api/option"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/acquire"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/tpu"
)

var (
	project = flag.String("project", "", "run against this Google Cloud project, which costs money")
	zone    = flag.String("zone", "us-east5-b", "the zone")
	leases  = flag.Int("leases", 2, "stop on getting this many; 0 never stops")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	var emulator *capqtest.Emulator
	var opts []option.ClientOption
	if *project == "" {
		fmt.Println("Running on the emulator.")
		emulator = capqtest.New()
		*project, opts = "demo", emulator.Options()
	}
	c, err := capq.NewClient(ctx, capq.Config{Project: *project, Zone: *zone}, opts...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()

	spot := tpu.Candidate(c, tpu.CreateArgs{Name: "keep-example", AcceleratorType: "v6e-8", Spot: true})
	count := 0
	for lease, err := range acquire.Keep(ctx, acquire.Options{}, spot) {
		if err != nil {
			return err
		}
		count++
		fmt.Printf("Lease %d: the job can start on %s.\n", count, lease.Machines[0].InternalIP)
		if count == *leases {
			break
		}
		if emulator != nil {
			time.Sleep(time.Second)
			if err := emulator.Preempt(lease.Resource); err != nil {
				return err
			}
		}
		<-lease.Done()
		fmt.Println("Lost:", lease.Err())
		if errors.Is(lease.Err(), capq.ErrUnfulfilled) {
			fmt.Println("Queueing again in 15 to 30 seconds.")
		}
	}
	fmt.Println("Released.")
	return nil
}
