// Command service is a small HTTP service that gets a TPU for each job it is given.
//
//	PUT    /jobs/NAME?accelerator=v6e-8   queue for one; safe to repeat
//	GET    /jobs/NAME                     its state
//	DELETE /jobs/NAME                     give it back
//
// Jobs are written to -dir before anything is queued, and each is resumed with
// Ensure at start-up, so the service can be killed at any moment.
//
// By default it runs on an emulator of its own, or the one at CAPQ_EMULATOR_HOST.
// With -project it runs against Google Cloud, where the machines cost money.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/api/option"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
)

var (
	project = flag.String("project", "", "run against this Google Cloud project, which costs money")
	zone    = flag.String("zone", "us-east5-b", "the zone")
	port    = flag.Int("port", 0, "the loopback port; 0 picks a free one")
	dir     = flag.String("dir", "", "where jobs are kept (required)")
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
	if *dir == "" {
		return errors.New("give -dir, a directory in which to keep jobs")
	}
	var opts []option.ClientOption
	if *project == "" && os.Getenv("CAPQ_EMULATOR_HOST") == "" {
		opts = capqtest.New().Options()
	}
	// One client for the whole process, so that all jobs share their polls.
	c, err := capq.NewClient(ctx, capq.Config{Project: cmp.Or(*project, "demo"), Zone: *zone, Logger: slog.Default()}, opts...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	s := &service{client: c, dir: filepath.Clean(*dir), jobs: map[string]*job{}}
	defer s.stop()
	if err := s.resume(); err != nil {
		return err
	}
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	fmt.Printf("http://%s\n", listener.Addr())

	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	// Requests stay queued at Google, and keep their place, for the next start.
	grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
