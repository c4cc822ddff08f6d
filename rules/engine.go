package rules

import (
	"fmt"
	"io"

	"github.com/kubewitness/kubewitness/internal/panics"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/clock"
	"github.com/kubewitness/kubewitness/rules/internal/correlate"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/incidents"
	"github.com/kubewitness/kubewitness/rules/internal/labels"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/wording"
)

type (
	// Deletion is one request that deleted something, with its cause: a line of history.
	Deletion = facts.Deletion
	// Deleted is one object of a Deletion.
	Deleted = facts.Deleted
	// Terminating is a namespace whose deletion has begun and not ended.
	Terminating = facts.Terminating
)

// Engine turns one cluster's journal into alerts, incidents and history. It has no clock, I/O or
// goroutine, so the same entries give the same output, from the start or from a snapshot. It is for
// one goroutine.
//
// The clock works out the time from the entries, facts joins their records into observations, and the
// correlator applies the rules to those. The keeper gathers alerts and deletions into incidents.
type Engine struct {
	clock      clock.Clock
	facts      *facts.Facts
	correlator *correlate.Correlator
	incidents  *incidents.Keeper
	labels     *labels.Store
	rules      []byte // those in force, as the journal brought them
	shrinkTo   int    // See ShrinkTo.

	out Output // of the current entry
}

