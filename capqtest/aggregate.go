package capqtest

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// aggregates returns the handler of one of Compute's lists that span a project.
func aggregates(filterable ...string) handler {
	return func(x *exchange) (json.RawMessage, *problem) { return x.aggregate(x.listings[x.path], filterable) }
}

// aggregate answers with one page of all, in groups by location.
func (x *exchange) aggregate(all listing, filterable []string) (json.RawMessage, *problem) {
	views, next, p := x.page(all, filterable)
	if p != nil {
		return nil, p
	}
	byScope := map[string]listing{}
	for _, v := range views {
		scope := v.scopeName()
		byScope[scope] = append(byScope[scope], v)
	}
	// Google names locations that have nothing too, with a warning that is no error.
	warnings := map[string]string{"zones/" + usualZones[0]: "NO_RESULTS_ON_PAGE"}
	envelope := x.envelope(next)
	if x.unreachable {
		lost := firstPlace(views).scopeName()
		delete(byScope, lost)
		warnings[lost], envelope = "UNREACHABLE", unreached(envelope, lost)
	}
	itemsMask, selected := x.mask.Select("items")
	if !selected {
		return x.shape(envelope), nil
	}
	scopeMask, _ := itemsMask.Select("*")
	field := path.Base(x.path)
	mask, selected := scopeMask.Select(field)
	var members [][]byte
	for scope, code := range warnings {
		if byScope[scope] == nil {
			warning := object{"warning": encode(map[string]string{"code": code, "message": "There are no results for scope '" + scope + "' on this page."})}
			members = append(members, member(scope, scopeMask.Apply(encode(warning))))
		}
	}
	for scope, views := range byScope {
		if selected {
			members = append(members, member(scope, prepend(field, x.renderAll(views, mask), []byte("{}"))))
		}
	}
	slices.SortFunc(members, bytes.Compare)
	return prepend("items", slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}")), x.shape(envelope)), nil
}

func member(key string, value json.RawMessage) []byte {
	return slices.Concat(encode(key), []byte(":"), value)
}

// scopeName returns p as the key of an aggregated list, such as "zones/us-east5-a" or "global".
func (p place) scopeName() string { return strings.TrimSuffix(p.scope+"/"+p.location, "/") }

// firstPlace returns the location that a fault makes unreachable in a list that spans a project.
func firstPlace(views listing) place {
	if len(views) > 0 {
		return views[0].place
	}
	return place{scope: "zones", location: usualZones[0]}
}
