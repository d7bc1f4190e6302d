// Package tpu queues for Cloud TPU slices through the queued resources of the
// TPU API's v2alpha1, the only version that has flex-start and best effort.
//
// A request waits in WAITING_FOR_RESOURCES, is PROVISIONING for minutes or
// hours, and is then ACTIVE for as long as its nodes run. Preemption or the end
// of the run leaves it SUSPENDED for good. It holds its name and its quota in
// every state, until it is deleted: see [Sweep].
//
// Package capq has the guide, and the meaning of each error.
package tpu
