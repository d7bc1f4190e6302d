package capqtest

import "slices"

// limits holds a number per zone. The empty zone is the default for all.
type limits map[string]int

func (l limits) of(zone string) int {
	if n, ok := l[zone]; ok {
		return n
	}
	if n, ok := l[""]; ok {
		return n
	}
	return Unlimited
}

func (l limits) allows(zone string, total int) bool { return l.of(zone) < 0 || total <= l.of(zone) }

func (l limits) set(zone string, n int) {
	if zone == "" {
		clear(l)
	}
	l[zone] = n
}

type quotaKey struct {
	kind kind
	place
}

func (r *request) quotaKey() quotaKey { return quotaKey{r.kind, r.place} }

// zones returns where r can be granted. A region has zones a, b and c.
func (r *request) zones() []string {
	if r.scope == "regions" {
		return []string{r.location + "-a", r.location + "-b", r.location + "-c"}
	}
	return []string{r.location}
}

// placeFor returns a zone in which r can be granted now.
func (w *world) placeFor(r *request) (zone string, ok bool) {
	for _, zone := range r.zones() {
		if r.favoured || (!r.notBefore.After(w.now) && w.capacity.allows(zone, w.used[zone]+r.size)) {
			return zone, true
		}
	}
	return "", false
}

// grantWhatFits goes through the queue, oldest first. A small request may pass a large one.
func (w *world) grantWhatFits() {
	w.waiting = slices.DeleteFunc(w.waiting, func(r *request) bool {
		if r.stage != queued {
			return true
		}
		zone, ok := w.placeFor(r)
		if ok {
			w.grant(r, zone)
		}
		return ok
	})
}
