package capqtest

import (
	"fmt"
	"hash/crc32"
	"strings"
)

// A place is where a call is aimed.
type place struct {
	project  string
	scope    string // "zones", "regions", "locations", "global" or "aggregated"
	location string // empty for the last two
}

func (p place) path() string {
	return strings.TrimRight("projects/"+p.project+"/"+p.scope+"/"+p.location, "/")
}

// isTPU reports whether p belongs to the TPU API.
func (p place) isTPU() bool { return p.scope == "locations" }

// numbered returns p with the project's number, as the services write it in some fields.
func (p place) numbered() place { return place{projectNumber(p.project), p.scope, p.location} }

// everywhere returns the place whose lists span the project.
func (p place) everywhere() place {
	if p.isTPU() {
		return place{p.project, p.scope, "-"}
	}
	return place{project: p.project, scope: "aggregated"}
}

// zones returns the zones in p. A region has a, b and c.
func (p place) zones() []string {
	if p.scope == "regions" {
		return []string{p.location + "-a", p.location + "-b", p.location + "-c"}
	}
	return []string{p.location}
}

// inZone returns one of the zones in p as a place.
func (p place) inZone(zone string) place {
	if p.isTPU() {
		return p
	}
	return place{p.project, "zones", zone}
}

// region returns the region that p is in, or "global".
func (p place) region() string {
	dash := strings.LastIndexByte(p.location, '-')
	switch {
	case p.location == "" || p.location == "-":
		return "global"
	case p.scope == "regions" || dash < 0:
		return p.location
	default:
		return p.location[:dash]
	}
}

func projectNumber(id string) string {
	if strings.Trim(id, "0123456789") == "" {
		return id
	}
	return fmt.Sprint(100_000_000_000 + uint64(crc32.ChecksumIEEE([]byte(id))))
}

// projectID returns the ID of a project, which may be given by its number once it has been seen.
func (w *world) projectID(project string) string {
	number := projectNumber(project)
	if w.projects[number] == "" {
		w.projects[number] = project
	}
	return w.projects[number]
}
