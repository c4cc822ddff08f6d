package rules

import (
	"cmp"
	"container/heap"
	"slices"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/match"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// maxReorder is how many objects a replay holds back to put them in order of time. Exports often
// come newest first, and within this size their order does not matter.
const maxReorder = 50_000

// ReplayOptions says how to replay.
type ReplayOptions struct {
	// Cluster names the cluster in alerts and history.
	Cluster string
	// Explain keeps what Replay.Explain needs.
	Explain bool
	// OnDeletion, if set, gets the history.
	OnDeletion func(Deletion)
	// SkipObjects leaves Result.Objects empty. Over months of logs, they take more memory than all else.
	SkipObjects bool
	// OnWrite, if set, gets the writes of people and programs.
	OnWrite func(Write)
}

// Replay runs a log through the same engine as the daemon's, on the log's own clock.
type Replay struct {
	options  ReplayOptions
	set      *Set
	engine   *Engine
	matchers sync.Pool
	trace    *lang.Trace
	// waiting puts the records in order of time. Its records and their objects number held.
	waiting byTime
	held    int
	added   int         // how many records there have been
	last    record.Time // of the latest record that had a time
	batch   record.Entry
	// alerts and incidents hold the latest revision of each, by ID.
	alerts    map[string]*alert.Alert
	incidents map[string]*incident.Incident
	objects   map[string][]incident.Object

	mu        sync.Mutex
	failures  map[string]Failure
	evictions map[string]int
}

// Failure is how often a rule failed, and why it did the first time.
type Failure struct {
	Count int
	First error
}

// Result is what a replay found.
type Result struct {
	// Alerts are each at their last revision, earliest first.
	Alerts    []alert.Alert
	Failures  map[string]Failure
	Evictions map[string]int
	// Incidents are each at their last revision, earliest first. Merged ones are left out.
	Incidents []incident.Incident
	// Objects holds all that each incident removed, by its ID, earliest first.
	Objects map[string][]incident.Object
}

// Matched is what Replay.Match keeps of an event.
type Matched struct{ records []record.Record }

// NewReplay starts a replay.
func (s *Set) NewReplay(o ReplayOptions) (*Replay, error) {
	r := &Replay{
		options: o, set: s, failures: map[string]Failure{},
		alerts: map[string]*alert.Alert{}, incidents: map[string]*incident.Incident{}, objects: map[string][]incident.Object{},
	}
	if o.Explain {
		r.trace = &lang.Trace{}
	}
	r.matchers.New = func() any { return &match.Matcher{Index: s.index, Trace: r.trace, Fail: r.fail} }
	r.engine = newEngine(o.Cluster, replayOptions{lastOnly: true, trace: r.trace, fail: r.fail})
	return r, r.engine.setRules(s.source)
}

func (r *Replay) fail(rule string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.failures[rule]
	r.failures[rule] = Failure{f.Count + 1, cmp.Or(f.First, err)}
}

// Match keeps what the rules need of an event, if anything. Goroutines may call it at once.
func (r *Replay) Match(e *audit.Event) (Matched, bool) {
	m := r.matchers.Get().(*match.Matcher)
	defer r.matchers.Put(m)
	records := m.Append(nil, e)
	return Matched{records}, len(records) > 0
}

// Add takes in what Match kept, on one goroutine.
func (r *Replay) Add(m Matched) {
	for i := range m.records {
		rec := &m.records[i]
		rec.Time = cmp.Or(rec.Time, r.last, record.Second)
		r.last, r.added, r.held = rec.Time, r.added+1, r.held+1+len(rec.Objects)
		heap.Push(&r.waiting, numbered{rec, rec.Time, r.added})
	}
	for r.held > maxReorder {
		r.release()
	}
}

// release moves the earliest record into the current batch, which holds a second of the log.
func (r *Replay) release() {
	const maxBatch = 400
	rec := heap.Pop(&r.waiting).(numbered).record
	r.held -= 1 + len(rec.Objects)
	if n := len(r.batch.Records); n == 0 || n >= maxBatch || rec.Time > r.batch.Records[0].Time+record.Second {
		r.flush()
		now := max(r.batch.Arrived, rec.Time)
		r.advance(now, max(now-record.Span(r.set.program.Grace), 0))
	}
	r.batch.Arrived, r.batch.Records = max(r.batch.Arrived, rec.Time), append(r.batch.Records, *rec)
}

// advance moves the clock on. Before a long gap it stops once where the grace ends, as the daemon's
// clock would. Records that wait for their cause then go on while the rules still remember their neighbours.
func (r *Replay) advance(now, settled record.Time) {
	grace, afterBatch := record.Span(r.set.program.Grace), r.batch.Arrived+record.Second
	if r.batch.Arrived != 0 && now > afterBatch+grace {
		r.apply(&record.Entry{Arrived: afterBatch + grace, Settled: afterBatch})
	}
	r.apply(&record.Entry{Arrived: now, Settled: settled})
}

func (r *Replay) flush() {
	r.apply(&r.batch)
	r.batch.Records = r.batch.Records[:0]
}

func (r *Replay) apply(entry *record.Entry) {
	out, _ := r.engine.apply(entry) // only an entry that brings rules can fail
	r.collect(out)
}

func (r *Replay) collect(out Output) {
	for _, a := range out.Alerts {
		r.alerts[a.ID] = &a
	}
	// A replay's engine tells of each incident once, when nothing about it can change any more.
	for _, i := range out.Incidents {
		if i.MergedInto == "" {
			r.incidents[i.ID] = &i
		}
	}
	if !r.options.SkipObjects {
		for _, u := range out.Objects {
			r.objects[u.Incident] = append(r.objects[u.Incident], u.Object)
		}
	}
	for i := 0; r.options.OnWrite != nil && i < len(out.Writes); i++ {
		r.options.OnWrite(out.Writes[i])
	}
	for table, n := range out.Evictions {
		count(&r.evictions, table, n)
	}
	for i := 0; r.options.OnDeletion != nil && i < len(out.Deletions); i++ {
		r.options.OnDeletion(out.Deletions[i])
	}
}

// Finish stops the clock at end, the time of the log's last event. There is no grace after it.
func (r *Replay) Finish(end time.Time) Result {
	for len(r.waiting) > 0 {
		r.release()
	}
	r.flush()
	now := max(r.batch.Arrived, record.At(end))
	r.advance(now, now)
	r.collect(r.engine.finish())
	order := r.set.Names()
	alerts := copyValues(r.alerts)
	slices.SortFunc(alerts, func(a, b alert.Alert) int {
		return cmp.Or(a.StartsAt.Compare(b.StartsAt), slices.Index(order, a.Rule)-slices.Index(order, b.Rule), cmp.Compare(a.ID, b.ID))
	})
	incidents := copyValues(r.incidents)
	slices.SortFunc(incidents, func(a, b incident.Incident) int {
		return cmp.Or(a.StartsAt.Compare(b.StartsAt), cmp.Compare(a.ID, b.ID))
	})
	for _, objects := range r.objects {
		slices.SortStableFunc(objects, func(a, b incident.Object) int { return a.DeletedAt.Compare(b.DeletedAt) })
	}
	return Result{Alerts: alerts, Failures: r.failures, Evictions: r.evictions, Incidents: incidents, Objects: r.objects}
}

// copyValues lists what a map's values point to, in no order. The list is never nil.
func copyValues[T any](m map[string]*T) []T {
	list := make([]T, 0, len(m))
	for _, value := range m {
		list = append(list, *value)
	}
	return list
}

// byTime is a heap of records by time, and then by their place in the log.
type byTime []numbered

type numbered struct {
	record *record.Record
	time   record.Time
	number int
}

func (h byTime) Len() int { return len(h) }
func (h byTime) Less(i, j int) bool {
	return h[i].time < h[j].time || h[i].time == h[j].time && h[i].number < h[j].number
}
func (h byTime) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byTime) Push(x any)   { *h = append(*h, x.(numbered)) }

func (h *byTime) Pop() any {
	last := len(*h) - 1
	n := (*h)[last]
	(*h)[last], *h = numbered{}, (*h)[:last]
	return n
}
