package main

import (
	"testing"

	"github.com/capq-go/capq/internal/testbin"
)

func TestRun(t *testing.T) {
	testbin.Prints(t, run, "WAITING_FOR_RESOURCES", "gone", "won: ", "Nothing is left")
}
