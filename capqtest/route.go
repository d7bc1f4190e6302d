package capqtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/capq-go/capq/capqtest/internal/fieldmask"
	"github.com/capq-go/capq/capqtest/internal/schema"
)

// An exchange is one API call. Its handler runs under the emulator's lock.
type exchange struct {
	*Emulator
	ctx      context.Context
	method   string
	url      *url.URL
	query    url.Values
	body     []byte
	maskText string

	// What a fault asks for.
	doom        *Failure
	stall       time.Duration
	unreachable bool

	version string
	schema  schema.Schema
	route   route
	place
	path string   // relative name, with the project's ID
	ids  []string // the variable parts of the path after the location
	mask fieldmask.Mask
}

type route struct {
	handle  func(*exchange) (json.RawMessage, *problem)
	in, out string // the types of the two bodies
	params  []string
}

var (
	standardParams = []string{"alt", "fields", "prettyPrint", "key", "quotaUser", "access_token", "$.xgafv", "$alt", "$apiVersion"}
	changeParams   = []string{"requestId"}
	computeList    = []string{"filter", "maxResults", "orderBy", "pageToken", "returnPartialSuccess"}
	tpuList        = []string{"pageSize", "pageToken"}
	uuidForm       = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
)

// routes is keyed by the method and the path from the location on, with * for each name.
var routes = func() map[string]route {
	const resize, group = "InstanceGroupManagerResizeRequest", "instanceGroupManagers/*"
	table := map[string]route{
		"POST zones/queuedResources":          {insertComputeQueued, "QueuedResource", "Operation", changeParams},
		"GET zones/queuedResources":           {listRequests, "", "QueuedResourceList", computeList},
		"GET zones/queuedResources/*":         {getRequest, "", "QueuedResource", nil},
		"POST zones/queuedResources/*/cancel": {cancelCompute, "", "Operation", changeParams},
		"DELETE zones/queuedResources/*":      {deleteCompute, "", "Operation", changeParams},
		"GET zones/instances":                 {listInstances, "", "InstanceList", computeList},
		"GET zones/instances/*":               {getInstance, "", "Instance", nil},
		"DELETE zones/instances/*":            {deleteInstance, "", "Operation", changeParams},

		"POST locations/queuedResources":         {createTPU, "QueuedResource", "Operation", []string{"queuedResourceId", "requestId"}},
		"GET locations/queuedResources":          {listRequests, "", "ListQueuedResourcesResponse", tpuList},
		"GET locations/queuedResources/*":        {getRequest, "", "QueuedResource", nil},
		"DELETE locations/queuedResources/*":     {deleteTPU, "", "Operation", []string{"force", "requestId"}},
		"POST locations/queuedResources/*:reset": {resetTPU, "ResetQueuedResourceRequest", "Operation", nil},
		"GET locations/nodes":                    {listNodes, "", "ListNodesResponse", tpuList},
		"GET locations/nodes/*":                  {getNode, "", "Node", nil},
		"DELETE locations/nodes/*":               {deleteNode, "", "Operation", changeParams},
		"GET locations/operations/*":             {getOperation, "", "Operation", nil},
	}
	for _, s := range []struct{ scope, prefix, managed string }{
		{"zones/", "", "InstanceGroupManagersListManagedInstancesResponse"},
		{"regions/", "Region", "RegionInstanceGroupManagersListInstancesResponse"},
	} {
		requests := s.scope + group + "/resizeRequests"
		table["POST "+requests] = route{insertResize, resize, "Operation", changeParams}
		table["GET "+requests] = route{listRequests, "", s.prefix + resize + "sListResponse", computeList}
		table["GET "+requests+"/*"] = route{getRequest, "", resize, nil}
		table["POST "+requests+"/*/cancel"] = route{cancelCompute, "", "Operation", changeParams}
		table["DELETE "+requests+"/*"] = route{deleteCompute, "", "Operation", changeParams}
		table["POST "+s.scope+group+"/listManagedInstances"] = route{listManaged, "", s.managed, computeList}
		table["POST "+s.scope+group+"/deleteInstances"] = route{deleteManaged, s.prefix + "InstanceGroupManagersDeleteInstancesRequest", "Operation", changeParams}
		table["GET "+s.scope+"operations/*"] = route{getOperation, "", "Operation", nil}
		table["POST "+s.scope+"operations/*/wait"] = route{waitOperation, "", "Operation", nil}
	}
	return table
}()

