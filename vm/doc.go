// Package vm queues for one VM, with GPUs or a single host of TPUs, through
// Compute Engine's v1 API. The project needs nothing but a network.
//
// The VM is its own request. With flex-start, the default, it waits in PENDING
// for two hours at most, and is then RUNNING until its run ends. Google deletes
// it, with its disks, when the wait or the run is over; [Wait] still says why.
// Spot and on-demand VMs do not queue: they start at once, or fail.
//
// Package capq has the guide, and the meaning of each error.
package vm
