package capqtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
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

	targetID uint64 // of the resource that the call changes, once it is known
}

type handler func(*exchange) (json.RawMessage, *problem)

type route struct {
	handle  handler
	in, out string // the types of the two bodies
	params  []string
}

var (
	standardParams = []string{"alt", "fields", "prettyPrint", "key", "quotaUser", "access_token", "$.xgafv", "$alt", "$apiVersion"}
	changeParams   = []string{"requestId"}
	shutdownParams = []string{"noGracefulShutdown", "requestId"} // for calls that delete VMs
	computeList    = []string{"filter", "maxResults", "orderBy", "pageToken", "returnPartialSuccess"}
	aggregatedList = append([]string{"includeAllScopes"}, computeList...)
	tpuList        = []string{"pageSize", "pageToken"}
	uuidForm       = regexp.MustCompile(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)
)

// routes is keyed by the method and the path from the scope on, less the location and
// with * for each name. A route that only one version has starts with that version.
// Each file adds its own.
var routes = map[string]route{}

// scopes are the two places for a group, each with the prefix of its types' names.
var scopes = map[string]string{"zones": "", "regions": "Region"}

func (x *exchange) serve() reply {
	body, p := x.handle()
	if p != nil {
		return p.reply(isTPU(x.url.Path))
	}
	return reply{status: http.StatusOK, body: body}
}

func (x *exchange) handle() (json.RawMessage, *problem) {
	if x.route.handle == nil {
		return nil, x.notServed()
	}
	p := cmp.Or(x.checkAccess(), x.checkCall())
	if p != nil {
		return nil, p
	}
	first := x.replays[x.replayKey()]
	if first != nil && !x.assumptions.ForgetRequestIDs {
		return x.operation(first)
	}
	p = x.checkGroup()
	if p != nil {
		return nil, p
	}
	return x.route.handle(x)
}

// notServed is not a 404, which a client could take for a resource that is gone.
func (x *exchange) notServed() *problem {
	return invalid(fmt.Sprintf("The emulator does not serve %s %s.", x.method, x.url.Path))
}

// findRoute reads the URL. It leaves the route empty if there is none.
func (x *exchange) findRoute() {
	version, rest, _ := strings.Cut(strings.TrimPrefix(x.url.EscapedPath(), "/"), "/projects/")
	x.version, x.schema = version, schema.For(version)
	parts := strings.Split(rest, "/")
	if x.schema == nil || slices.Contains(parts, "") {
		return
	}
	take := func() (part string) {
		if len(parts) > 0 {
			part, parts = unescape(parts[0]), parts[1:]
		}
		return part
	}
	x.project, x.scope = x.projectID(take()), take()
	if x.scope != "global" && x.scope != "aggregated" {
		x.location = take()
	}
	x.path = strings.TrimSuffix(x.place.path()+"/"+unescape(strings.Join(parts, "/")), "/")
	if len(parts) == 3 && parts[1] == "family" {
		parts = []string{parts[0] + "/family", parts[2]} // the one collection whose name has two parts
	}
	for i := 1; i < len(parts); i += 2 {
		id, verb, custom := strings.Cut(parts[i], ":")
		x.ids, parts[i] = append(x.ids, unescape(id)), "*"
		if custom {
			parts[i] += ":" + verb
		}
	}
	if x.isTPU() != isTPU(x.url.Path) {
		return
	}
	key := x.method + " " + x.scope + "/" + strings.Join(parts, "/")
	x.route = routes[key]
	if x.route.handle == nil {
		x.route = routes[version+" "+key]
	}
}

func unescape(text string) string {
	text, _ = url.PathUnescape(text) // it comes from EscapedPath
	return text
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
	x.mask, err = fieldmask.Parse(x.maskText)
	if err == nil {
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