func (x *exchange) serve() reply {
	p := x.findRoute()
	if p == nil {
		p = x.checkCall()
	}
	var body json.RawMessage
	if op := x.replays[x.replayKey()]; p == nil && op != nil && !x.assumptions.ForgetRequestIDs {
		body, p = x.operation(op)
	} else if p == nil {
		body, p = x.route.handle(x)
	}
	if p != nil {
		return p.reply(isTPU(x.url.Path))
	}
	return reply{status: http.StatusOK, body: body}
}

func (x *exchange) findRoute() *problem {
	version, rest, _ := strings.Cut(strings.TrimPrefix(x.url.EscapedPath(), "/"), "/projects/")
	parts := strings.Split(rest, "/")
	x.version, x.schema = version, schema.For(version)
	if x.schema != nil && len(parts) > 3 && !slices.Contains(parts, "") {
		shape := slices.Clone(parts[3:])
		for i := 1; i < len(shape); i += 2 {
			id, verb, custom := strings.Cut(shape[i], ":")
			if shape[i] = "*"; custom {
				shape[i] += ":" + verb
			}
			x.ids = append(x.ids, unescape(id))
		}
		x.place = place{x.projectID(unescape(parts[0])), parts[1], unescape(parts[2])}
		x.path = x.place.path() + "/" + unescape(strings.Join(parts[3:], "/"))
		x.route = routes[x.method+" "+x.scope+"/"+strings.Join(shape, "/")]
	}
	if x.route.handle == nil || (x.scope == "locations") != isTPU(x.url.Path) ||
		(x.scope == "zones" && parts[3] == "queuedResources" && version != "compute/alpha") {
		// Not 404, which a client could take for a resource that is gone.
		return invalid(fmt.Sprintf("The emulator does not serve %s %s.", x.method, x.url.Path))
	}
	return nil
}

func unescape(text string) string {
	text, _ = url.PathUnescape(text) // it comes from EscapedPath
	return text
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
	if _, seen := w.projects[number]; !seen {
		w.projects[number] = project
	}
	return w.projects[number]
}

func (x *exchange) checkCall() *problem {
	for param := range x.query {
		if !slices.Contains(standardParams, param) && !slices.Contains(x.route.params, param) {
			return invalid(fmt.Sprintf("Unknown or unsupported query parameter %q.", param))
		}
	}
	if id := x.query.Get("requestId"); id != "" && (!uuidForm.MatchString(id) || strings.Trim(id, "0-") == "") {
		return invalidField("requestId", "must be a UUID other than all zeros")
	}
	var err error
	x.maskText = cmp.Or(x.query.Get("fields"), x.maskText)
	if x.mask, err = fieldmask.Parse(x.maskText); err == nil {
		err = x.schema.CheckMask(x.route.out, x.mask)
	}
	if err != nil {
		return invalid("Invalid field selection: " + err.Error())
	}
	switch text := strings.TrimSpace(string(x.body)); {
	case text == "" || text == "{}":
	case x.route.in == "":
		return invalid("This method takes no body.")
	case !json.Valid(x.body):
		return invalid("Invalid JSON payload received.")
	default:
		if err := x.schema.Check(x.route.in, x.body); err != nil {
			return invalid("Invalid JSON payload received: " + err.Error())
		}
	}
	return nil
}

// shape returns a reply with only the fields that the version has and the caller asked for.
func (x *exchange) shape(o object) json.RawMessage {
	return x.mask.Apply(x.schema.Prune(x.route.out, encode(o)))
}
