// Package correlate applies rules to observations and writes the alerts.
//
// An observation goes this way:
//
//  1. Observe finds the rules that may want it (correlate.go). Each rule's expressions say whether
//     it counts, and under which key (keys.go).
//  2. A window rule adds it to the key as an item, and starts an episode when a threshold is reached
//     (window.go). A deadline rule opens or closes the key, and starts an episode when the key stays
//     open for too long (deadline.go).
//  3. An episode is the state of one alert (episode.go). It keeps totals of its items, and not the
//     items themselves (tally.go, distinct.go, routine.go).
//  4. Flush renders each episode that has changed (render.go), asks in which incident it belongs
//     (incident.go), and emits it as a new revision.
//  5. If a deletion turns out to be another party's, Revise counts it again (revise.go).
//
// There are three kinds of time. An item's time is when its event happened, and windows and
// deadlines use that. The correlator's now is when the current journal entry arrived. State expires
// by that, so a late forwarder loses nothing. The settled time is the time before which no more
// events are expected. Only that can end an episode or make a deadline pass. Package clock
// works it out.
//
// These always hold:
//
//   - There is no clock, I/O or goroutine here, and nothing depends on the order of a Go map. The
//     same input gives the same alerts, revision for revision, even across Save and Restore.
//   - Within the grace, the order in which observations arrive does not change the final alerts.
//   - Every key is in exactly one timer heap. A key that holds nothing is dropped.
//   - Every table has a limit, and what a limit pushes out is reported through Outputs.Evict.
package correlate
