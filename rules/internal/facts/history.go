package facts

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
)

// Deletion is a line of history: one request's deletion of the objects that have the same chain.
//
// History is never rewritten. A correction is two more lines for one object: the line as it was,
// Retracted, and then as it now is, with the next Revision.
type Deletion struct {
	Time      time.Time
	AuditID   string
	Actor     alert.Actor // without Count
	Verb      string      // delete, deletecollection or evict
	Group     string
	Resource  string
	Namespace string // of the request; empty for a cluster-scoped object, a namespace included
	Selector  string
	Outcome   alert.Outcome // anything but denied
	Objects   []Deleted     // empty if the log does not show a deletecollection's list
	Cause     *alert.Cause
	// Party is the first request of the chain that led here. It is nil if the actor is the responsible
	// party, or if nobody can be named.
	Party *alert.Cause
	// PartyExtra is what the authenticator said about the party, such as the person behind a shared cloud role.
	PartyExtra map[string]string
	// Finalizers are those that still held the object after the request, if it deleted a single one.
	Finalizers []string
	// Explanation is nil if there is nothing to explain. Lines may share one, so it never changes.
	Explanation *incident.Explanation

	Revision  int
	Retracted bool
}

// IsCorrection reports whether the line is about a deletion that an earlier line has told of.
func (d *Deletion) IsCorrection() bool { return d.Revision > 0 || d.Retracted }

// Deleted is one object of a Deletion.
type Deleted struct {
	Namespace string
	Name      string
}

// writeHistory hands on the lines for one request's deletions.
func (f *Facts) writeHistory(all []*provisional) {
	for len(all) > 0 && all[0].observation.Request.Outcome() != alert.Denied {
		first := all[0].observation
		line, n := historyLine(first), 1
		line.Explanation = f.common.explanation(first)
		for ; n < len(all) && isSameConclusion(all[n].observation, first); n++ {
			line.Objects = append(line.Objects, Deleted{line.Namespace, all[n].observation.Object.Name})
		}
		f.out.History(line)
		all = all[n:]
	}
}

// correctHistory hands on the lines that correct a deletion, which has been corrected so many times before.
func (f *Facts) correctHistory(before, after *Observation, corrections int) {
	if before.Inferred || before.Request.Outcome() == alert.Denied {
		return // History has no line for it.
	}
	retraction, line := historyLine(before), historyLine(after)
	line.Explanation = f.common.explanation(after)
	retraction.Revision, retraction.Retracted, line.Revision = corrections, true, corrections+1
	f.out.History(retraction)
	f.out.History(line)
}

// historyLine leaves out the explanation, which a retraction does not repeat.
func historyLine(o *Observation) Deletion {
	r := o.Request
	d := Deletion{
		Time: r.Time.UTC(), AuditID: r.AuditID, Actor: r.Actor.Public(), Verb: r.Verb, Group: r.Group,
		Resource: r.Plural(), Namespace: r.Scope(), Selector: r.Selector, Outcome: r.Outcome(),
		Cause: o.Cause.Public(), Party: cause.PublicParty(o.Chain),
	}
	if d.Party != nil {
		d.PartyExtra = o.Chain.Origin().Actor.Extra
	}
	if r.Verb != "deletecollection" {
		d.Finalizers = o.Object.Extra().Finalizers
	}
	if r.Subresource == "eviction" {
		d.Verb = "evict"
	}
	if !o.Unlisted() || o.Object.Finished {
		d.Objects = []Deleted{{d.Namespace, o.Object.Name}}
	}
	return d
}
