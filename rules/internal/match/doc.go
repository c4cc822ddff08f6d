// Package match cuts audit events down to the records that the journal keeps. It is the only step
// that sees bodies, and it runs before the sender gets its answer.
//
// An event is kept for either of two reasons, or both:
//
//   - A reader finds something in it that package facts needs whatever the rules are: a deletion, a
//     possible cause of one, a step in a namespace's deletion, or a probe that timed out.
//     readers.go says which reader takes which event.
//     A sign of whether something works is kept too; see signs.go.
//   - A rule on requests matches it. The record then names the rule by its hash, and holds the
//     fields that the rule asked for. See rules.go.
//
// Labels are kept too: those of namespaces, and those of objects if a rule reads them. See labels.go.
//
// These things always hold:
//
//   - What a reader keeps does not depend on the rules. A rule that fails, or that uses up its
//     [Budget], loses its own match and nothing else.
//   - A record holds no body, shares no memory with its event, and has a limit on every string.
//   - A dry run gives no record.
//
// To keep something new, add a field to record.Record, fill it in a reader, return that reader from
// readerFor, and say in rules/needs.go what the audit policy must log for it.
package match
