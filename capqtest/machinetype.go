package capqtest

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strings"
)

func init() {
	routes["GET zones/machineTypes/*"] = route{getMachineType, "", "MachineType", nil}
	routes["GET zones/machineTypes"] = route{listMachineTypes, "", "MachineTypeList", computeList}
	routes["GET aggregated/machineTypes"] = route{aggregateMachineTypes, "", "MachineTypeAggregatedList", aggregatedList}
}

// usualZones are the zones that lists name, although any zone can be used.
var usualZones = []string{
	"asia-northeast1-b", "europe-west4-a", "europe-west4-b",
	"us-central1-a", "us-central1-b", "us-central1-c", "us-east5-a", "us-east5-b", "us-east5-c",
}

// An attachment is the accelerators that come with a machine type.
type attachment struct {
	accelerator string
	count       int
}

var machineTypes = map[string]attachment{
	"a4x-maxgpu-4g-metal": {"nvidia-gb300", 4}, "a4x-highgpu-4g": {"nvidia-gb200", 4}, "a4-highgpu-8g": {"nvidia-b200", 8},
	"a3-ultragpu-8g": {"nvidia-h200-141gb", 8}, "a3-megagpu-8g": {"nvidia-h100-mega-80gb", 8}, "a3-edgegpu-8g": {"nvidia-h100-80gb", 8},
	"a3-highgpu-1g": {"nvidia-h100-80gb", 1}, "a3-highgpu-2g": {"nvidia-h100-80gb", 2},
	"a3-highgpu-4g": {"nvidia-h100-80gb", 4}, "a3-highgpu-8g": {"nvidia-h100-80gb", 8},
	"a2-highgpu-1g": {"nvidia-tesla-a100", 1}, "a2-highgpu-8g": {"nvidia-tesla-a100", 8},
	"a2-ultragpu-1g": {"nvidia-a100-80gb", 1}, "a2-ultragpu-8g": {"nvidia-a100-80gb", 8},
	"g4-standard-48": {"nvidia-rtx-pro-6000", 1}, "g4-standard-384": {"nvidia-rtx-pro-6000", 8},
	"g2-standard-4": {"nvidia-l4", 1}, "g2-standard-8": {"nvidia-l4", 1}, "g2-standard-96": {"nvidia-l4", 8},
	"ct5p-hightpu-4t": {"ct5p", 4}, "tpu7x-standard-4t": {"tpu7x", 4},
	"ct6e-standard-1t": {"ct6e", 1}, "ct6e-standard-4t": {"ct6e", 4}, "ct6e-standard-8t": {"ct6e", 8},
	"h4d-standard-192": {}, "n1-standard-1": {}, "n1-standard-8": {}, "e2-medium": {},
}

// SetMachineType says that a Compute machine type is offered in these zones and no others, so that
// an insert elsewhere is refused. Until then any zone takes any type, and lists name nine real zones.
func (e *Emulator) SetMachineType(name string, zones ...string) {
	defer e.lock()()
	offered := []string{} // not nil, which means anywhere
	for _, zone := range zones {
		offered = append(offered, zoneName(zone))
	}
	slices.Sort(offered)
	e.offered[zoneName(name)] = slices.Compact(offered)
}

func (w *world) offers(zone, machineType string) bool {
	return w.offered[machineType] == nil || slices.Contains(w.offered[machineType], zone)
}

// checkOffered refuses a request whose machine type is in none of its zones.
func (w *world) checkOffered(r *request, field string) *problem {
	if len(w.zonesFor(r)) > 0 {
		return nil
	}
	return invalidField(field, fmt.Sprintf("Machine type with name '%s' does not exist in zone '%s'.", r.machineType, r.zones()[0]))
}

func builtInAccelerators(machineType string) []object {
	a := machineTypes[machineType]
	if a.count == 0 {
		return nil
	}
	return []object{{"acceleratorType": encode(a.accelerator), "acceleratorCount": encode(a.count)}}
}

func machineTypeView(at place, name string) *view {
	full := at.path() + "/machineTypes/" + name
	id := uint64(crc32.ChecksumIEEE([]byte(name)))
	return &view{place: at, path: full, id: id, name: name, schemaType: "MachineType", build: func(x *exchange) object {
		o, a := x.computeResource(nil, "machineType", at, full, id), machineTypes[name]
		o["zone"] = encode(at.location) // a name, where other resources have a link
		if a.count > 0 {
			o["accelerators"] = encode([]object{{"guestAcceleratorType": encode(a.accelerator), "guestAcceleratorCount": encode(a.count)}})
		}
		return o
	}}
}

// knownTypes returns, in order, the types in the table and those that a test has placed.
func (w *world) knownTypes() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(machineTypes)), maps.Keys(w.offered))
	slices.Sort(names)
	return slices.Compact(names)
}

func getMachineType(x *exchange) (json.RawMessage, *problem) {
	name := path.Base(x.path)
	if !slices.Contains(x.knownTypes(), name) || !x.offers(x.location, name) {
		return nil, notFound(x.path)
	}
	return x.get(machineTypeView(x.place, name))
}

func listMachineTypes(x *exchange) (json.RawMessage, *problem) {
	var all listing
	for _, name := range x.knownTypes() {
		if x.offers(x.location, name) {
			all = append(all, machineTypeView(x.place, name))
		}
	}
	return x.list(all, "items", nil)
}

func aggregateMachineTypes(x *exchange) (json.RawMessage, *problem) {
	var all listing
	for _, name := range x.knownTypes() {
		zones := x.offered[name]
		if zones == nil {
			zones = usualZones
		}
		for _, zone := range zones {
			all = append(all, machineTypeView(x.inZone(zone), name))
		}
	}
	slices.SortFunc(all, func(a, b *view) int { return strings.Compare(a.path, b.path) })
	return x.aggregate(all, nil)
}
