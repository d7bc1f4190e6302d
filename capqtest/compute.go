package capqtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"time"
)

// maxSize keeps one call from taking the emulator's memory. Google's limit is not documented.
const maxSize = 10_000

var rfc1035 = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`)

func computeDuration(d object) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(min(d.number("seconds"), century))*time.Second + time.Duration(d.number("nanos"))
}

// newCompute reads what the two Compute kinds have in common.
func (x *exchange) newCompute(k kind) (*request, *problem) {
	body := decode[object](x.body)
	r := &request{kind: k, place: x.place, name: body.text("name"), in: x.collection(x.path), body: body}
	if !rfc1035.MatchString(r.name) {
		return nil, invalidField("resource.name", "must comply with RFC 1035")
	}
	switch policy := body.at("queuingPolicy"); {
	case policy.has("validUntilDuration") && policy.has("validUntilTime"):
		return nil, invalidField("resource.queuingPolicy", "only one deadline may be given")
	case policy.has("validUntilDuration"):
		r.deadline = x.now.Add(computeDuration(policy.at("validUntilDuration")))
	case policy.has("validUntilTime"):
		var err error
		if r.deadline, err = time.Parse(time.RFC3339, policy.text("validUntilTime")); err != nil {
			return nil, invalidField("resource.queuingPolicy.validUntilTime", "must be in RFC 3339 form")
		}
	}
	return r, nil
}

func (r *request) checkVMs(field string) *problem {
	if r.size < 1 || r.size > maxSize {
		return invalidField(field, fmt.Sprintf("must ask for 1 to %d instances", maxSize))
	}
	if slices.ContainsFunc(r.names, func(name string) bool { return !rfc1035.MatchString(name) }) ||
		len(slices.Compact(slices.Sorted(slices.Values(r.names)))) != len(r.names) {
		return invalidField(field, "instance names must be distinct and comply with RFC 1035")
	}
	return nil
}

func insertResize(x *exchange) (json.RawMessage, *problem) {
	r, p := x.newCompute(resizeRequest)
	if p != nil {
		return nil, p
	}
	r.group, r.runFor = x.ids[0], computeDuration(r.body.at("requestedRunDuration"))
	for _, instance := range decode[[]object](r.body["instances"]) {
		r.names = append(r.names, instance.text("name"))
	}
	by, count := r.body.number("resizeBy"), r.body.number("count")
	r.size = cmp.Or(by, count, len(r.names))
	switch {
	case (by != 0 || count != 0) && r.names != nil:
		return nil, invalidField("resource.instances", "cannot be used together with resizeBy")
	case count != 0 && count != r.size:
		return nil, invalidField("resource.count", "must equal resizeBy")
	case r.body.has("requestedRunDuration") && (r.runFor < 10*time.Minute || r.runFor > 7*24*time.Hour):
		return nil, invalidField("resource.requestedRunDuration", "must be from 600 to 604800 seconds")
	}
	if p := r.checkVMs("resource.resizeBy"); p != nil {
		return nil, p
	}
	// gcloud expects this operation's target to be the group.
	return x.create(r.operationType("insert"), path.Dir(x.path), r)
}

func insertComputeQueued(x *exchange) (json.RawMessage, *problem) {
	const field = "resource.bulkInsertInstanceResource"
	r, p := x.newCompute(computeQueued)
	if p != nil {
		return nil, p
	}
	bulk := r.body.at("bulkInsertInstanceResource")
	r.names, r.pattern = slices.Sorted(maps.Keys(bulk.at("perInstanceProperties"))), bulk.text("namePattern")
	r.size = cmp.Or(bulk.number("count"), len(r.names))
	scheduling := bulk.at("instanceProperties").at("scheduling")
	r.runFor = computeDuration(scheduling.at("maxRunDuration"))
	r.runUntil = decode[time.Time](scheduling["terminationTime"])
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
	if p := r.checkVMs(field + ".count"); p != nil {
		return nil, p
	}
	return x.create(r.operationType("insert"), r.path(), r)
}

func (r *request) operationType(verb string) string {
	if r.kind == resizeRequest {
		return "compute.instanceGroupManagerResizeRequests." + verb
	}
	return verb
}

func cancelCompute(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	w, verb := &x.world, r.operationType("cancel")
	refusal := wrongState(r, "Only a request that is ACCEPTED, and not yet being provisioned, can be cancelled.")
	if r.stage != queued && r.view.state != "ACCEPTED" {
		return x.refuse(verb, r.path(), refusal)
	}
	return x.change(verb, r.path(), func() (time.Duration, func() *problem) {
		return w.timing.Operation, func() *problem {
			if r.stage != queued {
				return refusal // it lost the race
			}
			w.end(r, view{state: "CANCELLED"})
			return nil
		}
	})
}

func deleteCompute(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	w, verb := &x.world, r.operationType("delete")
	if r.kind == resizeRequest && r.stage < running {
		return x.refuse(verb, r.path(), wrongState(r, "Only a request that has succeeded, failed or been cancelled can be deleted."))
	}
	return x.change(verb, r.path(), func() (time.Duration, func() *problem) {
		d := w.timing.Operation
		if r.stage == provisioning {
			d += r.readyAt.Sub(w.now) // held until the VMs are made
		} else if r.kind == computeQueued {
			w.move(r, deleting, view{state: "DELETING"})
		}
		return d, func() *problem {
			w.remove(r)
			return nil
		}
	})
}
