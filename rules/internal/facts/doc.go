// Package facts joins the journal's records into observations. It says what happened, and leaves it
// to the rules to say whether that matters.
//
// It makes these joins:
//
//   - A deletion is joined to its responsible party, which package cause finds, and to its harm (deletion.go).
//   - An outage that package outage has followed is joined to the same (outages.go).
//   - An object that finalizers hold is joined to the writes that remove them (held.go).
//   - The requests on a namespace become the steps of its deletion, with what blocks it
//     (namespaces.go, namespace_history.go, sweeps.go, blocker.go).
//   - A deletecollection that lists nothing is joined to the pods that then stop (unlisted.go).
//   - A patch to an Event is joined to the pod that the Event is about (probes.go).
//   - A deletion is compared with the same user's earlier days (routine.go).
//
// Batches arrive in any order, so a record may come before the one that explains it. There are two
// answers to that:
//
//   - A cascade by one of Kubernetes' controllers, such as the garbage collector, waits until its
//     cause comes or the grace is over (waiting.go).
//   - A program's deletion does not wait. It is handed on at once with the party that is known, and
//     is revised through Outputs.Revise if later evidence names another (correct.go). So is a rollout's.
//
// These always hold:
//
//   - There is no clock, I/O or goroutine here, and nothing depends on the order of a Go map.
//   - Joins use the time at which an event happened. State expires by the time at which it arrived,
//     so a late forwarder loses nothing.
//   - A record that arrives twice is dropped first of all, so no join sees it twice (repeats.go).
//   - Every table has a limit, and what a limit pushes out is reported through Outputs.Evict.
package facts
