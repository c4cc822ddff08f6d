package facts

import (
	"time"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Write is one request by which a person or a program changed something. It holds names, never a body.
type Write struct {
	Time    time.Time
	AuditID string
	Actor   alert.Actor // without Count
	// Verb is create, update, patch, delete, deletecollection or evict.
	Verb        string
	Group       string
	Resource    string // the plural, without its group
	Subresource string
	Namespace   string // empty for a cluster-scoped object, a namespace included
	Name        string
}

// joinWrite hands on what a write or a deletion means for activity, for held objects and for what has come back.
func (f *Facts) joinWrite(r incoming) {
	if r.Write != nil {
		f.noteWriteToHeld(r)
		f.inferFromWrite(r)
		if r.Write.Created {
			f.out.Created(r.Record)
		}
	}
	changed := r.Write != nil || r.Kind == record.Deletion && r.Part == 0 && r.Outcome() != alert.Denied
	byClient := r.Actor.Controller == "" && !kube.IsNode(r.Actor.User)
	if !changed || !byClient || r.Subresource == "status" || r.Resource == "events" || r.Resource == "leases" {
		return
	}
	w := Write{
		Time: r.Time.UTC(), AuditID: r.AuditID, Actor: r.Actor.Public(), Verb: r.Verb, Group: r.Group,
		Resource: r.Request.Plural(), Subresource: r.Subresource, Namespace: r.Scope(), Name: r.Name,
	}
	if r.Subresource == "eviction" {
		w.Verb, w.Subresource = "evict", ""
	}
	f.out.Wrote(w)
}
