package main

import (
	"github.com/capq-go/capq"
	"github.com/capq-go/capq/tpu"
)

// The values of Candidate.Tier. The third, OnDemand, is what a TPU is by default.
const (
	tierFlexStart = "FlexStart"
	tierSpot      = "Spot"
)

// candidates turns a spec's candidates into capq's. The claim names their requests.
func candidates(cloud *capq.Client, spec Spec) []capq.Candidate {
	var all []capq.Candidate
	for _, c := range spec.Candidates {
		all = append(all, tpu.Candidate(cloud, tpu.CreateArgs{
			Zone:            c.Zone,
			AcceleratorType: c.TPU,
			FlexStart:       c.Tier == tierFlexStart,
			Spot:            c.Tier == tierSpot,
			MaxRunDuration:  c.RunDuration.Duration,
		}))
	}
	return all
}
