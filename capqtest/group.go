package capqtest

import (
	"encoding/json"
	"time"
)

func init() {
	for scope, prefix := range scopes {
		groups := scope + "/instanceGroupManagers"
		routes["GET "+groups] = route{lists("items"), "", prefix + "InstanceGroupManagerList", computeList}
		routes["GET "+groups+"/*"] = route{getGroup, "", "InstanceGroupManager", nil}
	}
}

// A group is a managed instance group.
type group struct {
	place
	name    string
	id      uint64
	created time.Time
	body    object // as it was sent; nil for a group that was used without being created

	entries map[string]entry // by the VM's name
	actions actions
	view    *view
}

func (g *group) path() string { return g.place.path() + "/instanceGroupManagers/" + g.name }

// groupPath returns the relative name of the group that the call names.
func (x *exchange) groupPath() string { return x.place.path() + "/instanceGroupManagers/" + x.ids[0] }

// useGroup returns the group that the call names, which exists from now on.
func (x *exchange) useGroup() *group {
	if x.groups[x.groupPath()] == nil {
		x.addGroup(&group{place: x.place, name: x.ids[0]})
	}
	return x.groups[x.groupPath()]
}

func (w *world) addGroup(g *group) {
	g.id, g.created, g.entries = w.newID(), w.now, map[string]entry{}
	w.groups[g.path()] = g
	w.showGroup(g)
}

func (w *world) showGroup(g *group) {
	counts := g.actions
	g.view = &view{place: g.place, path: g.path(), id: g.id, name: g.name, schemaType: "InstanceGroupManager",
		build: func(x *exchange) object { return g.render(x, counts) }}
	w.publish(g.place, g.path(), g.view, w.assumptions.MachineListLag)
}

func (g *group) render(x *exchange, counts actions) object {
	o := g.body.with(map[string]string{"creationTimestamp": computeTime(g.created), "baseInstanceName": g.name})
	o["targetSize"], o["currentActions"] = encode(counts.Creating+counts.None), encode(counts)
	o["status"] = encode(object{"isStable": encode(counts.Creating+counts.Deleting == 0)})
	o["instanceLifecyclePolicy"] = encode(map[string]string{"defaultActionOnFailure": "DO_NOTHING"})
	if g.scope == "regions" {
		var zones []object
		for _, zone := range g.zones() {
			zones = append(zones, object{"zone": encode(x.link(g.inZone(zone).path()))})
		}
		o["distributionPolicy"] = encode(object{"zones": encode(zones), "targetShape": encode("ANY_SINGLE_ZONE")})
	}
	return x.computeResource(o, "instanceGroupManager", g.place, g.path(), g.id)
}

func getGroup(x *exchange) (json.RawMessage, *problem) {
	g := x.groups[x.groupPath()]
	if g == nil {
		return nil, notFound(x.groupPath())
	}
	return x.get(g.view)
}
