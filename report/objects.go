package report

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// WorstFirst lists the incident's objects by fate, then by how bad the loss of their resource is, and then oldest first.
// The caller must not change the list.
func (in *Incident) WorstFirst() []*incident.Object {
	if in.worstFirst != nil {
		return in.worstFirst
	}
	ranks := map[string]int{}
	for rank, resource := range wording.WorstFirst(&in.Incident, in.Removed) {
		ranks[resource] = rank
	}
	objects := make([]*incident.Object, len(in.Timeline.Objects))
	for i := range objects {
		objects[i] = &in.Timeline.Objects[i]
	}
	slices.SortFunc(objects, func(a, b *incident.Object) int {
		if a.Fate != b.Fate {
			return slices.Index(Fates, a.Fate) - slices.Index(Fates, b.Fate)
		}
		if a.Resource != b.Resource {
			return cmp.Or(ranks[a.Resource]-ranks[b.Resource], cmp.Compare(a.Resource, b.Resource))
		}
		return oldestFirst(a, b)
	})
	in.worstFirst = objects
	return objects
}

// Name is an object's name, or * for a deletecollection whose objects the log does not list.
func Name(name string) string { return cmp.Or(name, "*") }

// FateOf is an object's fate, with its note.
func FateOf(o *incident.Object) string {
	if note := FateNote(o); note != "" {
		return string(o.Fate) + ", " + note
	}
	return string(o.Fate)
}

// FateNote says what holds an object, or since when it has been back. It is empty for any other.
func FateNote(o *incident.Object) string {
	switch {
	case o.Fate == incident.Terminating:
		return HeldBy(o.Finalizers)
	case (o.Fate == incident.Back || o.Fate == incident.Emptied) && !o.BackAt.IsZero():
		return "since " + wording.Time(o.BackAt)
	}
	return ""
}
