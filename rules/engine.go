package rules

import (
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/correlate"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

type (
	// Deletion is one request that deleted something, with its cause: a line of history.
	Deletion = facts.Deletion
	// Deleted is one object of a Deletion.
	Deleted = facts.Deleted
	// Terminating is a namespace whose deletion has begun and not ended.
	Terminating = facts.Terminating
)

// Engine turns one cluster's journal into alerts and history. The same entries give the same
// output, from the start or from a snapshot. It is for one goroutine.
type Engine struct {
	state    state
	out      Output
	expected int // deletions in the entry at hand
	lastSize int // of a snapshot
}

// state is a stored format.
type state struct {
	Rules      []byte
	Facts      facts.Facts
	Correlator correlate.Correlator
}

// Output is what one entry gave.
type Output struct {
	Alerts    []alert.Alert
	Deletions []Deletion
	// Incidents are new revisions. Objects tell which objects have joined them, changed or left.
	Incidents []incident.Incident
	Objects   []incident.Update
	// Writes are what people and programs did, deletions included.
	Writes []Write
	// Failures counts the rules that failed, by name; Evictions, what a limit pushed out, by rule or table.
	Failures, Evictions map[string]int
}

// NewEngine starts with no rules: the journal brings them.
func NewEngine(cluster string) *Engine {
	e := &Engine{}
	f, c := &e.state.Facts, &e.state.Correlator
	c.Cluster = cluster
	c.Emit = func(a alert.Alert) { e.out.Alerts = append(e.out.Alerts, a) }
	c.Fail = func(rule string, _ error) { count(&e.out.Failures, rule, 1) }
	c.Evict = func(table string, n int) { count(&e.out.Evictions, table, n) }
	f.Observe, f.Evict = c.Observe, c.Evict
	f.Record = func(d Deletion) {
		if e.out.Deletions == nil {
			e.out.Deletions = make([]Deletion, 0, e.expected)
		}
		e.out.Deletions = append(e.out.Deletions, d)
	}
	return e
}

// RestoreEngine carries on from a snapshot.
func RestoreEngine(snapshot []byte) (e *Engine, err error) {
	defer damaged(&err)
	e = NewEngine("")
	if err := record.Unmarshal(snapshot, &e.state); err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	if e.state.Rules != nil {
		err = e.setRules(e.state.Rules)
	}
	return e, err
}

// damaged turns the panic of data that decodes but makes no sense into an error, so that one
// cluster's damage stops no other.
func damaged(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("damaged engine state: %v", p)
	}
}

// Snapshot gives the whole state.
func (e *Engine) Snapshot() ([]byte, error) {
	data, err := record.Marshal(&e.state, e.lastSize*9/8)
	e.lastSize = len(data)
	return data, err
}

// Apply takes in the journal's next entry.
func (e *Engine) Apply(data []byte) (out Output, err error) {
	defer damaged(&err)
	entry, err := record.Decode(data, spareRecords.take())
	if err != nil {
		return Output{}, err
	}
	defer spareRecords.give(entry.Records) // facts copies those that it keeps
	return e.apply(entry)
}

func (e *Engine) apply(entry *record.Entry) (Output, error) {
	f, c := &e.state.Facts, &e.state.Correlator
	e.out, e.expected = Output{}, 0
	for i := range entry.Records {
		if entry.Records[i].Kind == record.Deletion {
			e.expected++
		}
	}
	c.Now = max(c.Now, entry.Arrived)
	if entry.Rules != nil {
		if err := e.setRules(entry.Rules); err != nil {
			return Output{}, err
		}
	}
	f.Apply(entry)
	if entry.Settled != 0 {
		f.Settle(entry.Settled)
		c.Settle(entry.Settled)
	}
	c.Flush()
	return e.out, nil
}

func (e *Engine) setRules(source []byte) error {
	set, err := setFrom(source)
	if err != nil {
		return err
	}
	e.state.Rules, e.state.Facts.Learn = set.source, set.program.Routine
	return e.state.Correlator.SetRules(set.rules, record.Span(set.program.Grace))
}

// NeedsTick reports whether a Tick with these times would do anything.
func (e *Engine) NeedsTick(now, settled time.Time) bool {
	return e.state.Facts.Due(record.At(settled)) || e.state.Correlator.Due(record.At(now), record.At(settled))
}

// Terminating lists the namespaces whose deletion has begun and not ended.
func (e *Engine) Terminating() []Terminating { return e.state.Facts.Terminating() }

// Firing lists the firing alerts at their latest revisions.
func (e *Engine) Firing() []alert.Alert { return e.state.Correlator.Firing() }

func count(counts *map[string]int, name string, n int) {
	if n == 0 {
		return
	}
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[name] += n
}
