package main

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/internal/testbin"
)

func TestMain(m *testing.M) { testbin.Main(m, main) }

// A process is one deployment of the service.
type process struct {
	t   *testing.T
	cmd *exec.Cmd
	url string
}

func (p process) call(method, path string) []byte {
	p.t.Helper()
	req, err := http.NewRequestWithContext(p.t.Context(), method, p.url+"/jobs/"+path, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		p.t.Fatal(err)
	}
	body, err := io.ReadAll(resp.Body)
	err = errors.Join(err, resp.Body.Close())
	if err != nil || resp.StatusCode != http.StatusOK {
		p.t.Fatalf("%s %s: %s %s %v", method, path, resp.Status, body, err)
	}
	return body
}

// reaches waits for a job to be in a phase, with one request, and returns that request.
func (p process) reaches(job string, phase claim.Phase) string {
	p.t.Helper()
	var state claim.State
	eventually(p.t, job+" is "+string(phase), func() bool {
		state = claim.State{}
		if err := json.Unmarshal(p.call("GET", job), &state); err != nil {
			p.t.Fatal(err)
		}
		queued := len(state.Waiting) == 1 && state.Waiting[0].State == "WAITING_FOR_RESOURCES"
		return state.Phase == phase && (queued || phase == claim.Ready)
	})
	if phase == claim.Ready {
		return state.Grants[0].Resource
	}
	return state.Waiting[0].Resource
}

func (p process) terminate() {
	p.t.Helper()
	if err := errors.Join(p.cmd.Process.Signal(syscall.SIGTERM), p.cmd.Wait()); err != nil {
		p.t.Fatal("SIGTERM:", err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// deployer returns an emulator with no capacity, and a way to start the service on it and on one directory.
func deployer(t *testing.T) (*capqtest.Emulator, func() process) {
	e, dir := capqtest.New(), t.TempDir()
	e.SetTiming(capqtest.Timing{})
	e.SetCapacity("", 0)
	server := httptest.NewServer(e)
	t.Cleanup(server.Close)
	return e, func() process {
		cmd := testbin.Command(t, "-dir", dir)
		cmd.Env = append(cmd.Env, "CAPQ_EMULATOR_HOST="+server.Listener.Addr().String())
		return process{t, cmd, testbin.Start(t, cmd)}
	}
}

func requestsEver(e *capqtest.Emulator) int {
	ids := map[uint64]bool{}
	for _, event := range e.History() {
		ids[event.ID] = true
	}
	return len(ids)
}

func TestARedeployLosesNothing(t *testing.T) {
	e, deploy := deployer(t)
	first := deploy()
	first.call("PUT", "train?accelerator=v6e-8")
	request := first.reaches("train", claim.Waiting)

	// Redeploy while it waits. The old process takes one more job on its way out.
	second := deploy()
	second.call("PUT", "train?accelerator=v6e-8")
	first.call("PUT", "late?accelerator=v6e-8")
	first.terminate()
	second.reaches("late", claim.Waiting)
	if got := second.reaches("train", claim.Waiting); got != request {
		t.Fatalf("%s waits in place of %s", got, request)
	}
	e.SetCapacity("", 2)
	second.reaches("train", claim.Ready)
	second.reaches("late", claim.Ready)

	// Redeploy while it holds machines. The old process deletes a job that both drive.
	third := deploy()
	third.reaches("late", claim.Ready)
	second.call("DELETE", "late")
	second.terminate()
	if got := third.reaches("train", claim.Ready); got != request {
		t.Fatalf("%s is held in place of %s", got, request)
	}
	if billing := e.Billing(); len(billing) != 1 || billing[0].Request != request || billing[0].Cause != "" {
		t.Fatal("want only the first machine, untouched:", billing)
	}

	third.call("DELETE", "train")
	if len(e.Billing()) > 0 {
		t.Fatal("billing after DELETE:", e.Billing())
	}
	third.terminate()
	if len(e.Requests()) > 0 || requestsEver(e) != 2 || len(e.Machines()) != 2 {
		t.Fatal("want one request and one machine for each job, all gone:", e.History(), e.Machines())
	}
}
