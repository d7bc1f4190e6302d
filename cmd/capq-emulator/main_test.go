package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/internal/testbin"
	"github.com/capq-go/capq/tpu"
)

func TestMain(m *testing.M) { testbin.Main(m, main) }

func start(t *testing.T, args ...string) (cmd *exec.Cmd, host string) {
	cmd = testbin.Command(t, args...)
	host, ok := strings.CutPrefix(testbin.Start(t, cmd), "CAPQ_EMULATOR_HOST=")
	if !ok || !strings.HasPrefix(host, "127.0.0.1:") {
		t.Fatalf("it listens on %q", host)
	}
	return cmd, host
}

func control(t *testing.T, host, call string) {
	t.Helper()
	resp, err := http.Post("http://"+host+"/capq/"+call, "", nil)
	if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
		t.Fatal(call, resp, err)
	}
}

func TestServesTheSDKAndStopsOnASignal(t *testing.T) {
	cmd, host := start(t, "-capacity", "0")
	control(t, host, "timing?operation=0s&provisioning=0s")
	t.Setenv("CAPQ_EMULATOR_HOST", host)
	t.Setenv("GCE_METADATA_HOST", host)
	c, err := capq.NewClient(t.Context(), capq.Config{Project: "p", Zone: "us-east5-b"})
	if err != nil {
		t.Fatal(err)
	}
	qr, err := tpu.Create(t.Context(), c, tpu.CreateArgs{Name: "job", AcceleratorType: "v6e-8"})
	if err != nil || qr.State != "WAITING_FOR_RESOURCES" {
		t.Fatal(qr, err)
	}
	control(t, host, "grant?name=job")
	if _, err := tpu.Wait(t.Context(), c, qr.Ref); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(c.Close(), cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
}

func TestRefusesAHugeBodyWithoutReadingIt(t *testing.T) {
	_, host := start(t)
	conn, err := net.Dial("tcp", host)
	if err != nil {
		t.Fatal(err)
	}
	_, err = fmt.Fprintf(conn, "POST /capq/grant HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n", host, int64(1)<<40)
	reply, readErr := io.ReadAll(conn)
	if err := errors.Join(err, readErr, conn.Close()); err != nil || !strings.HasPrefix(string(reply), "HTTP/1.1 413") {
		t.Fatalf("%s: %v", reply, err)
	}
}

func TestRefusesBadFlags(t *testing.T) {
	for _, args := range [][]string{{"-capacity", "-2"}, {"8080"}, {"-addr", "127.0.0.1:port"}} {
		if out, err := testbin.Command(t, args...).CombinedOutput(); err == nil || !strings.Contains(string(out), "capq-emulator") {
			t.Errorf("%v: %s, %v", args, out, err)
		}
	}
}
