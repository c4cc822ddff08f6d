// Package lang is the rule language. It checks a rule as it is written (a [Spec]), compiles its
// CEL expressions, and gives a [Rule] that the other packages run.
//
// A rule's expressions run at three moments, and each moment has its own variables:
//
//  1. While a batch is matched, package match runs the `when` and `fields` of rules on requests
//     ([Rule.Unmet], [Rule.Extract]). This is the only moment at which bodies can be read.
//  2. For each observation, package correlate asks a [Judge] for the rule's [Verdict]: whether its
//     conditions hold, under which key it counts, and whether it opens or closes a deadline.
//  3. When an alert is written, correlate asks for its severity and fills in its [Template]s.
//
// Three things always hold:
//
//   - A compiled rule never changes, so goroutines may share it.
//   - The same input gives the same result. No expression can read a clock, and a loop visits a
//     map's keys in sorted order.
//   - An expression stops after a fixed number of steps, whatever its input. See cost.go.
//
// To add a variable, add a line to the table in variables.go and describe it in docs/rule-language.md.
package lang
