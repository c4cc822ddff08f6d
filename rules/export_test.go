package rules

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Heartbeat is the journal message for a cluster that sends only dull events.
func Heartbeat(now time.Time) []byte {
	return record.Entry{Arrived: record.At(now), Heard: true}.Encode()
}

// Tick is the journal message that moves time on. Every event before settled should have arrived.
func Tick(now, settled time.Time) []byte {
	return record.Entry{Arrived: record.At(now), Settled: record.At(settled)}.Encode()
}

// NoRules is an empty set, for an engine that is only to give the history of deletions.
func NoRules() *Set {
	s, _ := newSet(nil, Config{Grace: DefaultConfig().Grace}) // Only rules can make this fail.
	return s
}

// Entries gives the journal messages for what was added: none, one, or as many as maxBytes requires.
// It leaves the matcher empty.
func (m *Matcher) Entries(arrived time.Time, maxBytes int) ([][]byte, error) {
	return m.entries(record.Entry{Arrived: record.At(arrived), Heard: true}, maxBytes)
}

// NeedsTick reports whether a Tick with these times would do anything.
func (e *Engine) NeedsTick(now, settled time.Time) bool {
	return e.needs(&record.Entry{Arrived: record.At(now), Settled: record.At(settled)})
}
