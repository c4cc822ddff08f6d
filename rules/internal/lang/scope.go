package lang

import (
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/interpreter"

	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// fieldPrefix comes before the name of one of the rule's own fields, as in `fields.images`.
const fieldPrefix = "fields."

// Scope is what an expression can see while it runs. Rule.Scope makes one. It is for one goroutine.
type Scope struct {
	*facts.Observation
	// Bodies is set only while a batch is matched.
	Bodies *Bodies
	// Alert is set only while an alert is written.
	Alert *Totals
	// Allowance, if it is set, is the number of steps that the expressions in this scope may still
	// take together. Each takes its own from it.
	Allowance *int

	rule  *Rule
	meter meter
	// assumed, if it is set, holds the only variables that have a value. See Rule.RulesOut.
	assumed map[string]string
	// read, if it is set, collects the variables that are read, each once.
	read *[]*variable
}

// Totals is what an alert has gathered so far. Its fields are the `alert.*` variables, which
// docs/rule-language.md describes.
type Totals struct {
	Count, Threshold, MostByOneUser, Evicted, PhaseUnknown int
	Counted, AtOnce, Resolved, Unexplained                 bool
	Wholesale, Objects                                     []string
	Outcome, Who, What, Where                              string
	Namespace, Name                                        string
	Resources                                              map[string]int
	Age                                                    time.Duration
	Because, Incident, Cluster                             string
	Start                                                  record.Time
	NamespaceLabels                                        []string
}

// ResolveName gives a variable's value. With Parent, it makes a Scope a CEL activation.
func (s *Scope) ResolveName(name string) (any, bool) {
	if name == meterVariable {
		return &s.meter, true
	}
	if s.assumed != nil {
		value, known := s.assumed[name]
		return types.String(value), known
	}
	if v := variables[name]; v != nil {
		if s.read != nil && !slices.Contains(*s.read, v) {
			*s.read = append(*s.read, v)
		}
		return v.get(s), true
	}
	if name, isField := strings.CutPrefix(name, fieldPrefix); isField {
		stored, known := s.Fields[name]
		return fromStored(stored), known
	}
	return nil, false
}

// Parent is part of a CEL activation. A Scope has none.
func (s *Scope) Parent() interpreter.Activation { return nil }
