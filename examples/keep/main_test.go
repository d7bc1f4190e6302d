package main

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/testbin"
)

func TestRun(t *testing.T) {
	testbin.Prints(t, run, "can run on 10.0.0.", "preempts", "can run on 10.0.1.", "Nothing is left")
}

func TestAStoppedRunLeavesItsTPUToTheNext(t *testing.T) {
	dir := t.TempDir()
	testbin.Prints(t, func(ctx context.Context) (err error) {
		e := capqtest.New()
		for range 2 {
			untilSignal, signal := context.WithCancel(ctx)
			time.AfterFunc(time.Minute, signal)
			err = errors.Join(err, withClient(untilSignal, "demo", dir, keep, e.Options()...))
		}
		if len(e.Machines()) != 1 || len(e.Billing()) != 1 {
			t.Error("want one TPU, still running:", e.Machines())
		}
		err = errors.Join(err, withClient(ctx, "demo", dir, giveBack, e.Options()...))
		if len(e.Billing())+len(e.Requests()) > 0 {
			t.Error("left after the release:", e.Billing(), e.Requests())
		}
		return err
	}, "Stopped", "Nothing is left")
}
