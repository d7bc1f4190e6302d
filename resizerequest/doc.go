// Package resizerequest queues for VMs in a managed instance group (MIG), zonal
// or regional, through the resize requests of Compute Engine's v1 API.
//
// The group must exist, with repairs off and no autoscaler; a regional one needs
// the shape ANY_SINGLE_ZONE. A request waits in ACCEPTED, with no deadline, until
// all of its VMs can be made at once. It then stays SUCCEEDED whatever becomes
// of them, and deleting it does not delete them. Name the VMs in
// CreateArgs.Instances, or capq cannot find or destroy them.
//
// Package capq has the guide, and the meaning of each error.
package resizerequest
