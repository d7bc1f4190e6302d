package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// oldestGcloud is the version with which docs/gcloud.env is known to keep gcloud on loopback.
const oldestGcloud = 588

// findGcloud reads the version from a file, as even `gcloud version` may call out.
func findGcloud(t *testing.T) string {
	missing := t.Skipf
	if os.Getenv("CAPQ_REQUIRE_GCLOUD") != "" {
		missing = t.Fatalf
	}
	path, err := exec.LookPath("gcloud")
	if err != nil {
		missing("gcloud is not installed")
	}
	path, _ = filepath.EvalSymlinks(path)
	version, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "..", "VERSION"))
	major, _, _ := strings.Cut(string(version), ".")
	if n, _ := strconv.Atoi(major); n < oldestGcloud {
		missing("gcloud %d or later is not installed; %s is version %q", oldestGcloud, path, major)
	}
	return path
}

func TestGcloud(t *testing.T) {
	path := findGcloud(t)
	const (
		resize = "compute instance-groups managed resize-requests "
		tpus   = "compute tpus queued-resources "
		zone   = " --zone=us-east5-b"
	)
	// A step is a control, or a command and what it must print. A ! says that it must fail.
	type step struct{ control, command, prints string }
	resizeSteps := func(place string) []step {
		return []step{
			{"", resize + "create gpus --resize-request=job --resize-by=2 --requested-run-duration=1h" + place, "job"},
			{"", resize + "describe gpus --resize-request=job" + place, "state: ACCEPTED"},
			{"", resize + "delete gpus --resize-requests=job" + place, "!can be deleted"},
			{"", resize + "cancel gpus --resize-requests=job" + place, "Updated"},
			{"", resize + "list gpus" + place, "CANCELLED"},
			{"", resize + "delete gpus --resize-requests=job" + place, "Deleted"},
			{"", resize + "describe gpus --resize-request=job" + place, "!was not found"},
		}
	}
	for name, steps := range map[string][]step{
		"zonal":    resizeSteps(zone),
		"regional": resizeSteps(" --region=us-east5"),
		"tpu": {
			{"", tpus + "create job --node-count=2 --node-prefix=slice --accelerator-type=v6e-8 --runtime-version=v2-alpha-tpuv6e --spot" + zone, "Created"},
			{"", tpus + "list" + zone, "WAITING_FOR_RESOURCES"},
			{"grant?name=job", tpus + "describe job" + zone, "state: ACTIVE"},
			{"", tpus + "reset job" + zone, "done"},
			{"", tpus + "delete job" + zone, "!not supported when state is ACTIVE"},
			{"", tpus + "delete job --force" + zone, "Deleted"},
			{"", tpus + "describe job" + zone, "!NOT_FOUND"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, host := start(t, "-capacity", "0")
			control(t, host, "timing?operation=0s&provisioning=0s&teardown=0s")
			for _, s := range steps {
				if s.control != "" {
					control(t, host, s.control)
				}
				cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", `. ../../docs/gcloud.env; exec "$@"`, "sh", path}, strings.Fields(s.command)...)...)
				cmd.Env = append(os.Environ(), "CAPQ_EMULATOR_HOST="+host, "TMPDIR="+t.TempDir())
				out, err := cmd.CombinedOutput()
				if want, fails := strings.CutPrefix(s.prints, "!"); (err != nil) != fails || !strings.Contains(string(out), want) {
					t.Fatalf("gcloud %s: %v\n%s", s.command, err, out)
				}
			}
		})
	}
}
