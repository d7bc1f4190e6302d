package storetest_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/claim/storetest"
)

// faults maps each way to break a store to the check that must notice.
var faults = map[string]string{
	"returns no version":       "Life",
	"overwrites":               "StaleWrite",
	"deletes any version":      "StaleDelete",
	"hashes for a version":     "FreshVersions",
	"deletes an empty record":  "AnyBytes",
	"shares its slices":        "Copies",
	"truncates":                "Size",
	"folds case":               "BadNames",
	"lists a foreign name":     "Names",
	"ignores the context":      "EndedContext",
	"compares and then writes": "OneWinner",
	"loads in two steps":       "NoLostUpdate",
}

const faultVariable = "CAPQ_TEST_STORE_FAULT"

// TestSuite passes on a sound store. TestSuiteFindsFaults runs it again with each fault.
func TestSuite(t *testing.T) {
	storetest.Run(t, func(*testing.T) claim.Store {
		return &faultyStore{sound: claim.Memory(), fault: os.Getenv(faultVariable)}
	})
}

func TestSuiteFindsFaults(t *testing.T) {
	for fault, check := range faults {
		t.Run(fault, func(t *testing.T) {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSuite$/^"+check+"$")
			cmd.Env = append(os.Environ(), faultVariable+"="+fault)
			output, err := cmd.CombinedOutput()
			if err == nil || !strings.Contains(string(output), "--- FAIL: TestSuite/"+check) {
				t.Errorf("%s did not fail: %v\n%s", check, err, output)
			}
		})
	}
}

type faultyStore struct {
	sound  claim.Store
	fault  string
	shared sync.Map // the slices that Swap was given, by version
}

// gap lets other goroutines in between two steps that should be one.
func gap() { time.Sleep(5 * time.Millisecond) }

func (f *faultyStore) Load(ctx context.Context, name string) ([]byte, string, error) {
	record, version, err := f.sound.Load(ctx, name)
	switch f.fault {
	case "hashes for a version":
		version = hash(record)
	case "shares its slices":
		shared, _ := f.shared.Load(version)
		record, _ = shared.([]byte)
	case "loads in two steps":
		gap()
		_, version, err = f.sound.Load(ctx, name)
	}
	return record, version, err
}

func (f *faultyStore) Swap(ctx context.Context, name, version string, record []byte) (string, error) {
	switch f.fault {
	case "returns no version":
		_, err := f.sound.Swap(ctx, name, version, record)
		return "", err
	case "overwrites":
		return f.overwrite(ctx, name, record)
	case "deletes any version":
		if record == nil {
			return f.overwrite(ctx, name, nil)
		}
	case "hashes for a version":
		_, err := f.overwrite(ctx, name, record)
		return hash(record), err
	case "deletes an empty record":
		record = append([]byte(nil), record...)
	case "truncates":
		record = record[:min(len(record), 1<<20)]
	case "folds case":
		name = strings.ToLower(name)
	case "ignores the context":
		ctx = context.WithoutCancel(ctx)
	case "compares and then writes":
		_, current, _ := f.sound.Load(ctx, name)
		if current == version {
			gap()
			return f.overwrite(ctx, name, record)
		}
	}
	newVersion, err := f.sound.Swap(ctx, name, version, record)
	f.shared.Store(newVersion, record)
	return newVersion, err
}

func (f *faultyStore) Names(ctx context.Context) iter.Seq2[string, error] {
	if f.fault == "lists a foreign name" {
		return func(yield func(string, error) bool) { yield(".lock", nil) }
	}
	return f.sound.Names(ctx)
}

func (f *faultyStore) overwrite(ctx context.Context, name string, record []byte) (string, error) {
	for {
		_, current, _ := f.sound.Load(ctx, name)
		version, err := f.sound.Swap(ctx, name, current, record)
		if !errors.Is(err, claim.ErrConflict) {
			return version, err
		}
	}
}

func hash(record []byte) string {
	if record == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(record))
}
