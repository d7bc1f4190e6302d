package capqtest

import (
	"cmp"
	"encoding/json"
	"time"
)

// retention is how long Compute keeps a resize request that has finished.
const retention = 14 * 24 * time.Hour

func init() {
	const resize = "InstanceGroupManagerResizeRequest"
	for scope, prefix := range scopes {
		requests := scope + "/instanceGroupManagers/*/resizeRequests"
		routes["POST "+requests] = route{insertResize, resize, "Operation", changeParams}
		routes["GET "+requests] = route{lists("items", "state"), "", prefix + resize + "sListResponse", computeList}
		routes["GET "+requests+"/*"] = route{getRequest, "", resize, nil}
		routes["POST "+requests+"/*/cancel"] = route{cancelCompute, "", "Operation", changeParams}
		routes["DELETE "+requests+"/*"] = route{deleteResize, "", "Operation", changeParams}
	}
}

// A resizeKind is a resize request of a managed instance group.
type resizeKind struct{ plainKind }

func (resizeKind) traits() traits {
	return traits{
		quota: "ACTIVE_RESIZE_REQUESTS", quotaUntil: running,
		queued: "ACCEPTED", provisioning: "ACCEPTED", running: "SUCCEEDED",
		operationPrefix: "compute.instanceGroupManagerResizeRequests.", machines: vmForm(),
	}
}

func (resizeKind) show(w *world, r *request) {
	w.showRequest(r, "InstanceGroupManagerResizeRequest", renderResize)
}

func (resizeKind) entered(w *world, r *request) {
	switch r.stage {
	case creating:
		w.planMachines(r)
	case provisioning:
		if !w.assumptions.HiddenProvisioning {
			w.placeMachines(r, r.zone, staging)
		}
	case running, ended:
		w.after(retention, func() { w.remove(r) })
	default:
	}
}

func insertResize(x *exchange) (json.RawMessage, *problem) {
	r, p := x.newCompute(resizeKind{})
	if p != nil {
		return nil, p
	}
	r.runFor = computeDuration(r.body.at("requestedRunDuration"))
	for _, instance := range r.body.all("instances") {
		r.names = append(r.names, instance.text("name"))
	}
	by, count := r.body.number("resizeBy"), r.body.number("count")
	r.size = cmp.Or(by, count, len(r.names))
	switch {
	case (by != 0 || count != 0) && r.names != nil:
		return nil, invalidField("resource.instances", "cannot be used together with resizeBy")
	case count != 0 && count != r.size:
		return nil, invalidField("resource.count", "must equal resizeBy")
	case r.body.has("requestedRunDuration") && !isFlexRun(r.runFor):
		return nil, invalidField("resource.requestedRunDuration", "must be from 600 to 604800 seconds")
	}
	p = r.checkVMs("resource.resizeBy")
	if p != nil {
		return nil, p
	}
	r.group = x.useGroup()
	r.pattern, r.properties = r.group.name+"-####", unknownTemplate
	// gcloud expects this operation's target to be the group.
	return x.create(r.operationType("insert"), r.group.path(), r)
}

// isFlexRun reports whether flex-start allows a run of length d.
func isFlexRun(d time.Duration) bool { return d >= 10*time.Minute && d <= 7*24*time.Hour }

func deleteResize(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	if r.stage < running {
		return x.refuse(r.operationType("delete"), r.path(), wrongState(r.place, "Only a request that has succeeded, failed or been cancelled can be deleted."))
	}
	return x.change(r.operationType("delete"), r.path(), func() (time.Duration, func() *problem) {
		return x.timing.Operation, x.removes(r)
	})
}

func renderResize(x *exchange, r *request, s status) object {
	details := object{}
	if s.explained() {
		details["error"] = s.failure.problem().computeErrors()
	}
	if s.stockout && !x.assumptions.SilentQueue {
		estimate := "9999-12-31T23:59:59Z"
		if !s.estimate.IsZero() {
			estimate = s.estimate.UTC().Format(time.RFC3339)
		}
		details["lastAttempt"] = encode(object{"error": stillWaiting(map[string]string{"estimatedAvailabilityTime": estimate}).computeErrors()})
	}
	o := x.computeRequest("instanceGroupManagerResizeRequest", r, s.state, details)
	if r.names == nil {
		o["resizeBy"], o["count"] = encode(r.size), encode(r.size)
	}
	return o
}
