// Command janitor prints all that a project has queued or running, with what is
// billing first, and says what is dead. It deletes that only if given -delete, and
// never destroys a machine.
//
// By default it runs on an emulator with a few things in it. With -project it runs
// against Google Cloud.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"

	"google.golang.org/api/option"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/inventory"
)

var (
	project   = flag.String("project", "", "run against this Google Cloud project")
	remove    = flag.Bool("delete", false, "delete what is dead")
	olderThan = flag.Duration("older-than", 0, "spare what was made more recently than this")
	prefix    = flag.String("prefix", "", "spare names that do not start with this")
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

func run(ctx context.Context) (err error) {
	if flag.NArg() > 0 { // such as "-delete false", which would delete
		return fmt.Errorf("unexpected argument %q; janitor takes only flags", flag.Arg(0))
	}
	var opts []option.ClientOption
	if *project == "" {
		fmt.Println("Running on the emulator.")
		opts, err = seed(ctx)
		if err != nil {
			return err
		}
	}
	c, err := capq.NewClient(ctx, capq.Config{Project: cmp.Or(*project, demoProject)}, opts...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()

	err = printTable(ctx, c)
	if err != nil {
		return err
	}
	return sweep(ctx, c)
}

// printTable prints what it can, even if the list is incomplete.
func printTable(ctx context.Context, c *capq.Client) error {
	var items []inventory.Item
	var incomplete error
	for item, err := range inventory.List(ctx, c, inventory.Options{}) {
		if err != nil {
			incomplete = err
			break
		}
		items = append(items, item)
	}
	slices.SortStableFunc(items, func(a, b inventory.Item) int { return b.Billing - a.Billing })

	billing := 0
	text := "BILLING\tSTOPPED\tKIND\tSTATE\tAGE\tCLAIM\tRESOURCE\n"
	for _, item := range items {
		billing += item.Billing
		text += fmt.Sprintf("%d\t%d\t%s\t%s\t%v\t%s\t%s\n", item.Billing, len(item.Machines)-item.Billing,
			item.Kind, item.Status.State, item.Age.Round(time.Second), cmp.Or(item.Claim, "-"), item.Resource)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := fmt.Fprint(table, text)
	err = errors.Join(incomplete, err, table.Flush())
	if err == nil {
		fmt.Printf("\nMachines that are billing: %d.\n", billing)
	}
	return err
}

func sweep(ctx context.Context, c *capq.Client) error {
	dead, err := inventory.Sweep(ctx, c, capq.SweepOptions{DryRun: !*remove, OlderThan: *olderThan, Prefix: *prefix})
	for _, item := range dead {
		if *remove {
			fmt.Println("Deleted", item.Resource)
		} else {
			fmt.Println("With -delete, this would go:", item.Resource)
		}
	}
	if len(dead) == 0 && err == nil {
		fmt.Println("There is nothing to delete.")
	}
	return err
}
