package capqtest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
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

// lists returns the handler of a list whose entries are under field. A filter may use the name and the given fields.
func lists(field string, filterable ...string) handler {
	return func(x *exchange) (json.RawMessage, *problem) { return x.list(x.listings[x.path], field, filterable) }
}

// list answers with one page of all.
func (x *exchange) list(all listing, field string, filterable []string) (json.RawMessage, *problem) {
	views, next, p := x.page(all, filterable)
	if p != nil {
		return nil, p
	}
	envelope := x.envelope(next)
	if x.unreachable {
		lost := x.location
		if x.place == x.everywhere() {
			lost = firstPlace(views).location
		}
		views, envelope = nil, unreached(x.envelope(""), lost)
	}
	mask, selected := x.mask.Select(field)
	if !selected || len(views) == 0 {
		return x.shape(envelope), nil
	}
	return prepend(field, x.renderAll(views, mask), x.shape(envelope)), nil
}

func (x *exchange) envelope(next string) object {
	return object{}.with(map[string]string{"id": x.path, "selfLink": x.link(x.path), "nextPageToken": next})
}

// unreached returns the envelope of a page that lacks a location. The schema keeps the fields that belong.
func unreached(envelope object, location string) object {
	envelope["unreachable"], envelope["unreachables"] = encode([]string{location}), encode([]string{location})
	envelope["warning"] = encode(map[string]string{"code": "UNREACHABLE", "message": location + " cannot be reached"})
	return envelope
}

// renderAll returns a JSON array. It is joined by hand, so that the cached entries are not parsed again.
func (x *exchange) renderAll(views listing, mask fieldmask.Mask) json.RawMessage {
	key := renderKey{version: x.version, mask: x.maskText, inList: x.maskText != ""}
	items := make([][]byte, len(views))
	for i, v := range views {
		items[i] = x.render(v, mask, key)
	}
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}

// prepend returns the JSON object rest with one more field.
func prepend(field string, value, rest json.RawMessage) json.RawMessage {
	separator := ","
	if len(rest) == len("{}") {
		separator = ""
	}
	return slices.Concat([]byte("{"), encode(field), []byte(":"), value, []byte(separator), rest[1:])
}

// page applies the order, the token, the filter and the size.
func (x *exchange) page(views listing, filterable []string) (chosen listing, next string, _ *problem) {
	size, p := x.pageSize()
	if p != nil {
		return nil, "", p
	}
	keep, err := filter.Parse(x.query.Get("filter"), append([]string{"name"}, filterable...)...)
	if err != nil {
		return nil, "", invalidField("filter", err.Error())
	}
	key := func(v *view) string { return v.path }
	switch order := x.query.Get("orderBy"); {
	case order != "" && keep != nil:
		return nil, "", invalid("A filter cannot be combined with orderBy.")
	case order == "creationTimestamp desc":
		key = func(v *view) string { return strconv.FormatUint(^v.id, 10) }
		views = slices.SortedFunc(slices.Values(views), func(a, b *view) int { return cmp.Compare(b.id, a.id) })
	case order != "" && order != "name":
		return nil, "", invalidField("orderBy", `must be "name" or "creationTimestamp desc"`)
	}
	const mark = "from:"
	if x.query.Get("pageToken") != "" {
		decoded, _ := base64.RawURLEncoding.DecodeString(x.query.Get("pageToken")) // a bad one lacks the mark
		from, ok := strings.CutPrefix(string(decoded), mark)
		if !ok {
			return nil, "", invalidField("pageToken", "not a token from this list")
		}
		first, _ := slices.BinarySearchFunc(views, from, func(v *view, from string) int { return strings.Compare(key(v), from) })
		views = views[first:]
	}
	for _, v := range views {
		if keep != nil && !keep.Match(func(field string) string { return x.fieldOf(v, field) }) {
			continue
		}
		if len(chosen) == size {
			return chosen, base64.RawURLEncoding.EncodeToString([]byte(mark + key(v))), nil
		}
		chosen = append(chosen, v)
	}
	return chosen, "", nil
}

func (x *exchange) pageSize() (int, *problem) {
	usual := maxPage
	if x.isTPU() {
		usual = defaultTPUPage
	}
	asked, err := strconv.Atoi(cmp.Or(x.query.Get("maxResults"), x.query.Get("pageSize"), "0"))
	if err != nil || asked < 0 {
		return 0, invalidField("page size", "must be a number that is not negative")
	}
	return min(cmp.Or(asked, usual), maxPage), nil
}

func (x *exchange) fieldOf(v *view, field string) string {
	switch field {
	case "name":
		return v.name
	case "state", "status", "instanceStatus":
		return v.state
	default:
		return v.more(x)[field]
	}
}
