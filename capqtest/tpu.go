package capqtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	tpuName         = regexp.MustCompile(`^[A-Za-z0-9_.~+%-]+$`)
	acceleratorType = regexp.MustCompile(`^(v2|v3|v4|v5p|v5litepod|v6e)-([1-9]\d{0,4})$`)
	reservationName = regexp.MustCompile(`^(projects|folders|organizations)/[^/]+/locations/[^/]+/reservations/[^/]+$`)
)

func tpuDuration(o object, key string) time.Duration {
	d, _ := time.ParseDuration(o.text(key)) // absent is zero
	return d
}

// moment reads a time that is given in one of two fields, absolute or relative.
func (x *exchange) moment(o object, prefix string) time.Time {
	if o.has(prefix + "Duration") {
		return x.now.Add(tpuDuration(o, prefix+"Duration"))
	}
	return decode[time.Time](o[prefix+"Time"])
}

func createTPU(x *exchange) (json.RawMessage, *problem) {
	r := &request{kind: tpuQueued, place: x.place, in: x.collection(x.path), body: decode[object](x.body)}
	if r.name = x.query.Get("queuedResourceId"); r.name == "" {
		r.name = fmt.Sprintf("qr-%x", x.newID())
	}
	if !tpuName.MatchString(r.name) {
		return nil, invalidField("queued_resource_id", "must match "+tpuName.String())
	}
	if p := cmp.Or(x.readNodes(r), r.checkTier(), x.readTimes(r)); p != nil {
		return nil, p
	}
	if r.in.requests[r.name] != nil {
		return x.refuse("create", r.path(), alreadyExists(r.path()))
	}
	prefix := x.place.path() + "/nodes/"
	for _, name := range r.names {
		if x.nodeOwners[prefix+name] != nil {
			return x.refuse("create", r.path(), alreadyExists(prefix+name))
		}
	}
	body, p := x.create("create", r.path(), r)
	if r.id != 0 {
		for _, name := range r.names {
			x.nodeOwners[prefix+name] = r
		}
	}
	return body, p
}

func (r *request) specs() []object { return decode[[]object](r.body.at("tpu")["nodeSpec"]) }

// multislice reads the parameters under either version's name.
func multislice(spec object) object {
	if spec.has("multisliceParams") {
		return spec.at("multisliceParams")
	}
	return spec.at("multiNodeParams")
}

func (x *exchange) readNodes(r *request) *problem {
	for _, spec := range r.specs() {
		node, multi := spec.at("node"), multislice(spec)
		project, location, _ := strings.Cut(strings.TrimPrefix(spec.text("parent"), "projects/"), "/locations/")
		switch count := multi.number("nodeCount"); {
		case location != x.location || x.projectID(project) != x.project:
			return invalidField("node_spec.parent", "must be the parent of the request")
		case !node.has("acceleratorConfig") && !acceleratorType.MatchString(node.text("acceleratorType")):
			return invalidField("node.accelerator_type", "not an accelerator type of this zone")
		case node.text("runtimeVersion") == "":
			return invalidField("node.runtime_version", "is required")
		case node.has("networkConfig") && node.has("networkConfigs"):
			return invalidField("node.network_configs", "cannot be used together with network_config")
		case multi == nil:
			r.names, r.nodes = append(r.names, cmp.Or(spec.text("nodeId"), r.name)), append(r.nodes, node)
		case spec.text("nodeId") != "":
			return invalidField("node_spec.node_id", "cannot be used together with multislice parameters")
		case count < 2 || count > maxSize-len(r.names):
			return invalidField("node_count", fmt.Sprintf("must be from 2 to %d", maxSize))
		default:
			for i := range count {
				r.names = append(r.names, fmt.Sprintf("%s-%d", cmp.Or(multi.text("nodeIdPrefix"), r.name), i))
				r.nodes = append(r.nodes, node)
			}
		}
	}
	r.size = len(r.names)
	if r.size == 0 || len(slices.Compact(slices.Sorted(slices.Values(r.names)))) != r.size ||
		slices.ContainsFunc(r.names, func(name string) bool { return !tpuName.MatchString(name) }) {
		return invalidField("tpu.node_spec", "needs at least one node, with distinct IDs that match "+tpuName.String())
	}
	return nil
}

