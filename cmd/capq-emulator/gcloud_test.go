package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/vm"
	"github.com/capq-go/capq/vmgroup"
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

		vms       = "compute instances "
		templates = "compute instance-templates "
		groups    = "compute instance-groups managed "
		flex      = " --provisioning-model=FLEX_START --max-run-duration=1h --instance-termination-action=DELETE --maintenance-policy=TERMINATE"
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
		"vm": {
			{"", vms + "create job --async --machine-type=a3-highgpu-8g --request-valid-for-duration=2h" + flex + zone, "in progress"},
			{"", vms + "describe job" + zone, "status: PENDING"},
			{"", vms + "delete job" + zone, "Deleted"},
			{"capacity?machines=1", vms + "create job --machine-type=a3-highgpu-8g" + flex + zone, "RUNNING"},
			{"", vms + "list", "a3-highgpu-8g"},
			{"", vms + "delete job" + zone, "Deleted"},
			{"", vms + "describe job" + zone, "!was not found"},
		},
		"group": {
			{"", templates + "create h100 --machine-type=a3-highgpu-8g" + flex, "Created"},
			{"", templates + "describe h100", "provisioningModel: FLEX_START"},
			{"", groups + "create gpus --template=h100 --size=0 --default-action-on-vm-failure=do-nothing" + zone, "Created"},
			{"", resize + "create gpus --resize-request=job --resize-by=2" + zone, "job"},
			{"", groups + "describe gpus" + zone, "creating: 2"},
			{"", templates + "delete h100", "!already being used"},
			{"", groups + "delete gpus" + zone, "Deleted"},
			{"", groups + "describe gpus" + zone, "!was not found"},
			{"", templates + "delete h100", "Deleted"},
		},
		"slice": {
			{"", templates + "create v6e --machine-type=ct6e-standard-4t --instance-template-region=us-east5" + flex, "Created"},
			{"", "compute resource-policies create workload-policy mesh --type=high-throughput --accelerator-topology=4x4 --region=us-east5", "Created"},
			{"", groups + "create slice --size=4 --target-size-policy-mode=bulk --target-distribution-shape=any-single-zone --instance-redistribution-type=none" +
				" --template=projects/demo/regions/us-east5/instanceTemplates/v6e --workload-policy=projects/demo/regions/us-east5/resourcePolicies/mesh --region=us-east5", "Created"},
			{"grant?name=slice", groups + "describe slice --region=us-east5", "state: ACTIVE"},
			{"", groups + "delete slice --region=us-east5", "Deleted"},
		},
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
				runGcloud(t, path, host, s.command, s.prints)
			}
		})
	}
}

func TestGcloudDescribesWhatCapqMade(t *testing.T) {
	path := findGcloud(t)
	_, host := start(t, "-capacity", "0")
	control(t, host, "timing?operation=0s")
	t.Setenv("CAPQ_EMULATOR_HOST", host)
	t.Setenv("GCE_METADATA_HOST", host)
	c, err := capq.NewClient(t.Context(), capq.Config{Project: "demo", Zone: "us-east5-b"})
	if err != nil {
		t.Fatal(err)
	}
	spec := vm.Spec{MachineType: "a3-highgpu-8g", Image: "debian-12"}
	_, vmErr := vm.Create(t.Context(), c, vm.CreateArgs{Name: "one", Spec: spec})
	group, groupErr := vmgroup.Create(t.Context(), c, vmgroup.CreateArgs{Name: "many", Count: 16, Spec: spec})
	_, sliceErr := vmgroup.Create(t.Context(), c, vmgroup.CreateArgs{Name: "slice", Topology: "2x2x4", Spec: vm.Spec{MachineType: "tpu7x-standard-4t"}})
	err = errors.Join(vmErr, groupErr, sliceErr, c.Close())
	if err != nil {
		t.Fatal(err)
	}
	template := filepath.Base(group.Raw.GetInstanceTemplate())
	for command, prints := range map[string]string{
		"instances describe one --zone=us-east5-b":                       "status: PENDING",
		"instance-templates describe " + template + " --region=us-east5": "provisioningModel: FLEX_START",
		"instance-groups managed describe many --zone=us-east5-b":        "creating: 16",
		"instance-groups managed describe slice --zone=us-east5-b":       "acceleratorTopology: 2x2x4",
	} {
		runGcloud(t, path, host, "compute "+command, prints)
	}
}

// runGcloud requires a command to print some text. A ! before the text says that it must fail.
func runGcloud(t *testing.T, path, host, command, prints string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", `. ../../docs/gcloud.env; exec "$@"`, "sh", path}, strings.Fields(command)...)...)
	cmd.Env = append(os.Environ(), "CAPQ_EMULATOR_HOST="+host, "TMPDIR="+t.TempDir())
	out, err := cmd.CombinedOutput()
	want, fails := strings.CutPrefix(prints, "!")
	if (err != nil) != fails || !strings.Contains(string(out), want) {
		t.Fatalf("gcloud %s: %v\n%s", command, err, out)
	}
}