// replayOptions are the ways in which a replay differs from the daemon. All may be left out.
type replayOptions struct {
	trace *lang.Trace
	fail  func(rule string, err error)
	// lastOnly is set if only the last revision of each alert and incident is wanted.
	lastOnly bool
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

// Release lets a later entry use the memory of the output's deletions and writes. It need not be called.
func (o *Output) Release() {
	spareDeletions.give(o.Deletions)
	spareWrites.give(o.Writes)
	o.Deletions, o.Writes = nil, nil
}

// NewEngine starts with no rules: the journal brings them.
func NewEngine(cluster string) *Engine { return newEngine(cluster, replayOptions{}) }

func newEngine(cluster string, d replayOptions) *Engine {
	e := &Engine{}
	e.labels = labels.Restore(snapshot.Labels{}, e.addEvictions)
	e.facts = facts.Restore(snapshot.Facts{}, snapshot.Inventory{}, facts.NewRestorer(&snapshot.Shared{}), e.factsOutputs())
	e.incidents = incidents.New(cluster, e.facts.Inventory(), e.incidentsOutputs(d))
	e.correlator = correlate.New(cluster, e.correlatorOutputs(d))
	return e
}

// ReadEngine carries on from a snapshot that this release or an earlier one wrote.
func ReadEngine(in io.Reader) (_ *Engine, err error) {
	defer panics.Recover(&err)
	saved, err := snapshot.Read(in)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	set := &Set{}
	if saved.Rules != nil {
		set, err = setFrom(saved.Rules)
		if err != nil {
			return nil, err
		}
	}
	e := &Engine{rules: set.source, clock: clock.Restore(saved)}
	e.clock.SetSilentAfter(set.silentAfter())
	e.labels = labels.Restore(saved.Labels, e.addEvictions)
	shared := facts.NewRestorer(&saved.Shared)
	e.facts = facts.Restore(saved.Facts, saved.Inventory, shared, e.factsOutputs())
	e.incidents = incidents.Restore(saved.Correlator.Cluster, saved.Incidents, shared, e.facts.Inventory(), e.incidentsOutputs(replayOptions{}))
	e.correlator, err = correlate.Restore(saved.Correlator, shared, set.rules, record.Span(set.program.Grace), e.correlatorOutputs(replayOptions{}))
	if err != nil {
		return nil, err
	}
	e.facts.Configure(set.program.Routine, set.program.Records)
	e.useContexts(set.program.KubectlContexts)
	e.incidents.EndOldDeeds()
	if saved.Incidents.Now == 0 && saved.Facts.Now != 0 {
		// The release that wrote this knew neither incidents nor parties.
		e.correlator.Reintroduce()
		e.facts.NoteUpgrade()
	}
	return e, nil
}

// WriteSnapshot writes the whole state, for ReadEngine.
func (e *Engine) WriteSnapshot(out io.Writer) error {
	shared := &facts.Saver{}
	saved := snapshot.Engine{
		Rules: e.rules, Clock: e.clock.Save(), Labels: e.labels.Save(), Inventory: e.facts.Inventory().Inventory,
		Facts: e.facts.Save(shared), Correlator: e.correlator.Save(shared), Incidents: e.incidents.Save(shared),
	}
	saved.Shared = shared.Shared()
	return saved.Write(out)
}

func (e *Engine) factsOutputs() facts.Outputs {
	return facts.Outputs{
		Observe: e.observe, ObserveOld: e.observeOld, Revise: e.revise,
		History: e.addDeletion, Wrote: e.addWrite, Created: func(r *record.Record) { e.incidents.Created(r) }, Evict: e.addEvictions,
		Labels: func(namespace string) map[string]string { return e.labels.OfNamespace(namespace).Labels },
	}
}

func (e *Engine) incidentsOutputs(d replayOptions) incidents.Outputs {
	return incidents.Outputs{
		Emit: e.addIncident, Update: e.addObject, Evict: e.addEvictions, NamespaceMetadata: e.labels.OfNamespaces, LastOnly: d.lastOnly,
		EndAlerts: func(ids []string, party string, t record.Time) { e.correlator.EndAt(ids, party, t) },
	}
}

func (e *Engine) correlatorOutputs(d replayOptions) correlate.Outputs {
	if d.fail == nil {
		d.fail = e.addFailure
	}
	return correlate.Outputs{
		Place: e.incidents.Place, Emit: e.addAlert, Fail: d.fail, Evict: e.addEvictions,
		Trace: d.trace, NamespaceMetadata: e.labels.OfNamespaces, LastOnly: d.lastOnly,
	}
}

func (e *Engine) observeOld(o *facts.Observation) {
	e.labels.Describe(o)
	e.correlator.ObserveOld(o)
}

func (e *Engine) observe(o *facts.Observation) {
	e.labels.Describe(o)
	o.Excepted = e.correlator.IsExcepted(o)
	e.incidents.Observe(o)
	e.correlator.Observe(o)
}

func (e *Engine) revise(before, after []*facts.Observation) {
	for _, o := range after {
		o.Excepted = e.correlator.IsExcepted(o)
	}
	e.incidents.Revise(after)
	e.correlator.Revise(before, after)
}

func (e *Engine) addAlert(a alert.Alert) {
	e.incidents.Retell(&a)
	e.out.Alerts = append(e.out.Alerts, a)
}

func (e *Engine) addIncident(i incident.Incident) { e.out.Incidents = append(e.out.Incidents, i) }

func (e *Engine) addObject(u incident.Update) { e.out.Objects = append(e.out.Objects, u) }

func (e *Engine) addWrite(w Write) {
	if e.out.Writes == nil {
		e.out.Writes = spareWrites.take()
	}
	e.out.Writes = append(e.out.Writes, w)
}

func (e *Engine) addDeletion(d Deletion) {
	if e.out.Deletions == nil {
		e.out.Deletions = spareDeletions.take()
	}
	e.out.Deletions = append(e.out.Deletions, d)
}

func (e *Engine) addFailure(rule string, _ error) { count(&e.out.Failures, rule, 1) }

func (e *Engine) addEvictions(table string, n int) { count(&e.out.Evictions, table, n) }

// Apply takes in the journal's next entry. An entry that cannot be read gives an error and changes
// nothing. A bug that panics gives an error too, which starts with "panic:". The engine is then half
// changed, and must be replaced by one from a snapshot.
func (e *Engine) Apply(data []byte) (out Output, err error) {
	defer panics.Recover(&err)
	defer func() { e.out = Output{} }() // A quiet cluster would otherwise keep its last batch in memory.
	entry, err := record.Decode(data, spareRecords.take())
	if err != nil {
		return Output{}, err
	}
	defer spareRecords.give(entry.Records) // Facts copies what it keeps of a record.
	return e.apply(entry)
}

func (e *Engine) apply(entry *record.Entry) (Output, error) {
	e.out = Output{}
	if rewound := e.clock.Advance(entry); rewound {
		e.rewind(e.clock.Now())
	}
	e.correlator.Advance(e.clock.Now())
	e.incidents.Advance(e.clock.Now())
	if entry.Rules != nil {
		if err := e.setRules(entry.Rules); err != nil {
			return Output{}, err
		}
	}
	e.labels.Apply(entry)
	newestUnseen := e.facts.Apply(entry)
	e.correlator.Finalize(e.facts.FinalBefore())
	for _, check := range entry.Checks {
		e.incidents.Checked(check)
	}
	if entry.Heard {
		e.clock.Hear(entry, newestUnseen)
	}
	if entry.Settled != 0 {
		settled := e.clock.Settled(entry)
		// Facts goes first, because what it stops waiting for may still join an episode.
		e.facts.Settle(settled.Arrival)
		e.correlator.Settle(settled)
		e.incidents.Settle(settled.Arrival)
	}
	e.shrink()
	e.correlator.Flush()
	e.incidents.Flush()
	if entry.Action != nil {
		if err := e.act(entry.Action); err != nil {
			return e.out, err
		}
	}
	return e.out, nil
}

// rewind moves every part back in time, after a clock that was ahead has been found out.
func (e *Engine) rewind(now record.Time) {
	e.facts.Rewind(now)
	e.correlator.Rewind(now)
	e.incidents.Rewind(now)
}

// finish gives the revisions that were still held back when the input ended.
func (e *Engine) finish() Output {
	e.out = Output{}
	e.facts.Finish()
	e.correlator.Finish()
	e.incidents.Finish()
	return e.out
}

func (e *Engine) setRules(source []byte) error {
	set, err := setFrom(source)
	if err != nil {
		return err
	}
	e.rules = set.source
	e.clock.SetSilentAfter(set.silentAfter())
	e.labels.KeepAnnotations(set.index.Labels.KeepsAnnotation)
	e.facts.Configure(set.program.Routine, set.program.Records)
	e.useContexts(set.program.KubectlContexts)
	e.correlator.SetRules(set.rules, record.Span(set.program.Grace))
	return nil
}

func (e *Engine) useContexts(contexts map[string]string) {
	context := wording.ContextOf(e.incidents.Cluster(), contexts)
	e.correlator.UseContext(context)
	e.incidents.UseContext(context)
}

func (e *Engine) needs(tick *record.Entry) bool {
	settled := e.clock.Settled(tick)
	return e.IsToShrink() || e.clock.IsAheadOf(tick.Arrived) || e.facts.Due(tick.Arrived, settled.Arrival) || e.correlator.Due(tick.Arrived, settled) ||
		e.incidents.Due(tick.Arrived, settled.Arrival)
}

// Terminating lists the namespaces whose deletion has begun and not ended.
func (e *Engine) Terminating() []Terminating { return e.facts.Terminating() }

// Firing lists the firing alerts at their latest revisions.
func (e *Engine) Firing() []alert.Alert { return e.correlator.Firing() }

func count(counts *map[string]int, name string, n int) {
	if n == 0 {
		return
	}
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[name] += n
}
