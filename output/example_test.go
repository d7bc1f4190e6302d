package output_test

import (
	"context"
	"fmt"

	"github.com/capq-go/capq/output"
)

func Example() {
	ctx := context.Background()
	zone := output.Go(ctx, func(context.Context) (string, error) { return "us-east5-b", nil })
	label := output.Apply2(ctx, zone, output.Of(8), func(_ context.Context, zone string, n int) (string, error) {
		return fmt.Sprintf("%d VMs in %s", n, zone), nil
	})
	fmt.Println(output.All(ctx, zone, label).Await(ctx))
	// Output: [us-east5-b 8 VMs in us-east5-b] <nil>
}
