// Command capq-check tries capq on a real Google Cloud project, and reports which of
// the emulator's assumptions hold there. Its machines cost money, so it says first
// what it will make, and asks. It removes all of that again, even if it is interrupted.
//
//	capq-check -project my-project -zone us-central1-a -kinds resizerequest,vm
//
// If CAPQ_EMULATOR_HOST is set, it calls that host without credentials.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"

	"google.golang.org/api/option"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/core"
)

func main() {
	// An interrupt also ends a program such as tee, and the cleanup must outlive it.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:], os.Stdin, os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "capq-check:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, in io.Reader, out io.Writer, opts ...option.ClientOption) error {
	s, err := parseSettings(args, out)
	if err != nil {
		return err
	}
	printer := log.New(out, "", 0)
	lives := s.lives()
	printPlan(printer, s, lives)
	if !s.yes && !confirmed(ctx, printer, in) {
		return errors.New("not confirmed, so nothing was made")
	}

	connection, err := core.Connect(ctx, opts)
	if err != nil {
		return err
	}
	defer connection.CloseIdle()
	for _, l := range lives {
		l.printer = printer
		l.wire, err = newWire(ctx, &connection)
		if err != nil {
			return err
		}
		tapped := append(slices.Clone(opts), option.WithHTTPClient(l.wire.client))
		l.client, err = capq.NewClient(ctx, capq.Config{Project: s.project, Zone: s.zone}, tapped...)
		if err != nil {
			return err
		}
	}

	unwatch := context.AfterFunc(ctx, func() { printer.Print("Interrupted. Cleaning up, which can take some minutes.") })
	defer unwatch()
	var running sync.WaitGroup
	for _, l := range lives {
		running.Go(func() {
			l.live(ctx)
			l.cleanUp(ctx)
		})
	}
	running.Wait()
	return errors.Join(printReport(printer, lives), context.Cause(ctx))
}

func confirmed(ctx context.Context, printer *log.Logger, in io.Reader) bool {
	printer.Print("Type yes to go on.")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // no answer is a no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "yes" || word == "y"
	case <-ctx.Done():
		return false
	}
}
