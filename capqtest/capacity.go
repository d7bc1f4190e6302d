package capqtest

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
	name string
	place
}

func (r *request) quotaKey() quotaKey { return quotaKey{r.kind.traits().quota, r.place} }

func (w *world) checkQuota(r *request) *problem {
	if w.quota.allows(r.location, w.counted[r.quotaKey()]+1) {
		return nil
	}
	return quotaExceeded(r.quotaKey(), w.quota.of(r.location))
}
