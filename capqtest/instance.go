package capqtest

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (m *machine) status() string {
	if m.stopping {
		return "STOPPING"
	}
	return "RUNNING"
}

func (m *machine) scheduling() json.RawMessage {
	return encode(object{}.with(map[string]string{"terminationTimestamp": computeTime(m.until)}))
}

func (x *exchange) instance(m *machine) object {
	nic := object{}.with(map[string]string{"name": "nic0", "networkIP": m.address(10, 0)})
	asked := decode[[]object](m.owner.body.at("bulkInsertInstanceResource").at("instanceProperties")["networkInterfaces"])
	if slices.ContainsFunc(asked, func(nic object) bool { return nic.has("accessConfigs") }) {
		nic["accessConfigs"] = encode([]map[string]string{{"natIP": m.address(240, 0)}})
	}
	o := object{"networkInterfaces": encode([]object{nic}), "resourceStatus": encode(object{"scheduling": m.scheduling()})}
	return x.computeResource(o, "instance", place{m.owner.project, "zones", m.Zone}, path.Dir(m.path), m.Name, m.id).
		with(map[string]string{"status": m.status(), "creationTimestamp": computeTime(m.Start)})
}

// machine returns the VM or node that the call names.
func (x *exchange) machine() (*machine, *problem) {
	if m := x.machines[x.path]; m != nil {
		return m, nil
	}
	return nil, notFound(x.path)
}

func getInstance(x *exchange) (json.RawMessage, *problem) {
	m, p := x.machine()
	if p != nil {
		return nil, p
	}
	return x.shape(x.instance(m)), nil
}

func listInstances(x *exchange) (json.RawMessage, *problem) {
	return listMachines(x, "items", "status", func(m *machine) bool { return m.under(x.path + "/") }, x.instance)
}

func deleteInstance(x *exchange) (json.RawMessage, *problem) {
	m, p := x.machine()
	if p != nil {
		return nil, p
	}
	return x.change("delete", m.path, func() (time.Duration, func() *problem) {
		x.stop(m, Deleted)
		return x.timing.Teardown, succeed
	})
}

// inGroup reports whether m belongs to the group that the call names.
func (x *exchange) inGroup(m *machine) bool {
	return m != nil && m.owner.place == x.place && m.owner.group == x.ids[0]
}

func listManaged(x *exchange) (json.RawMessage, *problem) {
	return listMachines(x, "managedInstances", "instanceStatus", x.inGroup, func(m *machine) object {
		action := "NONE"
		if m.stopping {
			action = "DELETING"
		}
		return object{"scheduling": m.scheduling()}.with(map[string]string{
			"name": m.Name, "id": strconv.FormatUint(m.id, 10), "instance": x.link(m.path), "instanceStatus": m.status(), "currentAction": action})
	})
}

func deleteManaged(x *exchange) (json.RawMessage, *problem) {
	body := decode[object](x.body)
	links := decode[[]string](body["instances"])
	if body.has("instanceNames") || len(links) == 0 || len(links) > 1000 {
		return nil, invalidField("resource.instances", "give the URLs of 1 to 1000 instances")
	}
	var doomed []*machine
	for _, link := range links {
		_, local, ok := strings.Cut(link, "zones/")
		if !ok || !strings.HasPrefix(local, x.location) || !strings.Contains(local, "/instances/") {
			return nil, invalidField("resource.instances", fmt.Sprintf("%q is not an instance in the group's location", link))
		}
		if m := x.machines["projects/"+x.project+"/zones/"+local]; x.inGroup(m) && !m.stopping {
			doomed = append(doomed, m)
		} else if !decode[bool](body["skipInstancesOnValidationError"]) {
			return nil, invalidField("resource.instances", fmt.Sprintf("%q is not a member of the group, or is already being deleted", link))
		}
	}
	// This operation is done once the deletions are scheduled.
	return x.change("compute.instanceGroupManagers.deleteInstances", path.Dir(x.path), func() (time.Duration, func() *problem) {
		for _, m := range doomed {
			x.stop(m, Deleted)
		}
		return x.timing.Operation, succeed
	})
}
