// Package outage follows harm that no deletion need come with: a Service with no endpoints, a workload with
// no ready pod (readiness.go), pods that cannot be made (refusals.go), and nodes that take no pods (nodes.go).
//
// An outage opens at its first sign. Most end within seconds, as in any rollout, and nobody hears of those. One
// that has lasted a minute is looked at: by then its cause has arrived too, whatever the order of the batches.
// Package cause says who is behind it. Only then is it handed on, and one with no request behind it never is.
//
// These always hold:
//
//   - A sign that arrives twice, or after a later one, changes nothing that the later one has settled.
//   - An outage that was handed on as down is handed on again when it ends or is gone.
package outage

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

const (
	// lookAfter is how long an outage must last to be looked at.
	lookAfter = record.Minute
	// staysBack is how long something must work for its outage to have ended. A pod that keeps crashing is ready now and then.
	staysBack = 30 * record.Second
	// keepHarmless is for how long a harmless outage is followed, such as a Service that its scaler has put to sleep.
	keepHarmless = record.Day
	keepHealth   = 30 * record.Day

	maxOpen   = 2000
	maxHealth = 32_768
)

// Open is an outage that has begun and not ended.
type Open = snapshot.OpenOutage

// Surroundings is what a Watch needs from the other parts of the engine. Nothing in it may be nil.
type Surroundings struct {
	// Explain gives an outage's chain, or nil. Judge fills in the harm of one that has a chain.
	Explain func(*Open, cause.Circumstances) *record.Chain
	Judge   func(*Open)
	// Tell takes each step of an outage, with the time of that step.
	Tell  func(*Open, record.Time)
	Evict func(table string, n int)
}

// Watch is one cluster's. It is for one goroutine.
type Watch struct {
	snapshot.Outages
	around Surroundings
	now    record.Time

	// The rest is not stored.
	nextLook record.Time // No outage needs attention before this. Zero is never.
	// These tell of the current entry. A node is mended if it has joined, has been uncordoned, or is let in again.
	nodesChanged, nodeMended bool
}

// Restore carries on from a stored section, or starts afresh from the zero value.
func Restore(saved snapshot.Outages, around Surroundings) *Watch {
	w := &Watch{Outages: saved, around: around}
	w.findNextLook()
	return w
}

func (w *Watch) findNextLook() {
	w.nextLook = 0
	for _, o := range w.Open {
		w.nextLook = record.Earliest(w.nextLook, o.LookAt)
	}
}

// Advance moves now on to an entry's time of arrival. Unless the clock has leapt, it forgets what has expired.
func (w *Watch) Advance(now record.Time, leapt bool) {
	w.now = now
	if !leapt {
		w.Health.Age(int64(now), int64(keepHealth))
		w.Admitted.Age(int64(now), int64(record.Day))
		w.WorkedAt.Age(int64(now), int64(record.Day))
		w.tidyNodes()
	}
}

// Note takes in a record. What it keeps of the request, it copies.
func (w *Watch) Note(r *record.Record) {
	switch {
	case r.Sign != nil && r.Sign.Kind == record.PodRefused:
		w.noteRefusal(r)
	case r.Sign != nil && r.Sign.Kind >= record.NodeJoined:
		w.noteNode(r)
	case r.Sign != nil:
		w.noteReadiness(r)
	case r.Kind == record.Scheduled:
		w.PodMovedAt = max(w.PodMovedAt, r.Time)
		w.noteScheduled(r)
	case r.Write != nil && r.Write.Created && r.Resource == "pods" && r.Actor.Controller != "":
		w.PodMadeAt = max(w.PodMadeAt, r.Time)
		w.noteAdmitted(r)
	case r.Kind == record.Deletion && r.Outcome() == alert.Done:
		for i := range r.Objects {
			w.noteDeleted(&r.Request, &r.Objects[i])
		}
	}
}

func (w *Watch) noteDeleted(r *record.Request, object *record.Object) {
	switch subject := (incident.Ref{Resource: r.Resource, Namespace: r.Scope(), Name: object.Name}); r.Resource {
	case "pods":
		if r.Subresource == "eviction" {
			w.PodMovedAt = max(w.PodMovedAt, r.Time)
		}
		if !kube.ScalesPods(r.Actor.Controller) && !object.Finished {
			w.noteDisturbed(r, object.Name)
		}
		if object.Node != "" {
			w.node(object.Node)
		}
	case "services", "deployments", "statefulsets", "daemonsets":
		w.noteUnwanted(subject, r.Time)
	case "endpointslices":
		w.forgetSlice(subject)
	case "nodes":
		w.noteNodeDeleted(object.Name, r.Time)
	case "namespaces":
		for _, key := range w.keysWhere(func(o *Open) bool { return o.Subject.Namespace == object.Name && o.Since <= r.Time }) {
			w.end(key, record.Gone, r.Time)
		}
	}
}

// keysWhere gives the keys of some open outages, the oldest first.
func (w *Watch) keysWhere(wanted func(*Open) bool) (keys []uint64) {
	for key, o := range w.Open {
		if wanted(o) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b uint64) int { return cmp.Or(cmp.Compare(w.Open[a].Since, w.Open[b].Since), cmp.Compare(a, b)) })
	return keys
}

// begin opens an outage.
func (w *Watch) begin(key uint64, outage record.Outage, shownBy *record.Request) *Open {
	if len(w.Open) >= maxOpen {
		w.makeRoom()
	}
	if w.Open == nil {
		w.Open = map[uint64]*Open{}
	}
	outage.Step = record.Down
	o := &Open{Outage: outage, Request: new(*shownBy), LastSign: outage.Since}
	w.Open[key] = o
	w.lookIn(o, lookAfter)
	return o
}

