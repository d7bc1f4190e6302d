package capqtest

import (
	"cmp"
	"fmt"
)

// A disk is a resource of its own only once it has outlived its VM.
func init() {
	routes["GET zones/disks/*"] = route{getResource, "", "Disk", nil}
	routes["DELETE zones/disks/*"] = route{deleteResource, "", "Operation", changeParams}
}

// newDisk returns the relative name of the disk that a VM makes for one of its slots, or "" if it makes none.
func newDisk(zone place, vm string, slot int, disk object) string {
	if !disk.has("initializeParams") || disk.text("type") == "SCRATCH" {
		return ""
	}
	if slot > 0 {
		vm = fmt.Sprintf("%s-%d", vm, slot)
	}
	return zone.path() + "/disks/" + cmp.Or(disk.at("initializeParams").text("diskName"), vm)
}

// leaveDisks keeps the disks of a VM that has run and is gone, other than those set to go with it.
func (w *world) leaveDisks(m *machine) {
	if m.Start.IsZero() {
		return
	}
	zone := m.owner.inZone(m.Zone)
	for slot, disk := range m.owner.properties.all("disks") {
		name := newDisk(zone, m.Name, slot, disk)
		if name != "" && !decode[bool](disk["autoDelete"]) {
			w.store(zone, name, "Disk", object{"status": encode("READY")})
		}
	}
}

// attachedDisks returns the disks of m as a read shows them, without what is input only.
func (x *exchange) attachedDisks(m *machine) []object {
	disks := m.owner.properties.all("disks")
	for slot, asked := range disks {
		disks[slot] = object{"type": encode("PERSISTENT"), "mode": encode("READ_WRITE"), "autoDelete": encode(false), "index": encode(slot),
			"deviceName": encode(fmt.Sprint("persistent-disk-", slot))}.patched(asked.without("initializeParams"))
		name := newDisk(m.owner.inZone(m.Zone), m.Name, slot, asked)
		if name != "" {
			size := cmp.Or(asked.at("initializeParams").number("diskSizeGb"), asked.number("diskSizeGb"), 10)
			disks[slot]["source"], disks[slot]["diskSizeGb"] = encode(x.link(name)), encode(fmt.Sprint(size))
		}
	}
	return disks
}
