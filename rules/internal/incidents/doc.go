// Package incidents gathers alerts and deletions into incidents, and writes their revisions.
//
// Every deleted object becomes a loss (loss.go), whether or not a rule has fired. A loss that belongs
// to no incident yet is loose, and waits under its responsible party. When an alert fires, it opens
// an incident or joins one, and the incident takes in the party's losses around it (place.go).
//
// Four words say where things go:
//
//   - A share is one party's part in an alert. If alice and bob each delete ten pods with the same
//     kubectl, one alert fires, and it has two shares.
//   - A member is an alert as a part of one incident. There is one for each share, so that alert is a
//     member of alice's incident and of bob's.
//   - An owner is what an incident gathers alerts for: a party, a party's routine or harmless work, the findings
//     about a party, a blocker, or one alert that stands alone. It has nothing to do with Kubernetes' owner references.
//   - A home is the incident in which a member or a loss belongs. An owner may have several incidents,
//     and the time decides between them.
//
// For example, alice deletes an Application, and Argo CD removes what it held:
//
//  1. The Application is a loose loss of alice's. Argo CD's deletions are loose losses of its own.
//  2. bulk-delete fires for Argo CD. That opens an incident, which takes in Argo CD's losses.
//  3. Argo CD removes the Application's finalizer, which shows that it acted for alice. Revise moves
//     those losses to alice, and the alert comes back as hers. It opens an incident for her.
//  4. The first incident is left with no alert. The second has not been published, so it takes over
//     the first one's ID, and people see one incident that now names alice. Had both been published,
//     the first would end with mergedInto (merge.go).
//
// Flush turns each incident that has changed into its next revision (render.go, fate.go, state.go, title.go).
//
// These always hold:
//
//   - There is no clock, I/O or goroutine here, and nothing depends on the order of a Go map.
//   - An incident has at least one alert, and a loss is in at most one incident.
//   - Where an alert or a loss belongs follows from event times and parties, and is worked out again
//     when those change. So the order of arrival decides only which incidents were merged on the way.
//   - Every table has a limit, and what a limit pushes out is reported through Outputs.Evict.
package incidents
