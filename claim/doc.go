// Package claim holds capacity that outlives the process that asked for it.
//
// A claim is a name in a [Store]. It keeps its place in the queues, and then its
// machines, until it is released. Ending a context, closing the client or killing
// the process changes nothing, so the machines also bill until then. Any number of
// processes may drive one claim at once.
//
// Use it in a service, a controller or a workflow. A script that owns its machines
// from start to end is simpler with [github.com/capq-go/capq/acquire].
//
//	cl, err := claim.Ensure(ctx, c, claim.Args{Store: claim.Dir("claims"), Name: "train", Candidates: candidates})
//	...
//	state, err := cl.Wait(ctx)
//	...
//	err = cl.Release(ctx)
//
// # Who does the work
//
// Nothing happens between calls. [Claim.Step] makes one pass and says when the next
// is due, which suits a controller. [Claim.Wait], [Claim.Watch] and [Claim.Release]
// make passes until they are done, and [Claim.Submit] until everything is queued, for a
// process that then exits. While no process makes any, requests stay queued
// and may be granted, in more places than were wanted; the next pass gives back the surplus.
//
// # What is queued
//
// A claim asks its first candidate for all that it lacks. For whatever is not granted
// promptly, it asks the next candidate too, and so on. It keeps the first grants whose
// machines are all up, and withdraws the rest. A candidate that fails is asked again
// after 15 seconds, growing to 10 minutes, unless that cannot help.
//
// A request counts as not granted promptly once Google says why it waits, or after 30
// seconds with no sign of its machines. A resize request or a VM group gets 2 minutes.
//
// The claim makes up the names of its requests and machines, and never uses one
// twice. Names and request IDs in the candidates are ignored.
//
// # Changing a claim
//
// Call [Ensure] again. New candidates never touch a grant. Those that are unchanged
// keep their place in the queue, and those that are gone are withdrawn, unless their
// machines are up already.
//
// The record has fingerprints of the candidates and never their arguments, so no
// script or key is stored. Only a Claim that was given the record's present
// candidates can queue. Any other, such as one from [Open], does everything else.
//
// # What is promised
//
// Every decision is stored before it is acted on. So a grant that any caller has
// seen is destroyed only by [Claim.Release], [Claim.Drop], a lower Count, or Renew
// after it has lost a machine. While the store is down, nothing is queued or destroyed.
// A record that is damaged, or from a newer release, is an error and is left as it is.
package claim