func (r *request) checkTier() *problem {
	tiers := slices.DeleteFunc([]string{"spot", "bestEffort", "guaranteed"}, func(tier string) bool { return !r.body.has(tier) })
	switch model := r.body.text("provisioningModel"); {
	case len(tiers) > 1:
		return invalid("Only one of spot, best_effort and guaranteed may be set.")
	case r.body.has("spot") && (model == "STANDARD" || model == "FLEX_START"):
		return invalidField("provisioning_model", "cannot be "+model+" for a spot request")
	case r.body.has("reservationName") && !reservationName.MatchString(r.body.text("reservationName")):
		return invalidField("reservation_name", "must be projects/P/locations/Z/reservations/R")
	}
	return nil
}

func (x *exchange) readTimes(r *request) *problem {
	policy, run := r.body.at("queueingPolicy"), r.body.at("runDuration")
	if len(policy) > 1 || len(run) > 1 {
		return invalid("Only one field of queueing_policy, and one of run_duration, may be set.")
	}
	r.notBefore, r.deadline = x.moment(policy, "validAfter"), x.moment(policy, "validUntil")
	if interval := policy.at("validInterval"); interval != nil {
		r.notBefore, r.deadline = x.moment(interval, "start"), x.moment(interval, "end")
	}
	r.runFor, r.runUntil = tpuDuration(run, "maxRunDuration"), x.moment(run, "termination")
	if week := 7 * 24 * time.Hour; r.body.text("provisioningModel") == "FLEX_START" {
		if r.runFor > week {
			return invalidField("run_duration", "flex-start runs for at most 7 days")
		}
		if r.runUntil.IsZero() {
			r.runFor = cmp.Or(r.runFor, week)
		}
	}
	return nil
}

func deleteTPU(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	w, force := &x.world, strings.EqualFold(x.query.Get("force"), "true")
	stoppable := r.stage == running || (r.stage == provisioning && w.assumptions.ForceWhileProvisioning)
	if r.stage != queued && r.stage != ended && (!force || !stoppable) {
		return x.refuse("delete", r.path(), wrongState(r, fmt.Sprintf(
			"DeleteQueuedResource is not supported when state is %s (must be one of [ACCEPTED WAITING_FOR_RESOURCES SUSPENDED FAILED])", r.view.state)))
	}
	return x.change("delete", r.path(), func() (time.Duration, func() *problem) {
		d := w.timing.Operation
		if stoppable {
			d += w.timing.Teardown
		}
		w.move(r, deleting, view{state: "DELETING"})
		w.takeBack(r, Deleted)
		return d, func() *problem {
			w.remove(r)
			return nil
		}
	})
}

func resetTPU(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	if r.stage != running {
		return x.refuse("reset", r.path(), wrongState(r, "ResetQueuedResource is not supported when state is "+r.view.state))
	}
	if x.doom != nil {
		return x.failOperation("reset", r.path(), x.doom.problem())
	}
	op := x.start("reset", r.path(), x.timing.Operation, succeed)
	op.result = r
	return x.operation(op)
}

func getNode(x *exchange) (json.RawMessage, *problem) {
	m, p := x.machine()
	if p != nil {
		return nil, p
	}
	return x.shape(m.tpuNode()), nil
}

func listNodes(x *exchange) (json.RawMessage, *problem) {
	return listMachines(x, "nodes", "state", func(m *machine) bool { return m.under(x.path + "/") }, (*machine).tpuNode)
}

func deleteNode(x *exchange) (json.RawMessage, *problem) {
	m, p := x.machine()
	if p != nil {
		return nil, p
	}
	return x.change("delete", m.path, func() (time.Duration, func() *problem) {
		x.takeBack(m.owner, Deleted)
		return x.timing.Teardown, succeed
	})
}
