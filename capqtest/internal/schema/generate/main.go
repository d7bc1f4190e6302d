// Command generate writes the tables of package schema from Google's discovery
// documents, which ship in the google.golang.org/api module.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A property is a type as discovery documents describe it.
type property struct {
	Type, Format         string
	Ref                  string `json:"$ref"`
	Enum                 []string
	Items                *property
	AdditionalProperties *property
	Properties           map[string]*property
}

var (
	computeRoots = []string{
		"InstanceGroupManagerResizeRequestsListResponse", "RegionInstanceGroupManagerResizeRequestsListResponse",
		"QueuedResourceList", "Operation", "OperationList", "InstanceList", "InstanceGroupManagerList", "RegionInstanceGroupManagerList",
		"InstanceTemplateList", "ResourcePolicyList", "MachineTypeList", "Zone", "Region", "Project", "Image", "Disk", "AutoscalerList", "RegionAutoscalerList",
		"InstanceAggregatedList", "InstanceGroupManagerAggregatedList", "InstanceTemplateAggregatedList", "ResourcePolicyAggregatedList",
		"QueuedResourcesAggregatedList", "MachineTypeAggregatedList", "OperationAggregatedList",
		"InstanceGroupManagersListManagedInstancesResponse", "RegionInstanceGroupManagersListInstancesResponse",
		"InstanceGroupManagersDeleteInstancesRequest", "RegionInstanceGroupManagersDeleteInstancesRequest",
	}
	tpuRoots = []string{"ListQueuedResourcesResponse", "ListNodesResponse", "ListLocationsResponse", "Operation", "ResetQueuedResourceRequest"}
	// These are large and never sent to the emulator, so only their own fields are kept.
	shallow = []string{"Operation", "Zone", "Region", "Project", "Image", "Disk", "AutoscalerList", "RegionAutoscalerList"}
)

func main() {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api").Output()
	if err != nil {
		log.Fatal(err)
	}
	for name, source := range map[string]string{
		"compute-v1": "compute/v1/compute", "compute-beta": "compute/v0.beta/compute", "compute-alpha": "compute/v0.alpha/compute",
		"tpu-v2": "tpu/v2/tpu", "tpu-v2alpha1": "tpu/v2alpha1/tpu",
	} {
		roots := computeRoots
		if strings.HasPrefix(name, "tpu") {
			roots = tpuRoots
		}
		if err := write(name+".json", filepath.Join(strings.TrimSpace(string(module)), source+"-api.json"), roots); err != nil {
			log.Fatal(err)
		}
	}
}

func write(dst, src string, roots []string) error {
	data, err := os.ReadFile(src)
	if err != nil {
		return err
	}
	t := table{types: map[string]map[string]string{}}
	if err := json.Unmarshal(data, &t); err != nil {
		return err
	}
	for _, root := range roots {
		if t.Schemas[root] != nil {
			t.describe(root, &property{Ref: root}, false)
		}
	}
	var lines [][]byte
	for _, name := range slices.Sorted(maps.Keys(t.types)) {
		fields, err := json.Marshal(t.types[name])
		if err != nil {
			return err
		}
		lines = append(lines, fmt.Appendf(nil, "%q:%s", name, fields))
	}
	return os.WriteFile(dst, fmt.Appendf(nil, "{\n%s\n}\n", bytes.Join(lines, []byte(",\n"))), 0o644)
}

type table struct {
	Schemas map[string]*property
	types   map[string]map[string]string
}

// describe returns p in the notation of package schema, and adds the types it needs.
func (t table) describe(name string, p *property, opaque bool) string {
	switch {
	case p.Type == "array":
		return "[]" + t.describe(name, p.Items, opaque)
	case p.AdditionalProperties != nil:
		return "{}" + t.describe(name, p.AdditionalProperties, opaque)
	case len(p.Enum) > 0:
		return "=" + strings.Join(p.Enum, "|")
	case strings.HasSuffix(p.Format, "int64") || p.Type == "integer":
		return "integer"
	case strings.HasPrefix(p.Format, "google-d"):
		return strings.TrimPrefix(p.Format, "google-")
	case p.Ref == "" && p.Type != "object":
		return p.Type
	case opaque:
		return "any"
	case p.Ref != "":
		name, p = p.Ref, t.Schemas[p.Ref]
	}
	if t.types[name] == nil {
		t.types[name] = map[string]string{}
		for field, child := range p.Properties {
			t.types[name][field] = t.describe(name+"."+field, child, slices.Contains(shallow, name))
		}
	}
	return name
}
