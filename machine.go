package capq

import "time"

// Machine is a VM, or one worker of a TPU slice.
type Machine struct {
	// Name is that of the VM, or of the TPU node, which its workers share.
	Name string
	Zone string
	// Slice counts the TPU nodes of a request from 0. It is 0 for VMs.
	Slice int
	// Worker counts the workers of a slice, or the VMs of a request, from 0.
	Worker int
	// State is the service's own word, such as RUNNING or READY.
	State string
	// InternalIP and ExternalIP are empty where the machine has none.
	InternalIP, ExternalIP string
	// TerminationTime is when Google will take the machine back, or zero if it does not say.
	TerminationTime time.Time
}

// Candidate is a request that package acquire may queue. The Candidate function
// of each kind makes one, and no other implementation is accepted.
type Candidate interface {
	// String describes the candidate by its kind, place and name.
	String() string
}
