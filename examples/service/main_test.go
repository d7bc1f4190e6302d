package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/internal/testbin"
)

func TestMain(m *testing.M) { testbin.Main(m, main) }

func call(t *testing.T, method, url string, want int) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	body, err := io.ReadAll(resp.Body)
	if err = errors.Join(err, resp.Body.Close()); err != nil || resp.StatusCode != want {
		t.Fatalf("%s %s: %s %s %v", method, url, resp.Status, body, err)
	}
	return strings.TrimSpace(string(body))
}

func TestAKilledServiceResumesWithNoDuplicate(t *testing.T) {
	e, dir := capqtest.New(), t.TempDir()
	e.SetTiming(capqtest.Timing{})
	e.SetCapacity("", 0)
	server := httptest.NewServer(e)
	defer server.Close()
	start := func() (*exec.Cmd, string) {
		cmd := testbin.Command(t, "-dir", dir)
		cmd.Env = append(cmd.Env, "CAPQ_EMULATOR_HOST="+server.Listener.Addr().String())
		return cmd, testbin.Start(t, cmd) + "/jobs/job"
	}
	reaches := func(url, state string) {
		for got := "starting"; got != state; got = call(t, "GET", url, http.StatusOK) {
			if got != "starting" {
				t.Fatalf("got %s, want %s", got, state)
			}
		}
	}

	cmd, url := start()
	call(t, "PUT", url, http.StatusBadRequest)
	call(t, "PUT", url+"?accelerator=v6e-8", http.StatusAccepted)
	reaches(url, "WAITING_FOR_RESOURCES")
	if err := errors.Join(cmd.Process.Kill(), e.Grant("job")); err != nil || cmd.Wait() == nil {
		t.Fatal("it was not killed:", err)
	}

	cmd, url = start()
	reaches(url, "ACTIVE")
	call(t, "PUT", url+"?accelerator=v6e-8", http.StatusOK)
	if history := e.History(); history[0].ID != history[len(history)-1].ID || len(e.Machines()) != 1 {
		t.Fatal(history)
	}
	call(t, "DELETE", url, http.StatusNoContent)
	if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil || len(e.Billing()) > 0 {
		t.Fatal(err, e.Billing())
	}
}
