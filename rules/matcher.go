package rules

import (
	"fmt"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/internal/match"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Matcher turns the events of one request into journal entries. It is for one goroutine.
type Matcher struct {
	matcher  match.Matcher
	records  []record.Record
	failures map[string]int
	expected *expectation
	levels   levelCheck
}

// NewMatcher starts on a request. The rules have a limited time in each Matcher, after which they
// count as failing. Deletions are kept all the same.
func (s *Set) NewMatcher() *Matcher {
	m := &Matcher{records: spareRecords.take(), expected: s.expectation()}
	m.matcher = match.Matcher{Index: s.index, Budget: &match.Budget{}, Fail: func(rule string, _ error) { count(&m.failures, rule, 1) }}
	return m
}

// Add keeps what the rules need of an event, which is never its bodies.
func (m *Matcher) Add(e *audit.Event) {
	m.records = m.matcher.Append(m.records, e)
	m.levels.add(m.expected, e)
}

// Failures counts, by rule, the events on which a rule failed.
func (m *Matcher) Failures() map[string]int { return m.failures }

// entries gives copies of an entry, each with some of the records.
func (m *Matcher) entries(entry record.Entry, maxBytes int) ([][]byte, error) {
	const usualRecord = 200 // bytes
	var entries [][]byte
	defer func() {
		spareRecords.give(m.records)
		m.records = nil
	}()
	for rest, n := m.records, maxBytes/usualRecord; len(rest) > 0; {
		n = max(min(n, len(rest)), 1)
		entry.Records = rest[:n]
		data := entry.Encode()
		switch {
		case len(data) <= maxBytes:
			entries, rest = append(entries, data), rest[n:]
			if len(data) < maxBytes/2 {
				n *= 2
			}
		case n == 1 && dropDetail(&rest[0]):
		case n == 1:
			return nil, fmt.Errorf("one event's record takes %d bytes, and a journal message holds %d", len(data), maxBytes)
		default:
			n = min(n*maxBytes/len(data), n*9/10)
		}
	}
	return entries, nil
}

// dropDetail makes a record smaller by leaving out what only explains its deletions, and reports
// whether there was any. What remains of any record fits in a journal message, so that one event,
// such as a sweep of 200 Applications with long inventories, cannot cost its batch.
func dropDetail(r *record.Record) (dropped bool) {
	for i := range r.Objects {
		extra := r.Objects[i].Extra()
		dropped = dropped || len(extra.Holds)+len(extra.Marks)+len(extra.Labels) > 0 || len(extra.Finalizers) > 1
		// One finalizer stays, to show that the object is held.
		r.Objects[i].SetExtra(record.Extras{Finalizers: extra.Finalizers[:min(len(extra.Finalizers), 1)], ServiceType: extra.ServiceType})
	}
	return dropped
}
