package lang

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Rule is a compiled rule. It does not change, and goroutines may share it.
type Rule struct {
	Spec
	// MatchHash covers the parts of the rule that the match step runs. A record names the rules that
	// matched by it, so a match that was made under another version of a rule is not taken for this one's.
	MatchHash uint64
	// StateHash covers what the rule's keys mean. Its windows and deadlines outlive a reload that
	// leaves this the same.
	StateHash       uint64
	formerStateHash uint64 // what it was under the rule's formerKey

	// Targets are the rule's `match`.
	Targets []Target
	objects []objectPattern
	// These say which bodies the rule reads, from which its part of the audit policy follows. A rule
	// that reads `written` reads the request, and the response only after a JSON patch.
	ReadsRequest, ReadsResponse, ReadsWritten bool

	// Thresholds are the window's, shortest first. A rule that a single event fires has a threshold of one.
	Thresholds []Threshold
	// After is how long the rule's deadline runs, if it has one.
	After record.Time
	Lapse record.Time

	// Group is the rule's `incident`: firing alerts for which it gives the same text share an incident.
	Group       *Expr
	SummaryText Template
	DetailTexts map[string]Template
	Steps       []Step

	// The rule's `when` is split by where each condition runs. Those of a rule on requests run in the
	// match step, unless they read a namespace's labels. All others run in the engine.
	matchConditions, engineConditions []*Expr
	// used holds the variables that any of its expressions reads.
	used map[string]bool

	fields                   map[string]*Expr
	key, alsoUnder           []*Expr
	distinct, weight, atOnce *Expr // of a window
	open, close, since       *Expr // of a deadline
	// severity is nil if the rule's severity is a plain word, which is then in fixedSeverity.
	severity      *Expr
	fixedSeverity alert.Severity
}

// Step is a compiled next step.
type Step struct {
	When          *Expr
	Text, Command Template
	First         bool
}

// Continues reports whether the rule can go on with the windows and deadlines of a rule with that StateHash.
func (r *Rule) Continues(stateHash uint64) bool {
	return stateHash == r.StateHash || r.FormerKey != nil && stateHash == r.formerStateHash
}

// Scope starts the scope in which the rule sees an observation.
func (r *Rule) Scope(o *facts.Observation) Scope { return Scope{Observation: o, rule: r} }

// Reads reports whether any of the rule's expressions reads a variable.
func (r *Rule) Reads(variable string) bool { return r.used[variable] }

// Unmet runs the conditions that belong to the match step. It gives the first that does not hold or
// that fails, or nil if they all hold.
func (r *Rule) Unmet(s *Scope) (*Expr, error) { return firstUnmet(r.matchConditions, s) }

func firstUnmet(conditions []*Expr, s *Scope) (*Expr, error) {
	for _, condition := range conditions {
		if holds, err := condition.Bool(s); err != nil || !holds {
			return condition, err
		}
	}
	return nil, nil
}

// RulesOut reports whether the rule's conditions cannot hold when some variables have the assumed
// values, whatever the others are. The audit policy leaves out requests that every rule rules out.
//
// It evaluates each condition's syntax tree with the other variables missing. Reading a missing
// variable is an error, and CEL's && and || let a side that decides the result win over an error,
// on whichever side it stands. So with event.controller assumed to be "job-controller",
//
//	event.controller == "" && request.x > 1     is false: the rule is ruled out
//	request.x > 1 && !(event.controller != "")  is false as well
//	event.controller == "" || request.x > 1     is an error: the rule may hold
//
// The answer therefore depends on what a condition means, not on how it is spelt.
func (r *Rule) RulesOut(assumed map[string]string) bool {
	scope := Scope{assumed: assumed}
	return slices.ContainsFunc(slices.Concat(r.matchConditions, r.engineConditions), func(condition *Expr) bool {
		holds, err := condition.Bool(&scope)
		return err == nil && !holds
	})
}

// Extract gives the values of the rule's fields. A field that fails is kept as empty text, since
// the match is worth more than the field. The error is that of the first such field by name.
func (r *Rule) Extract(s *Scope) (map[string]record.Value, error) {
	if len(r.fields) == 0 {
		return nil, nil
	}
	var firstFailure error
	values := make(map[string]record.Value, len(r.fields))
	for _, name := range slices.Sorted(maps.Keys(r.fields)) {
		value, err := r.fields[name].eval(s)
		if err != nil {
			values[name] = record.Value{}
			firstFailure = cmp.Or(firstFailure, err)
			continue
		}
		values[name] = toStored(value)
	}
	return values, firstFailure
}

// SeverityOf gives an alert's severity. If the rule's expression fails, that is warning.
func (r *Rule) SeverityOf(s *Scope) (alert.Severity, error) {
	if r.severity == nil {
		return r.fixedSeverity, nil
	}
	name, err := r.severity.Text(s)
	if err != nil {
		return alert.Warning, err
	}
	severity := alert.Severity(name)
	if severity.Rank() == 0 {
		return alert.Warning, errors.New("severity gave neither info, warning nor critical")
	}
	return severity, nil
}
