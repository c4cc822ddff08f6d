// Package cause says who is responsible for a deletion or an outage. Nothing else in the program decides that.
//
// A link ties a deletion to an earlier request that led to it, and names its kind of evidence. The
// kinds stand in one table, each with a rank (evidence.go). For one deletion, the resolver (resolver.go):
//
//  1. asks the finder for the deletion's caller to offer links;
//  2. keeps those of the highest rank;
//  3. resolves the request at the other end of each in the same way;
//  4. takes the latest if they all lead to one principal, and names nobody if they do not.
//
// For example, a CSI driver deletes a volume:
//
//	request                                evidence for the link to the line below     finder
//	alice deletes an Application           the StatefulSet's annotation names it       programs.go
//	Argo CD deletes a StatefulSet          the claim's owner reference has its UID     owners.go
//	the garbage collector deletes a claim  the volume's claim reference has its UID    claims.go
//	the CSI driver deletes the volume
//
// Nothing is offered for alice's request, so she is the party. The weakest link is a reference and not
// a proof, so she is named as likely. view.go gives the chain as rules and people see it.
//
// An outage is explained in the same way, by the finders in outages.go.
//
// To add a kind of evidence:
//
//  1. Give it a row in evidence.go, and offer it from the finder for the caller whose deletions it explains.
//  2. If it needs something new from a body, read that in match/deletion.go, and keep it in record.Extras.
//  3. If it needs a request that is not kept yet, keep that in Remember and announce its topic there, so
//     that deletions which arrived before it are resolved again. A new table is stored through save.go.
//  4. Test it in testdata/scenarios/causes_test.yaml, and its false links in rules/responsibility_test.go.
//  5. Describe it in docs/incidents.md.
//
// These always hold:
//
//   - An answer depends on what has been remembered, and not on the order in which it came.
//   - Nearness in time names someone only if nothing else fits, and the caller started promptly and was idle before.
//   - Every table has a limit, and what it pushes out is counted. Weak evidence is not trusted while
//     better evidence may have been pushed out, so a limit may cost a name but does not give it to someone else.
package cause
