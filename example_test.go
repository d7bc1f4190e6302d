package capq_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/tpu"
)

func Example() {
	ctx := context.Background()
	// Without the emulator's options, this calls Google Cloud.
	c, err := capq.NewClient(ctx, capq.Config{Project: "demo", Zone: "us-east5-b"}, capqtest.New().Options()...)
	if err != nil {
		log.Fatal(err)
	}
	qr, err := tpu.Ensure(ctx, c, tpu.CreateArgs{Name: "job", AcceleratorType: "v6e-8", Spot: true})
	if err != nil {
		log.Fatal(err)
	}
	if qr, err = tpu.Wait(ctx, c, qr.Ref); err != nil {
		log.Fatal(err)
	}
	fmt.Println(qr.State)
	fmt.Println(tpu.Delete(ctx, c, qr.Ref, capq.DestroyMachines()), c.Close())
	// Output:
	// ACTIVE
	// <nil> <nil>
}

func ExampleError() {
	ctx := context.Background()
	emulator := capqtest.New()
	emulator.SetQuota("us-east5-b", 0)
	c, err := capq.NewClient(ctx, capq.Config{Project: "demo", Zone: "us-east5-b"}, emulator.Options()...)
	if err != nil {
		log.Fatal(err)
	}
	_, err = tpu.Create(ctx, c, tpu.CreateArgs{Name: "job", AcceleratorType: "v6e-8"})
	if e, ok := errors.AsType[*capq.Error](err); ok && errors.Is(err, capq.ErrQuota) {
		fmt.Println(e.Verb, e.Details[0].Quota, e.Details[0].Limit)
	}
	// Output: tpu.Create QueuedResourcePerProjectPerZone 0
}
