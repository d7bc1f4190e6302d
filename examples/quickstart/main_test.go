package main

import (
	"testing"

	"github.com/capq-go/capq/internal/testbin"
)

func TestRun(t *testing.T) {
	testbin.Prints(t, run, "ACCEPTED", "WAITING_FOR_RESOURCES", "SUCCEEDED", "ACTIVE", "Nothing is left")
}
