package gce

import (
	"regexp"
	"slices"
	"strings"
)

// The provisioning models.
const (
	FlexStart        = "FLEX_START"
	Spot             = "SPOT"
	Standard         = "STANDARD"
	ReservationBound = "RESERVATION_BOUND"
)

var tpuType = regexp.MustCompile(`^(ct|tpu)\d`)

// Series returns the first word of a machine type, such as a3.
func Series(machineType string) string {
	series, _, _ := strings.Cut(machineType, "-")
	return series
}

// IsTPU reports whether a machine type has TPUs.
func IsTPU(machineType string) bool { return tpuType.MatchString(machineType) }

// HasGPUs reports whether a machine type is known to come with GPUs.
func HasGPUs(machineType string) bool {
	return slices.Contains([]string{"a2", "a3", "a4", "a4x", "g2", "g4"}, Series(machineType))
}

// LacksFlexStart reports whether Google is known not to offer a machine type for
// flex-start. Attached says that the VM has accelerators besides those of its type.
func LacksFlexStart(machineType string, attached bool) bool {
	without := []string{"a4x", "e2", "n2", "n2d", "n4", "n4a", "n4d", "c2", "c2d", "c3", "c3d", "c4", "c4a", "c4d",
		"t2a", "t2d", "m1", "m2", "m3", "m4", "x4", "z3", "h3", "f1", "g1"}
	n1 := Series(machineType) == "n1" || Series(machineType) == "custom"
	return slices.Contains(without, Series(machineType)) || (n1 && !attached)
}
