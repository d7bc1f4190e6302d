package integration

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/capq-go/capq"
	"github.com/capq-go/capq/capqtest"
	"github.com/capq-go/capq/claim"
	"github.com/capq-go/capq/queuedresource"
	"github.com/capq-go/capq/resizerequest"
	"github.com/capq-go/capq/tpu"
	"github.com/capq-go/capq/vm"
	"github.com/capq-go/capq/vmgroup"
)

// goldenArgs are those of testdata/claim-v1.json. A release that gives them other
// fingerprints would cost every stored claim its place in the queue.
func (w *world) goldenArgs(store claim.Store) claim.Args {
	spec := vm.Spec{MachineType: "a3-highgpu-8g", Image: "projects/debian-cloud/global/images/family/debian-12", RunDuration: time.Hour}
	return claim.Args{Store: store, Name: "train", Count: 3, Renew: true, Revision: 7, Candidates: []capq.Candidate{
		resizerequest.Candidate(w.c, resizerequest.CreateArgs{InstanceGroupManager: "gpus", ResizeBy: 2, RequestedRunDuration: time.Hour}),
		queuedresource.Candidate(w.c, queuedresource.CreateArgs{Count: 2, InstanceTemplate: "a3", MaxRunDuration: time.Hour}),
		tpu.Candidate(w.c, tpu.CreateArgs{AcceleratorType: "v6e-8", Spot: true}),
		vm.Candidate(w.c, vm.CreateArgs{Spec: spec}),
		vmgroup.Candidate(w.c, vmgroup.CreateArgs{Count: 2, Spec: spec}),
	}}
}

func TestAStoredRecordOfVersion1StillFitsItsArguments(t *testing.T) {
	inWorld(t, func(w *world) {
		golden, err := os.ReadFile("testdata/claim-v1.json")
		w.ok(err)
		store := newStore()
		_, err = store.Store.Swap(w.ctx, "train", "", golden)
		w.ok(err)
		cl, err := claim.Ensure(w.ctx, w.c, w.goldenArgs(store))
		w.ok(err)
		equal(w, "writes", store.writes.Load(), 0)

		w.Inject(capqtest.Fault{}) // so that the state is the record's alone
		state, err := cl.Step(w.ctx)
		w.ok(err)
		m := state.Grants[0].Machines[1]
		equal(w, "machine", fmt.Sprintln(m.Name, m.Zone, m.Worker, m.InternalIP), "train-0123456789ab-89abcdef-1 us-east5-a 1 10.0.0.2\n")
	})
}
