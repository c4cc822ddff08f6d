package match

import (
	"cmp"
	"errors"
	"sync"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// longRequest is how long a request must have run for its end to be passed over. An exec or a
	// watch is logged when it begins and again when it ends, and the rules saw it the first time.
	longRequest = 5 * record.Minute

	// maxFieldBytes bounds the fields of all the rules that match one event. Without it, enough rules
	// could make a record too large for the journal, and the whole batch would be refused.
	maxFieldBytes = 256 << 10
	// fieldOverhead is the most that a field takes in the journal beside its name and text.
	fieldOverhead = 16
)

var errTooManyFields = errors.New("the rules that match this event keep more than 256 KiB of fields between them")

// largeBodies lets one event with large bodies be matched at a time. Decoded for a rule, a body can
// take thirty times its size.
var largeBodies sync.Mutex

// matchRules runs the rules on requests that select an event, and gives their matches. If the
// event creates an object under a generated name, a match puts that name into the request.
func (m *Matcher) matchRules(e *audit.Event, request *record.Request) []record.Match {
	rules := m.Index.rulesFor(&e.Head)
	if len(rules) == 0 || request.Time-request.Start > longRequest {
		return nil
	}
	observation := &facts.Observation{Request: request, Object: record.NoObject, Time: request.Time, Details: facts.NoDetails, Harm: record.NotJudged}
	bodies := &lang.Bodies{Event: e}
	var matches []record.Match
	fieldBytes := 0
	if bodies.AreLarge() {
		largeBodies.Lock()
		defer largeBodies.Unlock()
	}
	for _, rule := range rules {
		if e.Part > 0 && !rule.ReadsRequest && !rule.ReadsResponse {
			continue
		}
		scope := rule.Scope(observation)
		scope.Bodies = bodies
		match, matched := m.matchRule(rule, &scope)
		if !matched {
			continue
		}
		size := sizeOf(match.Fields)
		if fieldBytes+size > maxFieldBytes {
			m.Fail(rule.Name, errTooManyFields)
			continue
		}
		fieldBytes += size
		matches = append(matches, match)
	}
	if len(matches) > 0 && e.Verb == "create" && request.Name == "" {
		request.Name = generatedName(e)
	}
	return matches
}

func (m *Matcher) matchRule(rule *lang.Rule, scope *lang.Scope) (record.Match, bool) {
	if lacksBody(rule, scope.Bodies) {
		m.Trace.Note(rule.Name, "lacked the body that it reads; see check --policy", "")
		return record.Match{}, false
	}
	if m.Budget != nil {
		if m.Budget.outOfTime() {
			m.Fail(rule.Name, errOutOfTime)
			return record.Match{}, false
		}
		scope.Allowance = m.Budget.start(rule)
		defer m.Budget.stop()
	}
	unmet, err := rule.Unmet(scope)
	if err != nil {
		m.Fail(rule.Name, err)
		return record.Match{}, false
	}
	if unmet != nil {
		m.Trace.Note(rule.Name, "did not meet: ", unmet.Source)
		return record.Match{}, false
	}
	fields, err := rule.Extract(scope)
	if err != nil {
		m.Fail(rule.Name, err)
	}
	return record.Match{Rule: rule.MatchHash, Fields: fields}, true
}

// lacksBody reports whether a rule reads bodies and the event has none of those that it reads.
func lacksBody(rule *lang.Rule, bodies *lang.Bodies) bool {
	hasRequest, hasResponse := bodies.Has()
	readsAny := rule.ReadsRequest || rule.ReadsResponse
	hasAny := rule.ReadsRequest && hasRequest || rule.ReadsResponse && hasResponse
	return readsAny && !hasAny
}

func sizeOf(fields map[string]record.Value) int {
	size := 0
	for name, value := range fields {
		size += len(name) + len(value.Text) + fieldOverhead
	}
	return size
}

// generatedName gives the name of an object that was created with generateName, which its audit
// event does not have. The response holds it. Without a response only its start is known, such as
// "debug-", and `kubectl describe` finds the object by that.
func generatedName(e *audit.Event) string {
	metadata := fullestBody(e).At("metadata")
	return cmp.Or(metadata.At("name").Text(), metadata.At("generateName").Text())
}
