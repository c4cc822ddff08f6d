package operators

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/rules/internal/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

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
	case slices.Contains(d.object.Marks, record.MarkOf(name)):
		return tracked
	case len(t.Object.Holds) > 0:
		if _, listed := slices.BinarySearch(t.Object.Holds, record.InventoryMark(d.Scope(), d.object.Name)); listed {
			return tracked
		}
	}
	switch {
	case d.Resource != "namespaces" && holdsName(d.object.Name, name):
		return named
	case d.Namespace == name && len(t.Object.Holds) == 0: // An object that lists what it holds knows better.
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

// follows reports whether a deletion was the program's answer to a trigger.
func (e *Evidence) follows(d deletion, t *Trigger, kind kindWork, tie tie) bool {
	work := e.workFor(d, t, kind)
	age := d.Time - t.Request.Time
	switch {
	case work.over:
		return false
	case t.isChange():
		return tie != untied && t.Request.Actor.User != d.Actor.User && (kind.Tends || work.hasWritten) &&
			age <= shortWork && e.startedWithin(d, t, startWhenTended)
	case tie == owned:
		return true
	case work.hasWritten || kind.Tends && !t.Object.GoneAtOnce:
		return e.followsWhileHeld(d, t, work, tie)
	case kind.Tends && tie != untied:
		return age <= shortWork && e.startedWithin(d, t, startWhenTended)
	case kind.Tends:
		return age <= startWhileHeld && e.startedWithin(d, t, startByTimeAlone) && e.nothingElseFits(d, t)
	}
	// All that ties them is a name, as with an operator that uses neither finalizers nor owner references.
	return tie >= named && kube.IsServiceAccount(d.Actor.User) && t.Request.Actor.User != d.Actor.User &&
		age <= shortWork && e.startedWithin(d, t, startByName) && e.wasIdle(d, t)
}

// followsWhileHeld is follows for a deleted object that waits for the program to remove a finalizer.
func (e *Evidence) followsWhileHeld(d deletion, t *Trigger, work work, tie tie) bool {
	// Without bodies, any write may be the one that removed the finalizer. So the program is known to
	// have been at work only up to its last write, and until its first it is taken to be starting.
	soon := d.Time-t.Request.Time <= shortWork
	starting := soon && !work.hasWritten
	switch {
	case tie == tracked && soon:
		return true
	case !work.unfinished && !starting:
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
	if 0 < len(t.Object.Holds) && len(t.Object.Holds) < record.MaxHolds {
		return false // It lists all that it holds, and this is not among it.
	}
	if t.Object.Name != "" && !t.isDefinition() {
		// The deleted object may point to another object that the program looks after.
		for _, mark := range append([]record.Mark{record.MarkOf(d.Namespace)}, d.object.Marks...) {
			if _, known := e.objects.Get(objectKey(t.Request.Resource, t.Request.Namespace, mark)); known {
				return false
			}
		}
	}
	return e.wasIdle(d, t)
}
