package facts

import (
	"time"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Deletion is one request that deleted something, with its cause.
type Deletion struct {
	Time      time.Time
	AuditID   string
	Actor     alert.Actor // without Count
	Verb      string      // delete, deletecollection or evict
	Group     string
	Resource  string
	Namespace string // of the request; empty for a cluster-scoped object, a namespace included
	Selector  string
	Outcome   alert.Outcome // done or timeout
	Objects   []Deleted     // empty if the log does not show a deletecollection's list
	Cause     *alert.Cause
	// Party is the first request of the chain that led here, as far as was known at the time. It is nil
	// if the actor is the responsible party, or if nobody can be named.
	Party *alert.Cause
	// PartyExtra is what the authenticator said about the party, such as the person behind a shared cloud role.
	PartyExtra map[string]string
	// Finalizers are those that still held the object after the request, if it deleted a single one.
	Finalizers []string
}

// Deleted is one object of a Deletion.
type Deleted struct {
	Namespace string
	Name      string
}

// joinDeletion hands on each object of a deletion with its cause, and the request to history. It
// reports false, and hands on nothing, if a better cause may still arrive.
func (f *Facts) joinDeletion(r incoming, lastTry bool) (done bool) {
	// The first object stands for all. A controller deletes one object in each request, except in
	// a sweep, and a sweep's objects share their cause.
	first := record.NoObject
	if len(r.Objects) > 0 {
		first = r.object(0)
	}
	if r.Actor.Controller == kube.PodGarbageCollector && !first.Described && !lastTry {
		return false
	}
	link := f.explain(r.Request, first, 0)
	// Only a cascade is worth waiting for. A finished pod harms nobody, and a provisioner's delete
	// raises the same alert whatever its cause.
	if kube.Cascades(r.Actor.Controller) && !first.Finished && !link.final && !lastTry {
		return false
	}
	if r.Actor.Controller == kube.PodGarbageCollector && !first.Described && (link.root == nil || f.causes.logShowsFailedPods) {
		// This controller marks a running pod as failed before it deletes it, so an unmarked pod had finished.
		_, marked := f.causes.failedPods.Get(record.Hash(0, r.Namespace, first.Name))
		first = new(*first) // A table of causes may point to the original.
		first.Finished = !marked
	}
	if isSweep(r.Record) && len(r.Objects) == 0 && f.sweptBefore(r.Record) {
		return true
	}
	o := f.deletionObservation(r.Request, first, link)
	running := 0
	if !first.Finished {
		running++
	}
	for i := 1; i < len(r.Objects); i++ {
		if !r.Objects[i].Finished {
			running++
		}
	}
	o.Routine = f.learnRoutine(o, running)
	f.observeDeletion(o, link)
	for i := 1; i < len(r.Objects); i++ {
		other := new(*o) // Rules keep their observations, so each object needs its own.
		other.Object = r.object(i)
		f.observeDeletion(other, link)
	}
	if record.Outcome(r.Code) != alert.Denied {
		f.out.History(historyLine(r.Record, o))
	}
	return true
}

// deletionObservation gives the observation of a request's first object.
func (f *Facts) deletionObservation(r *record.Request, first *record.Object, l link) *Observation {
	o := &Observation{Source: Deletions, Request: r, Time: r.Time, Resource: r.Resource, Object: first, Cause: f.common.cause(l), Details: NoDetails}
	o.Cascade = kube.Cascades(r.Actor.Controller) || o.Cause != nil && r.Resource == "persistentvolumes"
	o.Party, o.Provisional = f.common.party(f.partyOf(r, first, l, 0)), mayBeRevised(r, first, l)
	if h := f.namespaces[r.Name]; r.Resource == "namespaces" && h != nil {
		o.StillHeld = h.isHeldAt(r.Time)
	}
	return o
}

// observeDeletion hands on one deleted object, and keeps what later records will need of it.
func (f *Facts) observeDeletion(o *Observation, l link) {
	f.observe(o)
	f.claims.noteParty(o)
	f.hold(o)
	if o.Provisional {
		f.keepProvisional(o, l)
	}
}

func historyLine(r *record.Record, o *Observation) Deletion {
	d := Deletion{
		Time: r.Time.UTC(), AuditID: r.AuditID, Actor: r.Actor.Public(), Verb: r.Verb, Group: r.Group,
		Resource: Plural(&r.Request), Namespace: r.Scope(), Selector: r.Selector, Outcome: record.Outcome(r.Code),
		Cause: o.Cause.Public(), Party: PublicParty(o.Party),
	}
	if d.Party != nil {
		d.PartyExtra = o.Party.Origin().Actor.Extra
	}
	if len(r.Objects) == 1 {
		d.Finalizers = r.Objects[0].Extra().Finalizers
	}
	if r.Subresource == "eviction" {
		d.Verb = "evict"
	}
	for i := range r.Objects {
		d.Objects = append(d.Objects, Deleted{d.Namespace, r.Objects[i].Name})
	}
	return d
}
