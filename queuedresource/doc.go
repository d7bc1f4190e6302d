// Package queuedresource queues for a batch of Compute Engine VMs in one zone,
// with no instance group. The API is alpha only, so the project must have been
// given access to it.
//
// A request waits in ACCEPTED until its deadline, is PROVISIONING while the VMs
// are made, and then stays SUCCEEDED whatever becomes of them. Google does not
// say what deleting it does to them, so capq deletes them by name when asked.
//
// Package capq has the guide, and the meaning of each error.
package queuedresource
