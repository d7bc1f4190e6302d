// Package acquire gets machines from whichever of several zones, kinds or tiers
// grants them first, and leaves nothing else billing.
//
// [First] queues the candidates and returns a [Lease] on the winner. [Keep] does
// so again each time the machines are lost.
//
// # Cleanup
//
// Losers are withdrawn, and one that is granted at the last moment has its
// machines destroyed. Cleanup that takes longer than 5 seconds goes on in the
// background: [Lease.Outcomes] reports on it, and [Lease.Release] and the
// client's Close wait for it, or name what is left. A request whose spec is not
// the candidate's is never touched, nor is a VM that the request did not make.
//
// # Restarts
//
// A call attaches to the live requests of its named candidates, and queues
// nothing twice. Machines that were running when it attached may hold a job.
// They may win, but otherwise they are reported as [Spared], never destroyed.
//
// # Replicas
//
// Calls of First that race the same named candidates end with the same winner, by this rule:
//
//   - Of the requests that are fulfilled, the oldest wins.
//   - A call that created all of its requests takes the winner at once. A call
//     that attached to any takes it only once it has stayed fulfilled, with all
//     its machines up, for 20 seconds. That is twice the time between polls, so
//     by then a call that chose otherwise has begun to destroy it.
//   - A call destroys the machines of a request that it attached to, or was
//     watching for those 20 seconds, only if that request lost to its winner.
//     If the call gave up, or the candidate timed out, they are [Spared].
//
// The services have no lock to build on, so the rule rests on time: it can fail
// if one replica is cut off from Google for those 20 seconds while two
// candidates are fulfilled. Replicas share the winner, so one's Release destroys
// it for all, and one that gives up withdraws the requests that still wait.
package acquire
