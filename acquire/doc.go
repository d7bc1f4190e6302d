// Package acquire gets machines from whichever of several zones, kinds or tiers
// grants them first, for as long as one call or its lease lasts.
//
// Use it in a program that owns its machines from start to end, such as a script
// or a batch job: when its context ends or its client closes, the requests leave
// the queue. A service that is redeployed, or that runs as several replicas, wants
// [github.com/capq-go/capq/claim], which keeps its capacity until it is released.
//
// [First] queues the candidates and returns a [Lease] on the winner. [Keep] does
// so again each time the machines are lost.
//
// # Cleanup
//
// Losers are withdrawn, and one that is granted at the last moment has its
// machines destroyed. Cleanup that takes longer than 5 seconds goes on in the
// background: [Lease.Outcomes] reports on it, and [Lease.Release] and the
// client's Close wait for it. Whatever still bills after that is in their error.
// A request whose spec is not the candidate's is never touched, nor is a VM that
// the request did not make.
//
// Close withdraws a race that is under way, and releases the lease of a Keep. It
// leaves the machines of a lease from First running.
//
// # Restarts
//
// A call first looks for the requests of its named candidates, attaches to those
// that are live, and queues nothing twice. Machines that were running when it
// attached may hold a job. They may win, but otherwise they are [Spared], never
// destroyed.
//
// If it finds something there that it cannot use, it queues nothing and returns an
// error that names it: a live request with other arguments, or VMs whose request
// has gone. First does the same for a request that has lost some of its machines,
// whereas Keep replaces it.
//
// Run one call at a time for a set of names. Two calls know nothing of each
// other, so one that gives up or releases destroys what the other holds.
package acquire
