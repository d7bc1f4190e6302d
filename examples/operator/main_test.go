package main

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/testbin"
)

func TestMain(m *testing.M) { testbin.Main(m, main) }

func TestReplicasThroughAWholeLife(t *testing.T) {
	w := newWorld(t)
	w.cloud.SetCapacity("", 0)
	server := httptest.NewServer(w.cloud)
	t.Cleanup(server.Close)
	stopA := w.startOperator(t, server.URL)
	stopB := w.startOperator(t, server.URL)

	kinds := []Candidate{spotTPU, oneVM, twoVMs}
	for i := range claimCount {
		must(t, w.admin.Create(t.Context(), newObject(fmt.Sprint("job-", i), kinds[i%len(kinds)])))
	}
	queued := w.waitUntilQueued(t)

	// One replica is killed in mid-wait, and another takes its place.
	stopA(os.Kill)
	w.startOperator(t, server.URL)
	w.cloud.SetCapacity(secondZone, capqtest.Unlimited)
	first := w.waitUntilReady(t, 1)
	wantAmong(t, "the grants", first, "the requests that were queued before the kill", queued)

	w.cloud.SetCapacity(firstZone, capqtest.Unlimited)
	w.scaleAll(t, 3)
	raised := w.waitUntilReady(t, 3)
	wantAmong(t, "the first grants", first, "those at a count of 3", raised)

	// A redeploy overlaps a change of spec.
	w.scaleAll(t, 2)
	stopB(syscall.SIGTERM)
	w.startOperator(t, server.URL)
	lowered := w.waitUntilReady(t, 2)
	wantAmong(t, "the first grants", first, "those at a count of 2", lowered)
	wantAmong(t, "the grants at a count of 2", lowered, "those at 3", raised)

	must(t, w.admin.DeleteAllOf(t.Context(), &CapacityClaim{}, client.InNamespace("default")))
	eventually(t, "every claim is gone", func() error {
		return wantCount("claims", len(w.objects(t)), 0)
	})
	w.wantNothingLeft(t)
}

// startOperator runs the operator as a process. The result stops it with a signal.
func (w world) startOperator(t *testing.T, emulatorURL string) (stop func(os.Signal)) {
	cmd := testbin.Command(t, "-project=demo", "-max-recheck=3s", "-kubeconfig="+w.kubeconfig)
	cmd.Env = append(cmd.Env, "CAPQ_EMULATOR_HOST="+strings.TrimPrefix(emulatorURL, "http://"))
	var log bytes.Buffer
	cmd.Stderr = &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The test may have waited already.
		if t.Failed() || strings.Contains(log.String(), "DATA RACE") {
			t.Errorf("the end of an operator's log:\n%s", log.Bytes()[max(0, log.Len()-10_000):])
		}
	})
	return func(signal os.Signal) {
		must(t, cmd.Process.Signal(signal))
		err := cmd.Wait()
		if signal != os.Kill {
			must(t, err)
		}
	}
}
