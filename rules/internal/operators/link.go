package operators

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file decides whether a program's deletion was its answer to a trigger. It weighs three things:
//
//   - The evidence is what the log shows the program doing. A program tends a kind if it has written
//     the status or finalizers of any object of that kind, or has written one just after its deletion.
//     Its work is about the trigger's own object: the writes that it has made to it since the trigger.
//   - The tie is how the deleted object points to the trigger's object.
//   - The time has two limits. The program's first deletion must start soon after the trigger, and
//     each later one is linked only until some end.
//
// The weaker one of these is, the stronger the others must be. The first case whose evidence fits decides:
//
//	   evidence                          tie           start  linked until
//	1  The program's work is over.                            never
//	2  Someone else changed the spec.    any           5 s    2 min
//	   The program tends the kind, or
//	   has written the object.
//	3  There is an owner reference.      owned                15 min (Memory)
//	4  The object is held: the program   tracked              2 min, or as below
//	   has written it, or tends the      any                  its work is finished (a)
//	   kind and it did not go at once.   none (b)      10 s   its work is finished (a)
//	5  The program tends the kind, and   any           5 s    2 min
//	   the object went at once.          none (b)      1 s    10 s
//	6  There is none. The program is     named or      2 s    2 min
//	   a service account, and was idle.  tracked
//
//	(a) Until the program's first write to the object, the limit is 2 min.
//	(b) The program must have been idle, and no other object may fit better (nothingElseFits).
//
// These examples are in testdata/incidents:
//
//   - Case 2, real-argo-path-changed: an Application's path is changed, and Argo CD prunes what it tracked.
//   - Case 4, real-flux-kustomization-deleted: Flux deletes what a deleted Kustomization tracked.
//   - Case 4 with no tie, gitops-crds-uninstalled: a deleted definition names no object to be tied to.
//   - Case 6, real-zalando-postgresql-deleted: the operator deletes claims and Secrets that bear the
//     name of the deleted database.

// How soon a program must begin to delete after a trigger. Real controllers take well under a second.
// The better the other evidence is, the more room there is for a slow one.
const (
	startByTimeAlone = record.Second
	startByName      = 2 * record.Second
	startWhenTended  = 5 * record.Second
	startWhileHeld   = 10 * record.Second
)

const (
	// shortWork is for how long a program's deletions follow from a trigger, where no finalizer shows when it is done.
	shortWork = 2 * record.Minute
	// linkByTimeAlone takes the place of shortWork where there is no tie either.
	linkByTimeAlone = 10 * record.Second
	// idleBefore is for how long a program must have deleted nothing, for its start to mean anything.
	idleBefore = 2 * record.Second
	// jitter allows for a program that sees a change before the apiserver has logged that request's start.
	jitter = record.Second / 20
)

// tie says how a deleted object points to a trigger's object. A higher one is stronger.
type tie int

const (
	untied tie = iota
	// inNamespace means that it was in a namespace of that name, or is that namespace.
	inNamespace
	// named means that its own name holds that name.
	named
	// tracked means that a label or an annotation holds that name, or that the trigger's object lists it.
	tracked
	// owned means that its owner reference points there.
	owned
)

// deletion is a program's deletion of one object.
type deletion struct {
	*record.Request
	object *record.Object
}

// Triggers gives the requests that best explain a program's deletion, earliest first. If there are
// several, they fit equally well. Certain is set if an owner reference shows the link.
func (e *Evidence) Triggers(r *record.Request, object *record.Object) (best []*Trigger, certain bool) {
	d, bestRank := deletion{r, object}, -1
	consider := func(t *Trigger, kind kindWork) {
		if t.Request.ID == r.ID || t.Request.Start > r.Start+jitter || r.Time-t.Request.Time > Memory || slices.Contains(best, t) {
			return
		}
		tie := d.tieTo(t)
		rank := 2 * int(tie)
		if !t.isChange() {
			rank++ // A deletion explains more than a change to the same object does.
		}
		if rank < bestRank || !e.follows(d, t, kind, tie) {
			return
		}
		if rank > bestRank {
			best, bestRank, certain = nil, rank, tie == owned
		}
		best = append(best, t)
	}

	kinds, _ := e.kinds.Get(r.Actor.User)
	for _, kind := range kinds {
		triggers, _ := e.byKind.Get(kind.Resource)
		for _, t := range triggers {
			consider(t, kind)
		}
	}
	// A program that has written nothing of a kind can still be tied to it by a name.
	for _, namespace := range slices.Compact([]string{r.Namespace, ""}) {
		triggers, _ := e.byNamespace.Get(namespace)
		for _, t := range triggers {
			if !slices.ContainsFunc(kinds, func(k kindWork) bool { return k.Resource == t.kind() }) {
				consider(t, kindWork{})
			}
		}
	}
	slices.SortStableFunc(best, func(a, b *Trigger) int { return int(a.Request.Start - b.Request.Start) })
	return best, certain
}

func (d deletion) tieTo(t *Trigger) tie {
	name, owner := t.Object.Name, d.object.Owner
	switch {
	case name == "" || t.isDefinition():
		return untied
	case owner != nil && owner.Name == name && owner.Group == t.Request.Group && (t.Object.UID == 0 || t.Object.UID == owner.UID):
		return owned
	case slices.Contains(d.object.Extra().Marks, record.MarkOf(name)):
		return tracked
	case len(t.holds()) > 0:
		if _, listed := slices.BinarySearch(t.holds(), record.InventoryMark(d.Scope(), d.object.Name)); listed {
			return tracked
		}
	}
	switch {
	case d.Resource != "namespaces" && holdsName(d.object.Name, name):
		return named
	case d.Namespace == name && len(t.holds()) == 0: // An object that lists what it holds knows better.
		return inNamespace
	}
	return untied
}

