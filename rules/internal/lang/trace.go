package lang

import "sync"

// Trace counts what became of events under each rule, to tell why it did or did not fire.
// A nil Trace counts nothing. Goroutines may share one.
type Trace struct {
	mu    sync.Mutex
	rules map[string]*RuleTrace
}

// RuleTrace is what became of events under one rule.
type RuleTrace struct {
	// Notes counts events by a phrase that says what was done with them.
	Notes map[string]int
	// Closest is the key that came nearest to firing. Progress says how near as a share of what would
	// fire, and Distance says the same in words.
	Closest, Distance string
	Progress          float64
}

// Of gives a rule's trace. The empty name holds what happened to events before any rule saw them.
// It takes no lock, so other packages may call it only when nothing is being traced any more.
func (t *Trace) Of(rule string) *RuleTrace {
	if t.rules[rule] == nil {
		if t.rules == nil {
			t.rules = map[string]*RuleTrace{}
		}
		t.rules[rule] = &RuleTrace{Notes: map[string]int{}}
	}
	return t.rules[rule]
}

// Note counts an event under the phrase what+detail. The two are apart so that, when nothing is
// traced, no string is built.
func (t *Trace) Note(rule, what, detail string) {
	const maxNotes = 64
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if notes := t.Of(rule).Notes; len(notes) < maxNotes || notes[what+detail] > 0 {
		notes[what+detail]++
	}
}

// Near notes how far a key has come, as a share of what would fire.
func (t *Trace) Near(rule, key string, progress float64, distance string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.Of(rule); progress > r.Progress {
		r.Closest, r.Progress, r.Distance = key, progress, distance
	}
}
