package capqtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

func init() {
	routes["compute/alpha POST zones/queuedResources"] = route{insertQueued, "QueuedResource", "Operation", changeParams}
	routes["compute/alpha GET zones/queuedResources"] = route{lists("items", "state"), "", "QueuedResourceList", computeList}
	routes["compute/alpha GET zones/queuedResources/*"] = route{getRequest, "", "QueuedResource", nil}
	routes["compute/alpha POST zones/queuedResources/*/cancel"] = route{cancelCompute, "", "Operation", changeParams}
	routes["compute/alpha DELETE zones/queuedResources/*"] = route{deleteQueued, "", "Operation", changeParams}
	routes["compute/alpha GET aggregated/queuedResources"] = route{aggregates("state"), "", "QueuedResourcesAggregatedList", aggregatedList}
}

// A queuedKind is a queued resource of Compute's alpha API.
type queuedKind struct{ plainKind }

func (queuedKind) traits() traits {
	return traits{
		quota: "ACTIVE_QUEUED_RESOURCES", quotaUntil: running,
		queued: "ACCEPTED", provisioning: "PROVISIONING", running: "SUCCEEDED", machines: vmForm(),
	}
}

func (queuedKind) show(w *world, r *request) { w.showRequest(r, "QueuedResource", renderQueued) }

func insertQueued(x *exchange) (json.RawMessage, *problem) {
	const field = "resource.bulkInsertInstanceResource"
	r, p := x.newCompute(queuedKind{})
	if p != nil {
		return nil, p
	}
	bulk := r.body.at("bulkInsertInstanceResource")
	r.names, r.pattern = slices.Sorted(maps.Keys(bulk.at("perInstanceProperties"))), bulk.text("namePattern")
	r.size = cmp.Or(bulk.number("count"), len(r.names))
	if bulk.text("sourceInstanceTemplate") != "" {
		r.properties = x.resources[x.resolve(bulk.text("sourceInstanceTemplate"))].properties()
	}
	r.useProperties(r.properties.patched(bulk.at("instanceProperties")))
	switch runs := hashRun.FindAllString(r.pattern, -1); {
	case r.pattern == "" && r.size != len(r.names), r.size < len(r.names):
		return nil, invalidField(field, "needs a namePattern, or perInstanceProperties for each instance")
	case r.pattern != "" && (len(runs) != 1 || len(runs[0]) > 18):
		return nil, invalidField(field+".namePattern", "must have one run of 1 to 18 #")
	case !bulk.has("instanceProperties") && bulk.text("sourceInstanceTemplate") == "":
		return nil, invalidField(field, "needs instanceProperties or a sourceInstanceTemplate")
	case bulk.has("instanceFlexibilityPolicy"):
		return nil, invalidField(field+".instanceFlexibilityPolicy", "is only for regional requests")
	}
	p = cmp.Or(r.checkVMs(field+".count"), x.checkOffered(r, field+".instanceProperties.machineType"))
	if p != nil {
		return nil, p
	}
	return x.create("insert", r.path(), r)
}

func deleteQueued(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	return x.change("delete", r.path(), func() (time.Duration, func() *problem) {
		d := x.timing.Operation
		if r.stage == provisioning {
			d += r.readyAt.Sub(x.now) // held until the VMs are made
		} else {
			x.move(r, deleting, status{state: "DELETING"})
		}
		return d, x.removes(r)
	})
}

func renderQueued(x *exchange, r *request, s status) object {
	details := object{}
	if s.explained() {
		details["failedData"] = encode(object{"error": s.failure.problem().computeErrors()})
	}
	if s.state == "PROVISIONING" || s.state == "SUCCEEDED" {
		details["provisioningOperations"] = encode([]string{x.link(fmt.Sprintf("%s/operations/bulk-insert-%d", r.place.path(), r.id))})
	}
	o := x.computeRequest("queuedResource", r, s.state, details)
	bulk := o.at("bulkInsertInstanceResource")
	if x.assumptions.SparseReplies && bulk.has("instanceProperties") {
		bulk["instanceProperties"] = encode(bulk.at("instanceProperties").without("metadata"))
		o["bulkInsertInstanceResource"] = encode(bulk)
	}
	return o
}
