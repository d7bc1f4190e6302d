package capqtest

import (
	"encoding/json"
	"hash/crc32"
	"slices"
	"strings"
)

// These are the reads that clients make on the way to a request. Any project, zone, region and image exists.
func init() {
	routes["GET /"] = route{getProject, "", "Project", nil}
	routes["GET global/images/*"] = route{getImage, "", "Image", nil}
	routes["GET global/images/family/*"] = route{getImage, "", "Image", nil}
	routes["GET zones/"] = route{getLocation, "", "Zone", nil}
	routes["GET regions/"] = route{getLocation, "", "Region", nil}
	routes["GET locations/"] = route{listLocations, "", "ListLocationsResponse", tpuList}
	for scope, prefix := range scopes {
		routes["GET "+scope+"/autoscalers"] = route{lists("items"), "", prefix + "AutoscalerList", computeList}
	}
}

// standing answers with a resource that always exists.
func (x *exchange) standing(kind, name string, o object) (json.RawMessage, *problem) {
	return x.shape(x.computeResource(o, kind, place{}, name, uint64(crc32.ChecksumIEEE([]byte(name))))), nil
}

func getProject(x *exchange) (json.RawMessage, *problem) {
	return x.standing("project", x.path, object{"defaultServiceAccount": encode(projectNumber(x.project) + "-compute@developer.gserviceaccount.com")})
}

func getImage(x *exchange) (json.RawMessage, *problem) {
	return x.standing("image", x.place.path()+"/images/"+x.ids[0], object{"status": encode("READY"), "diskSizeGb": encode("10")})
}

func getLocation(x *exchange) (json.RawMessage, *problem) {
	if x.location == "" {
		return nil, x.notServed()
	}
	var zones []string
	for _, zone := range x.zones() {
		zones = append(zones, x.link(x.inZone(zone).path()))
	}
	// The schema keeps a zone's region, and a region's zones.
	o := object{"status": encode("UP"), "zones": encode(zones), "region": encode(x.link(place{x.project, "regions", x.region()}.path()))}
	return x.standing(strings.TrimSuffix(x.scope, "s"), x.path, o)
}

// listLocations names the usual zones, and any other in which the project has a TPU request.
func listLocations(x *exchange) (json.RawMessage, *problem) {
	if x.location != "" {
		return nil, x.notServed()
	}
	zones := slices.Clone(usualZones)
	for _, r := range x.requests {
		if r.isTPU() && r.project == x.project {
			zones = append(zones, r.location)
		}
	}
	slices.Sort(zones)
	var all listing
	for _, zone := range slices.Compact(zones) {
		at := place{x.project, x.scope, zone}
		all = append(all, &view{place: at, path: at.path(), name: zone, schemaType: "Location", build: func(*exchange) object {
			return object{"name": encode(at.path()), "locationId": encode(zone)}
		}})
	}
	return x.list(all, "locations", nil)
}
