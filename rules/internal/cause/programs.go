package cause

import (
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file has the finder for programs, such as a GitOps tool or a database operator. It knows none of
// them by name. The evidence often comes after the deletion. For example, at level Metadata:
//
//	0.0 s  alice   deletes application shop   A trigger.
//	0.1 s  argocd  deletes deployment web     Nothing ties the two yet, so argocd is responsible.
//	4.6 s  argocd  patches application shop   argocd works on the deleted object. It began to delete
//	                                          promptly, so its deletions up to here are alice's.
//	9.0 s  argocd  deletes deployment cart    It comes after argocd's last write to shop, and is its own.
//
// A trigger is offered only if the program was answering it. That rests on three things:
//
//   - What the program does. It tends a kind if it has written the status or finalizers of any object of
//     that kind, or has written one just after its deletion. Its work is its writes to the trigger's own object.
//   - The tie, which is how the deleted object points to the trigger's object. That is the link's evidence.
//   - The time. The program's first deletion must start soon after the trigger, and later ones count until some end.
//
// The weaker one of these is, the stronger the others must be. The first case that fits decides:
//
//	   the program                       tie         starts  linked until
//	1  Its work is over.                                     never
//	2  It tends the kind or has written  any         soon    ShortWork
//	   the object, whose spec changed.
//	3  Any.                              proof               Memory
//	4  It has written the object, or     reference           ShortWork, or as below
//	   tends the kind and the object     name                its work is finished (a)
//	   did not go at once.               none (b)    soon    its work is finished (a)
//	5  It tends the kind, and the        any         soon    ShortWork
//	   object went at once.              none (b)    atOnce  soon
//	6  It is a service account that      its name,   atOnce  ShortWork
//	   was idle.                         reference
//
//	(a) Until the program's first write to the object, the limit is ShortWork.
//	(b) The program must have been idle, and no other object may fit better (nothingElseFits).
//
// These examples are in testdata/incidents:
//
//   - Case 2, real-argo-path-changed: an Application's path is changed, and Argo CD prunes what it tracked.
//   - Case 4, real-flux-kustomization-deleted: Flux deletes what a deleted Kustomization tracked.
//   - Case 4 with no tie, gitops-crds-uninstalled: a deleted definition names no object to be tied to.
//   - Case 6, real-zalando-postgresql-deleted: the operator deletes claims and Secrets that bear the
//     name of the deleted database.

const (
	// jitter allows for a program that sees a change before the apiserver has logged that request's start.
	jitter = record.Second / 20
	// These bound the triggers of one kind that are weighed by time alone: to name someone, and to show as rivals.
	maxWeighedByTime, maxWeighedAsRivals = 64, 4
)

// findTrigger offers the triggers that a program's deletion may have answered.
func (r *Resolver) findTrigger(s *search) {
	user := s.Actor.User
	s.Open = true
	s.Topics.Add(anyTrigger, workBy(user))
	kinds, _ := r.programs.kinds.Get(user)
	for _, kind := range kinds {
		if until, forgot := r.triggers.forgotUntil[kind.Resource]; forgot && s.Time-until <= Memory {
			s.trustsFrom = proof
		}
	}
	if kube.Custom(s.Group) {
		s.Topics.Add(definitionOf(s.Resource))
	}
	if r.triggers.load == 0 {
		return
	}

	// A program tidies up after itself unprompted, so an edit or a nearby deletion is no cause of that.
	isOwnScratch := r.around.IsOwnScratch(s.Request, s.object)
	r.forEachTied(s, func(t *trigger, tie record.Evidence) {
		if !s.mayAnswer(t) || isOwnScratch && t.Request.IsChange() || s.hasLinkFrom(t) {
			return
		}
		s.Topics.Add(workOn(t.object))
		var kind kindWork
		if i := slices.IndexFunc(kinds, func(k kindWork) bool { return k.Resource == t.kind() }); i >= 0 {
			kind = kinds[i]
		}
		if s.wasServing(t) {
			s.offer(&t.Candidate, served)
		} else if (kind.Resource != "" || s.isNear(t)) && r.follows(s, t, kind, tie) {
			s.offer(&t.Candidate, tie)
		}
	})
	s.dropSuperseded()
	if isOwnScratch {
		return
	}
	most := maxWeighedAsRivals
	if len(s.links) == 0 {
		most = maxWeighedByTime
		s.Topics.Add(anyWorkBy(user))
	}
	for _, kind := range kinds {
		r.findTriggerByTime(s, kind, most)
	}
}

func (s *search) mayAnswer(t *trigger) bool {
	return t.Request.ID != s.ID && t.Request.Start <= s.Start+jitter && s.Time-t.Request.Time <= Memory
}

func (s *search) hasLinkFrom(t *trigger) bool {
	return slices.ContainsFunc(s.links, func(l link) bool { return l.from == &t.Candidate })
}

// isNear reports whether a trigger is close enough for a name to tie it to a program that has written nothing of its kind.
func (s *search) isNear(t *trigger) bool {
	return !t.Request.IsChange() && (t.Request.Namespace == s.Namespace || t.Request.Namespace == "")
}

// wasServing reports whether a deletion is an aggregated apiserver's way of carrying out a request, as OpenShift's
// deletes a namespace when it is asked to delete the project.
func (s *search) wasServing(t *trigger) bool {
	by := t.Request
	return by.Verb == "delete" && t.Object.Name == s.object.Name && by.Start < s.Start && s.Time < by.Time && by.Actor.User != s.Actor.User
}

// forEachTied visits the triggers whose objects the deleted object points to, the strongest ties first.
func (r *Resolver) forEachTied(s *search, visit func(*trigger, record.Evidence)) {
	ts := &r.triggers
	visitOwner := func(owner *record.Owner, tie record.Evidence) {
		if owner == nil {
			return
		}
		for _, t := range ts.named(s.Scope(), record.MarkOf(owner.Name)) {
			switch {
			case t.Request.Group != owner.Group || t.Object.UID != 0 && t.Object.UID != owner.UID:
			case tie == ownerUID && t.Object.UID == 0:
				visit(t, ownerName)
			default:
				visit(t, tie)
			}
		}
	}
	visitAll := func(list []*trigger, tie record.Evidence) {
		for _, t := range list {
			// An object that lists what it holds knows better than a namespace's name.
			if tie != namespaceName || len(t.holds()) == 0 {
				visit(t, tie)
			}
		}
	}
	visitOwner(s.object.Owner, ownerUID)
	for _, definition := range ts.ofWholeKind[s.Resource] {
		if definition.isDefinition() {
			visitOwner(definition.Object.Owner, ownedDefinition)
		}
	}
	for _, mark := range s.object.Extra().Marks {
		visitAll(ts.named(s.Scope(), mark), tracked)
	}
	visitAll(ts.byHeld[record.ListedMark(s.Scope(), s.object.Name)], listed)
	if s.Resource != "namespaces" {
		for part := range namesWithin(s.object.Name) {
			visitAll(ts.named(s.Namespace, record.MarkOf(part)), sharedName)
		}
	}
	visitAll(ts.named(s.Scope(), record.MarkOf(s.Namespace)), namespaceName)
}

// dropSuperseded keeps, of the requests on one object, those that say most. A deletion explains more than a
// change does, and someone else's change more than the program's own.
func (s *search) dropSuperseded() {
	weight := func(r *record.Request) int {
		switch {
		case !r.IsChange():
			return 2
		case r.Actor.User != s.Actor.User:
			return 1
		}
		return 0
	}
	if len(s.links) < 2 {
		return
	}
	objectOf := func(l link) uint64 {
		return record.ObjectKey(l.from.Request.Resource, l.from.Request.Namespace, l.from.Object.Name)
	}
	most, mostOfAll := map[uint64]int{}, 0
	for _, l := range s.links {
		most[objectOf(l)], mostOfAll = max(most[objectOf(l)], weight(l.from.Request)), max(mostOfAll, weight(l.from.Request))
	}
	// The program's own change only says where to look, and must not be a rival of whoever set it off.
	s.links = slices.DeleteFunc(s.links, func(l link) bool { return weight(l.from.Request) < max(most[objectOf(l)], min(mostOfAll, 1)) })
}

// findTriggerByTime weighs the latest deletions of one kind, to which the deleted object does not point.
func (r *Resolver) findTriggerByTime(s *search, kind kindWork, most int) {
	list := r.triggers.byKind[kind.Resource]
	var fitted, passedOver *record.Actor
	for _, t := range slices.Backward(list[firstAfter(list, s.Time-Memory):firstAfter(list, s.Start+jitter)]) {
		by := t.Request.Actor
		switch {
		case by == passedOver: // A backlog is thousands of requests by one client.
		case t.Request.IsChange() || !s.mayAnswer(t):
		case fitted != nil && by.Is(fitted) && (most == 0 || !by.IsProgram()):
			// A person's other requests would add nothing. A program's may have had different people behind them.
			passedOver = by
		case most == 0:
			if fitted != nil && len(s.links) > 0 && s.links[0].rank() == timing {
				s.trustsFrom = max(s.trustsFrom, name) // Someone else's might have fitted too.
			}
			return
		default:
			if most--; !s.hasLinkFrom(t) && r.follows(s, t, kind, programStarted) {
				s.offer(&t.Candidate, programStarted)
				fitted, passedOver = by, nil
			}
		}
	}
}

// follows reports whether a deletion was the program's answer to a trigger. The numbers are those of
// the cases at the top of this file.
func (r *Resolver) follows(s *search, t *trigger, kind kindWork, tie record.Evidence) bool {
	work, strength, age := r.workFor(s, t, kind), kinds[tie].rank, s.Time-t.Request.Time
	isOwn := t.Request.Actor.User == s.Actor.User
	switch {
	case work.over: // Case 1.
		return false
	case t.Request.IsChange(): // Case 2.
		return (!isOwn || strength >= reference) && (kind.Tends || work.hasWritten) && age <= ShortWork && r.startedWithin(s, t, soon)
	case strength == proof, tie == ownerName, tie == ownedDefinition: // Case 3.
		return true
	case work.hasWritten || kind.Tends && !t.Object.GoneAtOnce: // Case 4.
		return r.followsWhileHeld(s, t, work, strength)
	case kind.Tends && strength > timing: // Case 5.
		return age <= ShortWork && r.startedWithin(s, t, soon)
	case kind.Tends: // Case 5, with no tie.
		return age <= soon && r.startedWithin(s, t, atOnce) && r.nothingElseFits(s, t)
	}
	// Case 6 is an operator that uses neither finalizers nor owner references.
	return (tie == sharedName || tie == tracked || tie == listed) && kube.IsServiceAccount(s.Actor.User) && !isOwn &&
		age <= ShortWork && r.startedWithin(s, t, atOnce) && r.wasIdle(s, t)
}

// followsWhileHeld is case 4: the deleted object waits for the program to remove a finalizer.
func (r *Resolver) followsWhileHeld(s *search, t *trigger, work work, strength rank) bool {
	// Without bodies, any write may be the one that removed the finalizer. So the program is known to
	// have been at work only up to its last write, and before its first it is given ShortWork to begin.
	isRecent := s.Time-t.Request.Time <= ShortWork
	switch {
	case strength >= reference && isRecent:
		return true
	case !work.unfinished && (work.hasWritten || !isRecent):
		return false
	}
	return strength > timing || r.startedWithin(s, t, soon) && r.nothingElseFits(s, t)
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

func (r *Resolver) workFor(s *search, t *trigger, kind kindWork) work {
	start := t.Request.Start
	if t.isWholeKind() {
		return work{hasWritten: kind.LastWrite >= start, unfinished: kind.LastWrite >= s.Start}
	}
	known, _ := r.programs.objects.Get(t.object)
	lastWrite := lastWriteBy(&known, s.Actor.User, start)
	w := work{hasWritten: lastWrite >= start && !t.Object.GoneAtOnce, over: start < known.Created && known.Created < s.Start}
	if !t.Request.IsChange() {
		w.unfinished = w.hasWritten && (lastWrite >= s.Start || known.Held >= lastWrite)
		w.over = w.over || !t.Object.GoneAtOnce && start < known.Released && known.Released < s.Start
	}
	return w
}

func (r *Resolver) startedWithin(s *search, t *trigger, limit record.Time) bool {
	return s.Start <= t.Request.Time+limit || r.programs.deletedBetween(s.Actor.User, t.Request.Start, t.Request.Time+limit)
}

// wasIdle reports whether the program was not deleting for reasons of its own when the trigger came.
func (r *Resolver) wasIdle(s *search, t *trigger) bool {
	start := t.Request.Start
	if !r.programs.deletedBetween(s.Actor.User, start-atOnce, start-slot) {
		return true
	}
	// It may have been answering an earlier trigger, as when someone deletes several objects in a row.
	list := r.triggers.byKind[t.kind()]
	return slices.ContainsFunc(list[firstAfter(list, start-ShortWork):firstAfter(list, start-1)], func(earlier *trigger) bool { return !earlier.Request.IsChange() })
}

// nothingElseFits guards a link that rests on time alone.
func (r *Resolver) nothingElseFits(s *search, t *trigger) bool {
	if 0 < len(t.holds()) && len(t.holds()) < record.MaxHolds {
		return false // It lists all that it holds, and this is not among it.
	}
	if !t.isWholeKind() {
		// The deleted object may point to another object that the program looks after.
		for _, mark := range append([]record.Mark{record.MarkOf(s.Namespace)}, s.object.Extra().Marks...) {
			if _, known := r.programs.objects.Get(objectKey(t.Request.Resource, t.Request.Namespace, mark)); known {
				return false
			}
		}
	}
	return r.wasIdle(s, t)
}