// holdsName reports whether a name is made from another, as "data-orders-0" is from "orders".
func holdsName(whole, part string) bool {
	isBoundary := func(i int) bool { return i < 0 || i >= len(whole) || whole[i] == '-' || whole[i] == '.' }
	for from := 0; ; from++ {
		i := strings.Index(whole[from:], part)
		if i < 0 {
			return false
		}
		from += i
		if isBoundary(from-1) && isBoundary(from+len(part)) {
			return true
		}
	}
}

// follows reports whether a deletion was the program's answer to a trigger. The numbers are those of
// the cases at the top of this file.
func (e *Evidence) follows(d deletion, t *Trigger, kind kindWork, tie tie) bool {
	work := e.workFor(d, t, kind)
	age := d.Time - t.Request.Time
	switch {
	case work.over: // Case 1.
		return false
	case t.isChange(): // Case 2.
		return tie != untied && t.Request.Actor.User != d.Actor.User && (kind.Tends || work.hasWritten) &&
			age <= shortWork && e.startedWithin(d, t, startWhenTended)
	case tie == owned: // Case 3.
		return true
	case work.hasWritten || kind.Tends && !t.Object.GoneAtOnce: // Case 4.
		return e.followsWhileHeld(d, t, work, tie)
	case kind.Tends && tie != untied: // Case 5.
		return age <= shortWork && e.startedWithin(d, t, startWhenTended)
	case kind.Tends: // Case 5, with no tie.
		return age <= linkByTimeAlone && e.startedWithin(d, t, startByTimeAlone) && e.nothingElseFits(d, t)
	}
	// Case 6 is an operator that uses neither finalizers nor owner references.
	return tie >= named && kube.IsServiceAccount(d.Actor.User) && t.Request.Actor.User != d.Actor.User &&
		age <= shortWork && e.startedWithin(d, t, startByName) && e.wasIdle(d, t)
}

// followsWhileHeld is case 4: the deleted object waits for the program to remove a finalizer.
func (e *Evidence) followsWhileHeld(d deletion, t *Trigger, work work, tie tie) bool {
	// Without bodies, any write may be the one that removed the finalizer. So the program is known to
	// have been at work only up to its last write, and before its first it is given shortWork to begin.
	soon := d.Time-t.Request.Time <= shortWork
	beforeFirstWrite := soon && !work.hasWritten
	switch {
	case tie == tracked && soon:
		return true
	case !work.unfinished && !beforeFirstWrite:
		return false
	case tie != untied:
		return true
	}
	return e.startedWithin(d, t, startWhileHeld) && e.nothingElseFits(d, t)
}

// work says how far a program's work on a trigger's object had got at the time of a deletion.
type work struct {
	// hasWritten is set if the program has written the object since the trigger, at any time.
	hasWritten bool
	// unfinished is set if the program was still at work: it wrote the object again, or a finalizer was still there.
	unfinished bool
	// over is set if the object had lost its last finalizer, or had been made again.
	over bool
}

func (e *Evidence) workFor(d deletion, t *Trigger, kind kindWork) work {
	start := t.Request.Start
	if t.isDefinition() || t.Object.Name == "" {
		// Every object of the kind is being deleted, and the log does not name them.
		return work{hasWritten: kind.LastWrite >= start, unfinished: kind.LastWrite >= d.Start}
	}
	known, _ := e.objects.Get(objectKey(t.Request.Resource, t.Request.Namespace, record.MarkOf(t.Object.Name)))
	remade := known.Created > start
	var lastWrite record.Time
	for _, writer := range known.Writers {
		if writer.User == d.Actor.User {
			lastWrite = writer.lastWriteTo(&known, start)
		}
	}
	w := work{hasWritten: lastWrite >= start && !t.Object.GoneAtOnce, over: remade && known.Created < d.Start}
	if !t.isChange() {
		w.unfinished = w.hasWritten && (lastWrite >= d.Start || known.Held >= lastWrite)
		w.over = w.over || !t.Object.GoneAtOnce && start < known.Released && known.Released < d.Start
	}
	return w
}

func (e *Evidence) startedWithin(d deletion, t *Trigger, limit record.Time) bool {
	return d.Start <= t.Request.Time+limit || e.deletedBetween(d.Actor.User, t.Request.Start, t.Request.Time+limit)
}

// wasIdle reports whether the program was not deleting for reasons of its own when the trigger came.
func (e *Evidence) wasIdle(d deletion, t *Trigger) bool {
	start := t.Request.Start
	if !e.deletedBetween(d.Actor.User, start-idleBefore, start-slot) {
		return true
	}
	// It may have been answering an earlier trigger, as when someone deletes several objects in a row.
	triggers, _ := e.byKind.Get(t.kind())
	return slices.ContainsFunc(triggers, func(earlier *Trigger) bool {
		return !earlier.isChange() && start-shortWork < earlier.Request.Start && earlier.Request.Start < start
	})
}

// nothingElseFits guards a link that rests on time alone.
func (e *Evidence) nothingElseFits(d deletion, t *Trigger) bool {
	if 0 < len(t.holds()) && len(t.holds()) < record.MaxHolds {
		return false // It lists all that it holds, and this is not among it.
	}
	if t.Object.Name != "" && !t.isDefinition() {
		// The deleted object may point to another object that the program looks after.
		for _, mark := range append([]record.Mark{record.MarkOf(d.Namespace)}, d.object.Extra().Marks...) {
			if _, known := e.objects.Get(objectKey(t.Request.Resource, t.Request.Namespace, mark)); known {
				return false
			}
		}
	}
	return e.wasIdle(d, t)
}
