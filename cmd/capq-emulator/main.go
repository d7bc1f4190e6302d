// Command capq-emulator serves package capqtest on a port, for gcloud and for
// tests in any language.
//
// It prints one line, CAPQ_EMULATOR_HOST=HOST:PORT, once it is listening, and
// stops on SIGINT or SIGTERM. It asks for no credentials, so keep it on loopback.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/capq-go/capq/capqtest"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:0", "the `host:port` to listen on; port 0 picks a free one")
	capacity := flag.Int("capacity", capqtest.Unlimited, "machines per zone; 0 keeps every request queued, and -1 is no limit")
	flag.Parse()
	if flag.NArg() > 0 || *capacity < capqtest.Unlimited {
		fmt.Fprintln(os.Stderr, "capq-emulator takes no arguments, and a capacity of -1 or more")
		flag.Usage()
		os.Exit(2)
	}
	if err := serve(*addr, *capacity); err != nil {
		fmt.Fprintln(os.Stderr, "capq-emulator:", err)
		os.Exit(1)
	}
}

func serve(addr string, capacity int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	emulator := capqtest.New()
	emulator.SetCapacity("", capacity)
	server := &http.Server{
		Handler:           emulator,
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx }, // a signal ends long polls
	}
	// Its state is only in memory, so there is nothing to finish.
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Printf("CAPQ_EMULATOR_HOST=%s\n", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
