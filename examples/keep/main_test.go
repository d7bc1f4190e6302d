package main

import (
	"testing"

	"github.com/capq-go/capq/internal/testbin"
)

func TestRun(t *testing.T) { testbin.Prints(t, run, "Lease 1", "Lost: ", "Lease 2", "Released") }
