package tpu_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/tpu"
)

func Example() {
	ctx := context.Background()
	c, err := capq.NewClient(ctx, capq.Config{Project: "demo", Zone: "us-east5-b"}, capqtest.New().Options()...)
	if err != nil {
		log.Fatal(err)
	}
	created := tpu.CreateOutput(ctx, c, tpu.CreateArgs{
		Name: "job", AcceleratorType: "v5e-16", NodeCount: 2, FlexStart: true, MaxRunDuration: 24 * time.Hour})
	qr, err := tpu.WaitOutput(ctx, c, tpu.RefOf(ctx, created)).Await(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(qr.State, qr.AcceleratorType, qr.RuntimeVersion, qr.NodeIDs())
	// Output: ACTIVE v5litepod-16 v2-alpha-tpuv5-lite [job-0 job-1]
}
