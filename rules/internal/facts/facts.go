package facts

import (
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/clock"
	"github.com/kubewitness/kubewitness/rules/internal/harm"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/outage"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// Outputs takes what Facts gives, and answers what it asks. None of them may be nil.
type Outputs struct {
	// Observe takes each observation, for the rules.
	Observe func(*Observation)
	// ObserveOld takes instead each observation that is too old to notify anyone of.
	ObserveOld func(*Observation)
	// History takes each deletion, as history keeps it.
	History func(Deletion)
	// Revise takes deletions that later evidence has corrected: as they were handed on, and as they are now.
	Revise func(before, after []*Observation)
	// Wrote takes each write of a person or a program, and Created each request that made an object.
	Wrote   func(Write)
	Created func(*record.Record)
	// Labels gives a namespace's labels, as far as they are known.
	Labels func(namespace string) map[string]string
	// Evict is told how many entries a limit pushed out of a table. The number may be zero.
	Evict func(table string, n int)
}

// Facts is what is remembered of one cluster for making joins. It is for one goroutine.
type Facts struct {
	out      Outputs
	learning bool // whether routine is learned; it comes with the rules

	now       record.Time // when the latest entry arrived
	settled   record.Time // No more events that arrived before this are expected.
	seen      seenRecords
	inventory *inventory.Inventory
	judge     *harm.Judge
	resolver  *cause.Resolver
	outages   *outage.Watch
	// failedPods holds the running pods that the pod garbage collector marked as failed. Until logShowsFailedPods
	// is set, a missing mark proves nothing.
	failedPods         recent.Map[uint64, bool]
	logShowsFailedPods bool
	// sweeps holds the resources that the namespace controller has swept, for each deletion of a namespace.
	sweeps      recent.Map[uint64, bool]
	namespaces  map[string]*namespaceHistory
	probeEvents recent.Map[uint64, probeEvent]
	routines    routines
	unlisted    unlistedDeletions
	waiting     []waitingRecord // in order of arrival
	held        heldObjects
	guard       snapshot.Guard
	provisional provisionals
	// news is what has changed, since the last round of corrections, for deletions that were handed on before.
	news      *topic.News
	common    commonParts
	ofRequest []*provisional // spare room for one request's deletions

	// notifyFrom is the time before which an event is too old to notify anyone of.
	notifyFrom record.Time
	// untoldTerminations holds the namespaces whose termination began before that.
	untoldTerminations recent.Map[string, bool]
}

// incoming is a record that is being joined. The record is large, and its memory is used again for the next
// entry. So whatever outlives the entry points to this copy of its request, and never to the record.
// The field Request hides the record's own, so r.Request is always the copy.
type incoming struct {
	*record.Record
	Request *record.Request
}

// Configure turns the learning of routine on or off, and says which custom resources are known to be records.
func (f *Facts) Configure(learnsRoutine bool, knownRecords []string) {
	f.learning, f.judge.KnownRecords = learnsRoutine, knownRecords
}

// Inventory is the cluster's, for looking things up.
func (f *Facts) Inventory() *inventory.Inventory { return f.inventory }

// Apply takes in an entry's records, heartbeat and namespace list. It returns the time of the newest
// record that was neither a repeat nor too old, or zero if there was none. It changes the records.
func (f *Facts) Apply(e *record.Entry) (newestUnseen record.Time) {
	leapt := clock.IsLeap(f.now, e.Arrived)
	f.now = max(f.now, e.Arrived)
	f.resolver.Advance(f.now, leapt)
	f.inventory.Advance(f.now, leapt)
	f.outages.Advance(f.now, leapt)
	if !leapt {
		f.expire()
	}
	arrived := e.Arrived
	if arrived < f.now-record.Minute {
		arrived = f.now // The replica's clock may be behind, and must not make the events look older.
	}
	if e.Heard {
		f.notifyFrom = e.NotifyFrom
		f.observe(&Observation{Source: Heartbeats, Request: record.NoRequest, Object: record.NoObject, Time: arrived, Details: NoDetails})
	}
	f.rememberListedGuards(e)
	// All records are remembered before any is joined, because a cause may follow its effects in a batch.
	fresh := make([]incoming, 0, len(e.Records))
	causes := newCauses{}
	for i := range e.Records {
		r := &e.Records[i]
		if r.Kind != record.SignOnly && !f.isNew(r) { // A sign that is repeated changes nothing.
			continue
		}
		clampTimes(r, arrived)
		if f.outages.Note(r); r.Kind == record.SignOnly {
			continue
		}
		if !f.tooOld(r.Time) {
			newestUnseen = max(newestUnseen, r.Time)
		}
		if r.Kind == record.Finish && r.Matches == nil {
			f.rememberStoppedPod(r) // These are many, and nothing points to them.
			continue
		}
		if r.Kind == record.Scheduled && r.Matches == nil {
			f.inventory.Remember(r)
			continue
		}
		f.common.share(r)
		f.inventory.Remember(r)
		in := incoming{r, new(r.Request)}
		fresh = append(fresh, in)
		if f.remember(in) {
			causes.add(r)
		}
	}
	f.outages.Flush()
	f.correct()
	f.retryWaiting(causes)
	for _, r := range fresh {
		f.observeMatches(r)
		if !f.join(r, false) {
			f.wait(r)
		}
		f.joinWrite(r)
	}
	if e.Listed {
		f.applyNamespaceList(e)
	}
	f.correct()
	return newestUnseen
}

// clampTimes makes sure that a request began before it ended, and ended before it arrived.
func clampTimes(r *record.Record, arrived record.Time) {
	if r.Time == 0 || r.Time > arrived {
		r.Time = arrived
	}
	if r.Start == 0 || r.Start > r.Time {
		r.Start = r.Time
	}
}

// remember notes a record for later joins. It reports whether the record may explain one that waits.
func (f *Facts) remember(r incoming) bool {
	if r.Kind == record.Finish {
		f.rememberStoppedPod(r.Record)
	}
	if r.State != nil {
		f.applyNamespaceRequest(r)
	}
	if r.Kind == record.Marked {
		f.logShowsFailedPods = true
		f.out.Evict("causes", f.failedPods.Put(record.Hash(0, r.Namespace, r.Name), true, maxFailedPods))
	}
	if r.Guard != nil {
		f.rememberGuard(r)
	}
	f.rememberCollection(r)
	return f.resolver.Remember(r.Record, r.Request) || f.rememberProbe(r.Record)
}

func (f *Facts) observeMatches(r incoming) {
	verdict, routine := record.NotJudged, Routine{}
	if len(r.Matches) > 0 && r.Kind == record.Change && r.Resource != "nodes" {
		verdict = f.common.harm(f.judge.Change(r.Record))
		routine = f.learnFromChange(r.Request)
	}
	for _, m := range r.Matches {
		f.observe(&Observation{
			Source: Requests, Request: r.Request, Time: r.Time, Resource: r.Resource, Harm: verdict, Routine: routine,
			Object: &record.Object{Name: r.Name}, Details: &Details{Occurrence: r.ID, Rule: m.Rule, Fields: m.Fields},
		})
	}
}

// join hands on a record's observations, or reports false if the record must wait. On its last try
// a record is handed on with whatever is known.
func (f *Facts) join(r incoming, lastTry bool) (done bool) {
	if r.Probe != nil {
		return f.joinProbe(r, lastTry)
	}
	if r.Kind == record.Emptied {
		if lastTry {
			f.inferFromDefinitions(r.Record)
		}
		return lastTry
	}
	if r.IsSweep() && r.Kind != record.Plain && !f.joinSweep(r, lastTry) {
		return false
	}
	if r.Kind == record.Deletion && !f.joinDeletion(r, lastTry) {
		return false
	}
	// A deletion that has been handed on must not be tried again.
	return r.Guard == nil || f.joinVerdict(r, lastTry || r.Kind == record.Deletion)
}

// Due reports whether an entry with these times would do anything.
func (f *Facts) Due(now, settled record.Time) bool {
	return f.waitIsOver(settled) || f.unlisted.waitIsOver(settled) || f.correctionIsDue(now, settled) || f.outages.Due(settled)
}

// Settle ends the wait of every record that had arrived by the given time.
func (f *Facts) Settle(settled record.Time) {
	for f.waitIsOver(settled) {
		f.joinOldestWaiting()
	}
	for f.unlisted.waitIsOver(settled) {
		f.joinStoppedPod()
	}
	f.settled = max(f.settled, settled)
	f.correct()
	f.outages.Settle(settled)
}

// Finish decides what is still undecided when the input ends.
func (f *Facts) Finish() {
	f.settled, f.provisional.nextFullWait, f.provisional.pauseUntil = f.now+harm.FullWaitTime, record.Second, 0
	f.correct()
}

func (f *Facts) expire() {
	now := int64(f.now)
	f.seen.expire(f.now)
	f.probeEvents.Age(now, int64(record.Hour))
	f.judge.Expire(f.now)
	f.unlisted.sweeps.Age(now, int64(cause.Memory))
	f.failedPods.Age(now, int64(cause.Memory))
	f.sweeps.Age(now, int64(cause.Memory))
	f.held.expire(f.now)
	f.guard.Refused.Age(now, int64(programsPause))
	f.provisional.expire(f.now)
	f.unlisted.collections.Age(now, int64(cause.Memory))
	f.routines.namespacesCreated.Age(now, int64(newNamespaceAge))
}
