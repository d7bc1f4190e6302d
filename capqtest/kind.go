package capqtest

import "time"

// A kind is what is particular to one sort of request. Each has one file, named
// kind_*.go, which also adds its routes. A value may hold data of its one request.
type kind interface {
	traits() traits
	// show publishes r after each change.
	show(w *world, r *request)
	// entered runs when r has reached a new stage.
	entered(w *world, r *request)
	// fail ends a request that is not yet fulfilled.
	fail(w *world, r *request, why Failure)
	// deleteMachine begins to delete m for a person, and says how long that takes.
	deleteMachine(w *world, m *machine) (time.Duration, *problem)
	// machineChanged runs when a machine has reached a new phase.
	machineChanged(w *world, m *machine)
}

// Traits are the fixed facts of a kind.
type traits struct {
	// quota names the limit on these requests, and they count until the stage quotaUntil.
	quota      string
	quotaUntil stage
	// These are the kind's words for three stages.
	queued, provisioning, running string
	// operationPrefix goes before the verb in an operation's type.
	operationPrefix string
	machines        machineForm
}

// A machineForm is how a service presents machines.
type machineForm struct {
	collection, schemaType string
	words                  map[phase]string
	render                 func(*exchange, machine) object
}

// plainKind has the behaviour that most kinds share, for them to embed.
type plainKind struct{}

func (plainKind) entered(*world, *request)        {}
func (plainKind) machineChanged(*world, *machine) {}

func (plainKind) fail(w *world, r *request, why Failure) {
	w.end(r, status{state: "FAILED", failure: &why})
}

func (plainKind) deleteMachine(w *world, m *machine) (time.Duration, *problem) {
	if m.phase < up {
		return 0, notReady(m.path())
	}
	w.stop(m, Deleted)
	return w.timing.Teardown, nil
}