// makeRoom stops following a tenth of the outages: the harmless ones first, and then the oldest.
func (w *Watch) makeRoom() {
	keys := slices.Concat(w.keysWhere(isHarmless), w.keysWhere(func(o *Open) bool { return !isHarmless(o) }))[:(len(w.Open)+9)/10]
	for _, key := range keys {
		w.end(key, record.Gone, w.now)
	}
	w.around.Evict("outages", len(keys))
}

func isHarmless(o *Open) bool { return o.Harm != nil && o.Harm.Harmless != "" }

// isTold reports whether an outage has been alerted on, which it is once it has a chain.
func isTold(o *Open) bool { return o.Chain != nil }

func (w *Watch) lookIn(o *Open, span record.Time) {
	o.LookAt = w.now + span
	w.nextLook = record.Earliest(w.nextLook, o.LookAt)
}

// end closes an outage, if it is open.
func (w *Watch) end(key uint64, step record.OutageStep, at record.Time) {
	o := w.Open[key]
	if o == nil {
		return
	}
	// A source that catches up brings a long outage's end before its minute is over.
	if !isTold(o) && step == record.Ended && at-o.Since >= lookAfter {
		w.tellIfExplained(o)
	}
	delete(w.Open, key)
	if isTold(o) {
		o.Step = step
		w.around.Tell(o, max(at, o.LastSign))
	}
}

// Due reports whether Settle would do anything.
func (w *Watch) Due(settled record.Time) bool { return w.nextLook != 0 && w.nextLook <= settled }

// Settle looks at the outages whose time has come, given that no more events from before settled are expected.
func (w *Watch) Settle(settled record.Time) {
	if !w.Due(settled) {
		return
	}
	for _, key := range w.keysWhere(func(o *Open) bool { return o.LookAt != 0 && o.LookAt <= settled }) {
		w.look(key, w.Open[key])
	}
	w.findNextLook()
}

func (w *Watch) look(key uint64, o *Open) {
	o.LookAt = 0
	switch {
	case o.Step == record.Back:
		w.end(key, record.Ended, o.BackAt)
	case o.Relapse != nil:
		w.lookAtRelapse(key, o)
	case isHarmless(o), o.Symptom == record.PodsRefused && w.now-o.LastSign >= longestRetry:
		w.end(key, record.Gone, w.now)
	case !isTold(o) && !w.tellIfExplained(o) && (o.Symptom == record.NoEndpoints || o.Symptom == record.NoReadyPods):
		delete(w.Open, key) // No later sign can give it a cause.
	case o.Symptom == record.PodsRefused && !isHarmless(o):
		w.lookIn(o, longestRetry)
	}
}

// lookAtRelapse starts a new outage if a new request is behind it. Otherwise the old one goes on, as it does when a pod keeps crashing.
func (w *Watch) lookAtRelapse(key uint64, o *Open) {
	relapse := o.Relapse
	o.Relapse = nil
	if origin := w.around.Explain(relapse, w.circumstances(relapse)).Origin(); origin != nil && origin.Start > o.BackAt {
		w.end(key, record.Ended, o.BackAt)
		w.Open[key] = relapse
		w.lookIn(relapse, lookAfter)
	} else if isHarmless(o) {
		w.lookIn(o, keepHarmless)
	}
}

func (w *Watch) circumstances(o *Open) cause.Circumstances {
	around := cause.Circumstances{Backend: func(s incident.Ref) *Open { return w.Open[record.KeyOf(s)] }}
	switch o.Symptom {
	case record.NoEndpoints, record.NoReadyPods:
		around.Refused = w.refusalOf(o)
	case record.NodesCordoned:
		around.Cordons = w.cordons()
	}
	return around
}

// tellIfExplained hands an outage on if it is sure to be one, and a request is behind it.
func (w *Watch) tellIfExplained(o *Open) bool {
	isRefusal := o.Symptom == record.PodsRefused || o.Symptom == record.NodesShutOut
	if isRefusal && o.LastSign-o.Since < lookAfter {
		return false // Nothing shows that it went on.
	}
	if o.Symptom == record.NodesCordoned && !w.cordonsDoHarm(o) || o.Symptom == record.NoReadyPods && w.wasDisturbed(o) {
		return false
	}
	if o.Chain = w.around.Explain(o, w.circumstances(o)); o.Chain == nil {
		return false
	}
	if w.around.Judge(o); isHarmless(o) {
		w.lookIn(o, keepHarmless)
	}
	w.around.Tell(o, o.LastSign)
	return true
}

// Rewind brings stored times back to now, after a clock that was ahead has been corrected.
func (w *Watch) Rewind(now record.Time) {
	w.now, w.Health, w.Admitted, w.WorkedAt = now, recent.Map[uint64, snapshot.Health]{}, recent.Map[string, record.Time]{}, recent.Map[uint64, record.Time]{}
	record.Limit(now, &w.SliceAt, &w.ReportsFrom, &w.PodMadeAt, &w.PodMovedAt, &w.StatusAt, &w.TidiedAt)
	for _, o := range w.Open {
		record.Limit(now, &o.Since, &o.LastSign, &o.WorkedAt, &o.BackAt)
		record.Limit(now+lookAfter, &o.LookAt)
	}
	for _, n := range w.Nodes {
		record.Limit(now, &n.HeardAt, &n.JoinedAt, &n.ReportedAt, &n.DeletedAt, &n.UncordonedAt, &n.RefusedAt)
	}
	w.findNextLook()
}
