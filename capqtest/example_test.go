package capqtest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/tpu"
)

func Example() {
	ctx := context.Background()
	e := capqtest.New()
	c, err := capq.NewClient(ctx, capq.Config{Project: "demo", Zone: "us-east5-b"}, e.Options()...)
	if err != nil {
		log.Fatal(err)
	}
	e.SetCapacity("us-east5-b", 0)
	e.Inject(capqtest.Fault{Method: "POST", Times: 1, Committed: true, Effect: capqtest.Drop})

	qr, err := tpu.Create(ctx, c, tpu.CreateArgs{Name: "job", AcceleratorType: "v6e-8", QueueingPolicy: tpu.QueueingPolicy{ValidUntilDuration: time.Hour}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(qr.State, len(e.Requests()))

	e.Advance(2 * time.Hour)
	_, err = tpu.Wait(ctx, c, qr.Ref)
	fmt.Println(errors.Is(err, capq.ErrUnfulfilled), len(e.Billing()))
	// Output:
	// WAITING_FOR_RESOURCES 1
	// true 0
}
