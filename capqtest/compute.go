package capqtest

import (
	"encoding/json"
	"fmt"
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

// newCompute reads what resize requests and queued resources have in common.
func (x *exchange) newCompute(k kind) (*request, *problem) {
	body := decode[object](x.body)
	r := &request{kind: k, place: x.place, name: body.text("name"), parent: x.path, body: body}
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
		r.deadline, err = time.Parse(time.RFC3339, policy.text("validUntilTime"))
		if err != nil {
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

func (r *request) operationType(verb string) string { return r.kind.traits().operationPrefix + verb }

func cancelCompute(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	w, verb := &x.world, r.operationType("cancel")
	refusal := wrongState(r.place, "Only a request that is ACCEPTED, and not yet being provisioned, can be cancelled.")
	if r.stage != queued && r.status.state != "ACCEPTED" {
		return x.refuse(verb, r.path(), refusal)
	}
	return x.change(verb, r.path(), func() (time.Duration, func() *problem) {
		return w.timing.Operation, func() *problem {
			if r.stage != queued {
				return refusal // it lost the race
			}
			w.end(r, status{state: "CANCELLED"})
			return nil
		}
	})
}
