package capqtest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/capq-go/capq/capqtest/internal/fieldmask"
	"github.com/capq-go/capq/capqtest/internal/filter"
)

const (
	maxPage        = 500
	defaultTPUPage = 100
)

// find returns the request that the call names, by name or, for Compute, by ID.
func (x *exchange) find() (*request, *problem) {
	full := strings.TrimSuffix(x.path, ":reset")
	if x.method == "POST" {
		full = strings.TrimSuffix(full, "/cancel")
	}
	if c := x.collections[path.Dir(full)]; c != nil {
		name := x.ids[len(x.ids)-1]
		if r := c.requests[name]; r != nil {
			return r, nil
		}
		if r := x.byID[name]; r != nil && r.in == c && r.kind != tpuQueued {
			return r, nil
		}
	}
	return nil, notFound(full)
}

func getRequest(x *exchange) (json.RawMessage, *problem) {
	r, p := x.find()
	if p != nil {
		return nil, p
	}
	return x.render(r.view, x.mask, x.version+x.maskText), nil
}

// render returns v in the call's version. It is kept under key, as polls far outnumber changes.
func (x *exchange) render(v *view, mask fieldmask.Mask, key string) json.RawMessage {
	if data, ok := v.rendered[key]; ok {
		return data
	}
	var data json.RawMessage
	switch v.kind {
	case resizeRequest:
		data = x.schema.Prune("InstanceGroupManagerResizeRequest", encode(x.computeRequest(v)))
	case computeQueued:
		data = x.schema.Prune("QueuedResource", encode(x.computeRequest(v)))
	case tpuQueued:
		data = x.schema.Prune("QueuedResource", encode(x.tpuRequest(v)))
	}
	const mostKept = 8
	if v.rendered == nil || len(v.rendered) >= mostKept {
		v.rendered = map[string]json.RawMessage{}
	}
	v.rendered[key] = mask.Apply(data)
	return v.rendered[key]
}

// An entry is something that can be listed.
type entry interface {
	// field returns the name, or else the state.
	field(name string) string
	serial() uint64
}

func (v *view) serial() uint64    { return v.id }
func (m *machine) serial() uint64 { return m.id }

func (v *view) field(name string) string {
	if name == "name" {
		return v.name
	}
	return v.state
}

func (m *machine) field(name string) string {
	if name == "name" {
		return m.Name
	}
	return m.status()
}

func compareName[E entry](e E, name string) int { return strings.Compare(e.field("name"), name) }

func listRequests(x *exchange) (json.RawMessage, *problem) {
	var views []*view
	if c := x.collections[x.path]; c != nil {
		views = c.listed
	}
	envelope, field := object{}, "queuedResources"
	if x.scope != "locations" {
		envelope, field = envelope.with(map[string]string{"id": x.path, "selfLink": x.link(x.path)}), "items"
	}
	key := x.version + x.maskText
	if x.maskText != "" {
		key += " in a list"
	}
	return list(x, envelope, field, "state", views, func(v *view, mask fieldmask.Mask) json.RawMessage { return x.render(v, mask, key) })
}

// listMachines lists the machines that pass keep.
func listMachines(x *exchange, field, state string, keep func(*machine) bool, render func(*machine) object) (json.RawMessage, *problem) {
	var machines []*machine
	for _, m := range x.machines {
		if keep(m) {
			machines = append(machines, m)
		}
	}
	slices.SortFunc(machines, func(a, b *machine) int { return compareName(a, b.Name) })
	return list(x, object{}, field, state, machines, func(m *machine, mask fieldmask.Mask) json.RawMessage {
		return mask.Apply(x.schema.Prune(x.schema[x.route.out][field][len("[]"):], encode(render(m))))
	})
}

// list answers with one page of entries, which are in order of name, under field.
func list[E entry](x *exchange, envelope object, field, state string, entries []E, render func(E, fieldmask.Mask) json.RawMessage) (json.RawMessage, *problem) {
	entries, next, p := page(x, state, entries)
	if p != nil {
		return nil, p
	}
	if x.unreachable {
		entries, next = nil, ""
		envelope["unreachable"], envelope["unreachables"] = encode([]string{x.location}), encode([]string{x.location})
		envelope["warning"] = encode(map[string]string{"code": "UNREACHABLE", "message": x.location + " cannot be reached"})
	}
	rest := x.shape(envelope.with(map[string]string{"nextPageToken": next}))
	mask, selected := x.mask.Select(field)
	if !selected || len(entries) == 0 {
		return rest, nil
	}
	// Joined by hand, so that the cached entries are not parsed again.
	items := make([][]byte, len(entries))
	for i, e := range entries {
		items[i] = render(e, mask)
	}
	tail := []byte("]}")
	if len(rest) > len("{}") {
		tail = append([]byte("],"), rest[1:]...)
	}
	return slices.Concat([]byte(`{"`+field+`":[`), bytes.Join(items, []byte(",")), tail), nil
}

// page applies the order, the token, the filter and the size.
func page[E entry](x *exchange, state string, entries []E) (_ []E, next string, _ *problem) {
	size := maxPage
	if x.scope == "locations" {
		size = defaultTPUPage
	}
	if text := cmp.Or(x.query.Get("maxResults"), x.query.Get("pageSize")); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return nil, "", invalidField("page size", "must be a number that is not negative")
		}
		size = min(cmp.Or(n, size), maxPage)
	}
	keep, err := filter.Parse(x.query.Get("filter"), "name", state)
	if err != nil {
		return nil, "", invalidField("filter", err.Error())
	}
	key := func(e E) string { return e.field("name") }
	switch order := x.query.Get("orderBy"); {
	case order != "" && keep != nil:
		return nil, "", invalid("A filter cannot be combined with orderBy.")
	case order == "creationTimestamp desc":
		key = func(e E) string { return strconv.FormatUint(^e.serial(), 10) }
		entries = slices.SortedFunc(slices.Values(entries), func(a, b E) int { return strings.Compare(key(a), key(b)) })
	case order != "" && order != "name":
		return nil, "", invalidField("orderBy", `must be "name" or "creationTimestamp desc"`)
	}
	const mark = "from:"
	if token := x.query.Get("pageToken"); token != "" {
		decoded, _ := base64.RawURLEncoding.DecodeString(token) // a bad one lacks the mark
		from, ok := strings.CutPrefix(string(decoded), mark)
		if !ok {
			return nil, "", invalidField("pageToken", "not a token from this list")
		}
		first, _ := slices.BinarySearchFunc(entries, from, func(e E, from string) int { return strings.Compare(key(e), from) })
		entries = entries[first:]
	}
	var chosen []E
	for _, e := range entries {
		if keep != nil && !keep.Match(e.field) {
			continue
		}
		if len(chosen) == size {
			return chosen, base64.RawURLEncoding.EncodeToString([]byte(mark + key(e))), nil
		}
		chosen = append(chosen, e)
	}
	return chosen, "", nil
}
