// Command service is a small HTTP service that holds a TPU for each job it is given.
//
//	PUT    /jobs/NAME?accelerator=v6e-8   queue for one; safe to repeat
//	GET    /jobs/NAME                     its claim's state, as JSON
//	DELETE /jobs/NAME                     give it back; the name cannot be used again
//
// Each job has a claim under -dir. So the service can be stopped or killed at any
// moment, and old and new processes can share the directory during a redeploy.
// Machines run, and bill, until their job is deleted.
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
	"github.com/capq-go/capq/claim"
)

var (
	project = flag.String("project", "", "run against this Google Cloud project, which costs money")
	zone    = flag.String("zone", "us-east5-b", "the zone")
	port    = flag.Int("port", 0, "the loopback port; 0 picks a free one")
	dir     = flag.String("dir", "", "where jobs and their claims are kept (required)")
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
	if *dir == "" {
		return errors.New("give -dir, a directory in which to keep jobs")
	}
	var opts []option.ClientOption
	if *project == "" && os.Getenv("CAPQ_EMULATOR_HOST") == "" {
		opts = capqtest.New().Options()
	}
	// One client for the whole process, so that all jobs share their polls.
	config := capq.Config{Project: cmp.Or(*project, "demo"), Zone: *zone, Logger: slog.Default()}
	c, err := capq.NewClient(ctx, config, opts...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	// A directory for each project keeps a run on the emulator away from real claims.
	s := &service{
		client: c,
		jobs:   claim.Dir(filepath.Join(*dir, config.Project, "jobs")),
		claims: claim.Dir(filepath.Join(*dir, config.Project, "claims")),
	}
	go s.driveAll(ctx)
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	fmt.Printf("http://%s\n", listener.Addr())

	select {
	case err := <-served:
		return err
	case <-ctx.Done():
		// There is nothing to save or hand over.
		return server.Close()
	}
}
