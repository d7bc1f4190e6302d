// Package testbin lets a test run the program that its package builds.
package testbin

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const marker = "CAPQ_TEST_RUN_MAIN"

// Main is a TestMain that runs main, in a process from Command, instead of the tests.
func Main(m *testing.M, main func()) {
	if os.Getenv(marker) == "" {
		os.Exit(m.Run())
	}
	main()
}

// Command returns a command that runs main, and is killed when the test ends.
func Command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), marker+"=1")
	return cmd
}

// Start starts cmd and returns the first line that it prints.
func Start(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test may have waited already
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(line)
}
