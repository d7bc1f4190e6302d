package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/capq-go/capq/internal/anykind"
)

var (
	resize = []*anykind.Kind{&anykind.Resize}
	queued = []*anykind.Kind{&anykind.Queued}
	tpus   = []*anykind.Kind{&anykind.TPU}
	mixed  = []*anykind.Kind{&anykind.Resize, &anykind.Queued, &anykind.TPU}

	titles = map[string]string{"resize": "resize requests", "queued": "Compute queued", "tpu": "TPU", "vm": "VMs", "vmgroup": "VM groups"}
)

func uniform(r *rand.Rand, from, to time.Duration) time.Duration {
	return from + time.Duration(r.Int64N(int64(to-from)))
}

// provisioning is how long a kind shows that state. A resize request has none.
func provisioning(r *rand.Rand, k *anykind.Kind) time.Duration {
	switch k.Name {
	case "tpu":
		return uniform(r, 2*time.Minute, 10*time.Minute)
	case "queued", "vm":
		return uniform(r, 30*time.Second, 90*time.Second)
	}
	return 0
}

// fleet is n jobs that are granted after 1 to 60 minutes, as changed by vary.
func fleet(n int, kinds []*anykind.Kind, vary ...func(i int, j *job, r *rand.Rand)) func(int) []job {
	return func(trial int) (jobs []job) {
		r := random(trial)
		for i := range n {
			j := job{Request: anykind.Request{Name: fmt.Sprintf("job-%05d", i), Anonymous: true, RunFor: 24 * time.Hour}, kind: kinds[i%len(kinds)]}
			j.queued, j.provisioning = uniform(r, time.Minute, time.Hour), provisioning(r, j.kind)
			for _, change := range vary {
				change(i, &j, r)
			}
			jobs = append(jobs, j)
		}
		return jobs
	}
}

func inZones(n int) func(int, *job, *rand.Rand) {
	return func(i int, j *job, _ *rand.Rand) { j.Zone = fmt.Sprintf("us-east%d-a", i%n) }
}

func (s score) String() string {
	return fmt.Sprintf("%.0f, %.1f s, %.1f MB", s.requests, s.lag, s.bytes/1e6)
}

// targets are the gains to reach in requests, lag and bytes. Zero is no target.
type targets [3]float64

func (s score) against(theirs score, t targets) string {
	return gain(theirs.requests, s.requests, t[0]) + ", " + gain(theirs.lag, s.lag, t[1]) + ", " + gain(theirs.bytes, s.bytes, t[2])
}

func fleets(t *testing.T) {
	header("Waits", "capq: requests, lag, bytes", "Gain on backoff loop", "Gain on 10 s get loop", "Gain on 10 s list loop")
	compare := func(title string, trials int, plan func(int) []job, onBackoff, onList targets) {
		ours := contest(t, trials, plan, blocking)
		row(title, ours.String(), ours.against(contest(t, trials, plan, backoffLoop), onBackoff),
			ours.against(contest(t, 1, plan, steadyLoop), targets{}), ours.against(contest(t, 1, plan, listLoop), onList))
	}
	for _, k := range [][]*anykind.Kind{resize, queued, tpus} {
		compare("100 "+titles[k[0].Name], 5, fleet(100, k), targets{8, 4}, targets{})
		compare("1,000 "+titles[k[0].Name], 1, fleet(1000, k), targets{30, 4, 1}, targets{2: 2})
	}
	compare("1,200 of all kinds in 4 zones", 1, fleet(1200, mixed, inZones(4)), targets{8, 4}, targets{})
}

func alone(t *testing.T) {
	header("Waits", "capq: requests, lag", "Busiest second", "Gain on backoff loop in requests × lag", "Gain on 10 s get loop: requests, lag")
	compare := func(title string, trials int, plan func(int) []job, onSteady targets) {
		ours, backoff, steady := contest(t, trials, plan, blocking), contest(t, trials, plan, backoffLoop), contest(t, trials, plan, steadyLoop)
		row(title, fmt.Sprintf("%.0f, %.1f s", ours.requests, ours.lag), fmt.Sprint(ours.peak)+missed(ours.peak > 20, "20"),
			gain(backoff.requests*backoff.lag, ours.requests*ours.lag, 1),
			gain(steady.requests, ours.requests, onSteady[0])+", "+gain(steady.lag, ours.lag, onSteady[1]))
	}
	compare("1 resize request", 200, fleet(1, resize), targets{})
	compare("1 Compute queued", 200, fleet(1, queued), targets{})
	compare("1 TPU", 200, fleet(1, tpus), targets{1, 2})
	compare("100 resize requests in 100 groups", 2, fleet(100, resize, func(i int, j *job, _ *rand.Rand) { j.Group = fmt.Sprint("group-", i) }), targets{})
	compare("100 Compute queued in 100 zones", 2, fleet(100, queued, inZones(100)), targets{})
	compare("100 TPU in 100 zones", 2, fleet(100, tpus, inZones(100)), targets{})
}

func patterns(t *testing.T) {
	header("Waits", "capq: requests, lag, bytes", "Gain on backoff loop")
	compare := func(title string, trials int, plan func(int) []job, wait contestant) {
		ours := contest(t, trials, plan, wait)
		row(title, ours.String(), ours.against(contest(t, trials, plan, backoffLoop), targets{}))
	}
	compare("300 resize requests by Wait", 1, fleet(300, resize), blocking)
	compare("300 resize requests by WaitOutput", 1, fleet(300, resize), future)
	compare("300 resize requests by Watch", 1, fleet(300, resize), iterator)
	compare("300 TPU by Watch", 1, fleet(300, tpus), iterator)
	compare("7 resize requests", 20, fleet(7, resize), blocking)
	compare("25 TPU", 10, fleet(25, tpus), blocking)
	compare("2,500 resize requests, granted in 5 bursts", 1, fleet(2500, resize, func(_ int, j *job, _ *rand.Rand) {
		j.queued = j.queued.Truncate(739*time.Second) + time.Minute
	}), blocking)
	compare("200 resize requests, exponential with a mean of 2 h", 1, fleet(200, resize, func(_ int, j *job, r *rand.Rand) {
		j.queued = time.Duration(r.ExpFloat64() * float64(2*time.Hour))
	}), blocking)
	compare("100 TPU that skip PROVISIONING", 3, fleet(100, tpus, func(_ int, j *job, _ *rand.Rand) { j.provisioning = 0 }), blocking)
	compare("5 resize requests among 5,000 old ones", 3, fleet(5000, resize, func(i int, j *job, _ *rand.Rand) { j.idle = i%1000 != 999 }), blocking)
}
