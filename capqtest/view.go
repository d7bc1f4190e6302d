package capqtest

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/capq-go/capq/capqtest/internal/fieldmask"
)

// A view is a resource at one moment. It never changes, so its JSON can be
// kept, and a list that lags can hold old ones.
type view struct {
	place
	path        string // relative name, by which lists are ordered
	id          uint64
	name, state string
	schemaType  string
	build       func(*exchange) object
	// more gives the fields that a filter can use, other than the name and the state.
	more     func(*exchange) map[string]string
	rendered map[renderKey]json.RawMessage
}

type renderKey struct {
	version, mask string
	inList        bool
}

// render returns v in the call's version. It is kept, as polls far outnumber changes.
func (x *exchange) render(v *view, mask fieldmask.Mask, key renderKey) json.RawMessage {
	if data, ok := v.rendered[key]; ok {
		return data
	}
	const mostKept = 8
	if v.rendered == nil || len(v.rendered) >= mostKept {
		v.rendered = map[renderKey]json.RawMessage{}
	}
	o := v.build(x)
	maps.DeleteFunc(o, func(field string, _ json.RawMessage) bool {
		_, selected := mask.Select(field)
		return !selected
	})
	v.rendered[key] = mask.Apply(x.schema.Prune(v.schemaType, encode(o)))
	return v.rendered[key]
}

// get answers a get with v.
func (x *exchange) get(v *view) (json.RawMessage, *problem) {
	return x.render(v, x.mask, renderKey{version: x.version, mask: x.maskText}), nil
}

// A listing is the views that one list shows, in order of path.
type listing []*view

func (l listing) find(path string) (index int, found bool) {
	return slices.BinarySearchFunc(l, path, func(v *view, path string) int { return strings.Compare(v.path, path) })
}

// with returns l with v in it, or with nil without that path.
func (l listing) with(path string, v *view) listing {
	i, found := l.find(path)
	switch {
	case v == nil && found:
		return slices.Delete(l, i, i+1)
	case v != nil && found:
		l[i] = v
	case v != nil:
		return slices.Insert(l, i, v)
	}
	return l
}

// publish shows v, after lag, in the list of its location and that of its whole project. Nil takes it out of both.
func (w *world) publish(at place, name string, v *view, lag time.Duration) {
	local := path.Dir(name)
	everywhere := at.everywhere().path() + "/" + path.Base(local)
	w.after(lag, func() {
		w.listings[local] = w.listings[local].with(name, v)
		w.listings[everywhere] = w.listings[everywhere].with(name, v)
	})
}
