package facts

import (
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// What a namespace or a definition held often goes with no event that lists it. The policy never logs the list of
// a sweep of Secrets, EKS logs no sweep's list, and a definition's objects have no events at all. The inventory
// names those that the log has shown being written, even if that was only the removal of a finalizer after the sweep.

const maxUnlistedSweeps = 16_384

var apiserver = &record.Actor{ID: record.Hash(0, kube.Apiserver), User: kube.Apiserver, Controller: kube.Controller(kube.Apiserver, "")}

// inferContents hands on the known objects that went with a deletion, although the log does not list them.
func (f *Facts) inferContents(r incoming) {
	switch {
	case r.Outcome() != alert.Done:
	case r.IsSweep() && len(r.Objects) == 0 && r.Resource != "pods": // Nodes tell which pods went.
		f.out.Evict("causes", f.unlisted.sweeps.Put(record.Hash(0, r.Resource, r.Namespace), r.Request, maxUnlistedSweeps))
		f.inferAll(r.Request)
	case r.Resource == "customresourcedefinitions":
		// Some of its objects may have been deleted just before, by requests that are still on their way.
		emptied := *r.Record
		emptied.Kind = record.Emptied
		f.wait(incoming{&emptied, r.Request})
	}
}

// inferFromDefinitions hands on the known objects of deleted definitions.
func (f *Facts) inferFromDefinitions(r *record.Record) {
	for _, definition := range r.Objects {
		namespaces, _ := f.inventory.OfKind(definition.Name, r.Time)
		operation := &record.Operation{Verb: "deletecollection", Group: kube.ParseQualified(definition.Name).Group, Resource: definition.Name}
		for _, namespace := range namespaces {
			// This stands for what the apiserver does inside itself.
			f.inferAll(&record.Request{
				ID: record.Hash(r.ID, definition.Name, namespace), AuditID: r.AuditID, Start: r.Time, Time: r.Time,
				Actor: apiserver, Operation: operation, Namespace: namespace,
			})
		}
	}
}

func (f *Facts) inferAll(collection *record.Request) {
	for _, name := range f.inventory.Contents(collection) {
		f.observeInferred(collection, &record.Object{Name: name})
	}
}

// inferFromWrite hands on an object that a write shows to have been in a namespace when it was swept.
func (f *Facts) inferFromWrite(r incoming) {
	sweep, _ := f.unlisted.sweeps.Get(record.Hash(0, r.Resource, r.Namespace))
	if sweep == nil || !f.inventory.Holds(sweep, r.Name) {
		return
	}
	if h := f.namespaces[r.Namespace]; h == nil || h.endBetween(sweep.Time, r.Time-record.ClockSkew) == 0 {
		f.observeInferred(sweep, &record.Object{Name: r.Name})
	}
}
