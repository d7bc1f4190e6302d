package claim_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"github.com/capq-go/capq/claim"
)

const counterDirVariable = "CAPQ_TEST_COUNTER_DIR"

// counterRecord repeats the value, so that a write takes time and half of one shows.
func counterRecord(value int) []byte { return bytes.Repeat(fmt.Appendln(nil, value), 20_000) }

func loadCounter(t *testing.T, store claim.Store) (value int, version string) {
	record, version, err := store.Load(t.Context(), "counter")
	if err != nil {
		t.Fatal(err)
	}
	if record == nil {
		return 0, ""
	}
	firstLine, _, _ := bytes.Cut(record, []byte("\n"))
	value, err = strconv.Atoi(string(firstLine))
	if err != nil || !bytes.Equal(record, counterRecord(value)) {
		t.Fatalf("loaded a torn record of %d bytes", len(record))
	}
	return value, version
}

// countUntilKilled prints each value that it has stored.
func countUntilKilled(t *testing.T, store claim.Store) {
	for {
		value, version := loadCounter(t, store)
		_, err := store.Swap(t.Context(), "counter", version, counterRecord(value+1))
		if err == nil {
			fmt.Println(value + 1)
		} else if !errors.Is(err, claim.ErrConflict) {
			t.Fatal(err)
		}
	}
}

// runCounter starts a process that counts, kills it after so many writes, and returns what it printed.
func runCounter(t *testing.T, path string, writes int) (printed []string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestDirAmongKilledProcesses$")
	cmd.Env = append(os.Environ(), counterDirVariable+"="+path)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Error(err)
		return nil
	}
	lines := bufio.NewScanner(stdout)
	for lines.Scan() {
		printed = append(printed, lines.Text())
		if len(printed) == writes {
			_ = cmd.Process.Kill() // A process that ended by itself printed why.
		}
	}
	_ = cmd.Wait()
	return printed
}

func TestDirAmongKilledProcesses(t *testing.T) {
	if os.Getenv(counterDirVariable) != "" {
		countUntilKilled(t, claim.Dir(os.Getenv(counterDirVariable)))
	}
	const replicas, lives = 4, 8
	path := t.TempDir()
	var printed [replicas][]string
	var running sync.WaitGroup
	for replica := range replicas {
		running.Go(func() {
			for life := range lives {
				printed[replica] = append(printed[replica], runCounter(t, path, life+1)...)
			}
		})
	}
	running.Wait()

	final, _ := loadCounter(t, claim.Dir(path))
	seen := map[int]bool{}
	for _, lines := range printed {
		for _, line := range lines {
			value, err := strconv.Atoi(line)
			if err != nil || seen[value] || value > final {
				t.Fatalf("the counter ended at %d, and %q is a failure, a repeat or a lost write", final, line)
			}
			seen[value] = true
		}
	}
	// Each kill may have come between a write and its line.
	if len(seen) == 0 || final-len(seen) > replicas*lives {
		t.Errorf("the counter ended at %d after %d known writes", final, len(seen))
	}
	files, err := os.ReadDir(path)
	if err != nil || len(files) > 3 {
		t.Errorf("want the record, the lock and at most one draft; got %v, %v", files, err)
	}
}
