package capqtest

import (
	"strconv"
	"time"
)

func tpuTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// numbered is r's place with the project's number, as the service writes it inside a node spec.
func (r *request) numbered() string {
	return place{projectNumber(r.project), r.scope, r.location}.path()
}

// withDefaults returns a node with what the service adds to it.
func (r *request) withDefaults(node object) object {
	node = node.with(map[string]string{"queuedResource": r.numbered() + "/queuedResources/" + r.name})
	if !node.has("networkConfig") && !node.has("networkConfigs") {
		node["networkConfig"] = encode(map[string]string{"network": "default"})
	}
	if !node.has("schedulingConfig") {
		node["schedulingConfig"] = encode(object{})
	}
	return node
}

func (x *exchange) tpuRequest(v *view) object {
	var specs []object
	if x.assumptions.FoldedMultislice {
		for _, spec := range v.specs() {
			// Both versions' names are set here, and the schema keeps the one that belongs.
			if multi := multislice(spec); multi != nil {
				spec["multisliceParams"], spec["multiNodeParams"] = encode(multi), encode(multi)
			}
			spec["node"] = encode(v.withDefaults(spec.at("node")))
			specs = append(specs, spec.with(map[string]string{"parent": v.numbered()}))
		}
	} else {
		for i, node := range v.nodes {
			specs = append(specs, object{"node": encode(v.withDefaults(node))}.with(map[string]string{"parent": v.numbered(), "nodeId": v.names[i]}))
		}
	}
	state := object{}.with(map[string]string{"state": v.state, "stateInitiator": v.initiator})
	if v.failure != nil && *v.failure != (Failure{}) {
		state["failedData"] = encode(object{"error": v.failure.problem().rpcStatus()})
	}
	o := v.body.with(map[string]string{"name": v.path(), "createTime": tpuTime(v.created)})
	o["tpu"], o["state"] = encode(object{"nodeSpec": encode(specs)}), encode(state)
	return o
}

func (x *exchange) tpuOperation(op *operation) object {
	metadata := map[string]string{
		"@type": "type.googleapis.com/google.cloud.common.OperationMetadata", "createTime": tpuTime(op.began),
		"target": op.target, "verb": op.verb, "apiVersion": x.version,
	}
	o := object{"name": encode(op.path() + "/operations/" + op.name)}
	if op.done {
		o["done"], metadata["endTime"] = encode(true), tpuTime(op.due)
		switch {
		case op.failure != nil:
			o["error"] = op.failure.rpcStatus()
		case op.result != nil && op.result.stage != gone:
			o["response"] = encode(decode[object](x.render(op.result.view, nil, x.version)).
				with(map[string]string{"@type": "type.googleapis.com/google.cloud.tpu." + x.version + ".QueuedResource"}))
		default:
			o["response"] = encode(map[string]string{"@type": "type.googleapis.com/google.protobuf.Empty"})
		}
	}
	o["metadata"] = encode(metadata)
	return o
}

// workers returns how many VMs a slice of an accelerator type has.
func workers(accelerator string) int {
	m := acceleratorType.FindStringSubmatch(accelerator)
	if m == nil {
		return 1
	}
	size, _ := strconv.Atoi(m[2]) // the pattern allows only digits
	if countsChips := m[1] == "v5litepod" || m[1] == "v6e"; countsChips && size > 8 {
		return size / 4
	}
	return max(size/8, 1)
}

func (m *machine) tpuNode() object {
	state := "READY"
	if m.stopping {
		state = "DELETING"
	}
	o := m.owner.withDefaults(m.node).with(map[string]string{
		"name": m.path, "id": strconv.FormatUint(m.id, 10), "state": state, "health": "HEALTHY", "createTime": tpuTime(m.Start)})
	endpoints := make([]object, workers(o.text("acceleratorType")))
	for i := range endpoints {
		endpoints[i] = object{"ipAddress": encode(m.address(10, i)), "port": encode(8470)}
		if decode[bool](o.at("networkConfig")["enableExternalIps"]) {
			endpoints[i]["accessConfig"] = encode(map[string]string{"externalIp": m.address(240, i)})
		}
	}
	o["networkEndpoints"] = encode(endpoints)
	o["schedulingConfig"] = encode(o.at("schedulingConfig").with(map[string]string{"terminationTimestamp": tpuTime(m.until)}))
	return o
}
