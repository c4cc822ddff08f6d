package harm

import (
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// Finished work and records are known by what goes with them. So each deletion is noted under every step of its
// chain, and a step's verdict is looked at again when something new is found under it.

// What has been found under a deletion.
const (
	finishedUnder uint8 = 1 << iota
	// lossUnder is a running pod or something established. Under a node, a DaemonSet's pod is neither.
	lossUnder
)

const (
	maxUnder     = 65_536
	maxWorkKinds = 1024
)

func (s *subject) deletionKey() uint64 { return record.Hash(s.ID, s.object.Name) }

func (s *subject) holdsPodsOnly() bool { return s.Resource == "jobs" || s.Resource == "replicasets" }

// isUnheld reports whether the log shows that no finalizer held the object.
func (s *subject) isUnheld() bool {
	return s.object.GoneAtOnce || s.object.Described && len(s.object.Extra().Finalizers) == 0
}

func (j *Judge) under(t *trial, s *subject) uint8 {
	t.topics.Add(topic.OfKey("under", s.deletionKey()))
	found, _ := j.Under.Get(s.deletionKey())
	return found
}

// foundAs says what a deletion amounts to under another.
func foundAs(s *subject) uint8 {
	switch {
	case s.object.Finished:
		return finishedUnder
	case s.Resource == "pods":
		return lossUnder
	case s.isYoung, s.holdsPodsOnly(), s.Resource == "controllerrevisions", kube.IsBookkeeping(s.Group, s.Plural()), isPodsOwnClaim(s),
		s.mayBeWorkspace, s.Resource == volumes, kube.Custom(s.Group) && s.isUnheld():
		return 0 // It is nothing by itself, or is judged by what goes with it in turn.
	}
	return lossUnder
}

// noteUnder notes a deletion under those that led to it.
func (j *Judge) noteUnder(s *subject) {
	found := foundAs(s)
	for child := s; child.parent != nil && found != 0; child = child.parent {
		above := child.parent
		if !child.isOwned {
			found &^= finishedUnder // Time alone must not excuse a bystander's deletion.
		}
		isLeftOnNode := above.Resource == "nodes" && s.Actor.Controller == kube.PodGarbageCollector && (s.object.Owner == nil || s.object.Owner.Kind != "DaemonSet")
		if !isLeftOnNode && !above.holdsPodsOnly() && !kube.Custom(above.Group) {
			continue
		}
		if known, _ := j.Under.Get(above.deletionKey()); known|found != known {
			j.Evict("harm", j.Under.Put(above.deletionKey(), known|found, maxUnder))
			j.News.Announce(topic.OfKey("under", above.deletionKey()), above.Start)
		}
		if found == finishedUnder && kube.Custom(above.Group) {
			j.Evict("harm", j.WorkKinds.Put(above.Resource, true, maxWorkKinds))
		}
	}
}

func (j *Judge) isRecord(t *trial, s *subject) bool {
	if !kube.Custom(s.Group) || !kube.IsServiceAccount(s.Actor.User) || !s.Actor.IsProgram() {
		return false
	}
	t.topics.Add(inventory.WritersOf(s.Resource))
	isKnown := len(j.KnownRecords) > 0 && text.GlobAny(j.KnownRecords, s.Resource)
	owner := s.object.Owner
	switch {
	case j.under(t, s)&lossUnder != 0 || len(s.object.Extra().Finalizers) > 0:
		return false
	case isKnown:
		return s.decide(record.Records, "its kind is on the list of known records")
	case !s.isUnheld():
		return false
	case j.Inventory.IsOwnKind(s.Request):
		return s.decide(record.Records, "the same program makes that kind, and no person or GitOps tool writes it")
	case s.life.Young && owner != nil && owner.Group == s.Group && !j.Inventory.IsDeployed(s.Request):
		return s.decide(record.Records, "a program had just made it for another object of the same program's")
	}
	return false
}

func (j *Judge) isFinishedWork(t *trial, s *subject) bool {
	if s.isPartOfLoss() || s.object.Name == "" || !s.holdsPodsOnly() && !kube.Custom(s.Group) {
		return false
	}
	switch found := j.under(t, s); {
	case found&lossUnder != 0:
		s.reason = "a running pod or something established went with it"
		return false
	case found&finishedUnder != 0:
		return s.decide(record.FinishedWork, "only finished pods went with it")
	case s.holdsPodsOnly():
		t.topics.Add(inventory.WhatIsShown)
		return j.Inventory.Shows(inventory.Collecting, s.Time+record.Minute) && s.decide(record.FinishedWork, "no running pod went with it")
	}
	return false
}

// mayBeWorkspace reports whether a claim may be the working space of a run that began before the log did. It is
// new by its own timestamp, and went with a custom resource that a program deleted, other than a GitOps tool.
func mayBeWorkspace(s *subject, inv *inventory.Inventory) bool {
	run := s.parent
	return s.object.LooksNew && !s.isYoung && run != nil && s.isOwned && s.Actor.Controller == kube.GarbageCollector && kube.Custom(run.Group) &&
		run.Actor.IsProgram() && !inv.IsDeployer(run.Actor) && !inv.Knows(s.Request, s.object.Name)
}

// isWorkspace decides such a claim, and its volume, once only finished pods are seen to have gone with the run.
func (j *Judge) isWorkspace(t *trial, s *subject) bool {
	switch parent := s.parent; {
	case s.Resource == volumes && parent != nil && parent.mayBeWorkspace && parent.harmless != "":
		s.waitsFor = parent.waitsFor
		return s.decide(parent.harmless, parent.reason)
	case !s.mayBeWorkspace || s.isPartOfLoss():
		return false
	case j.under(t, parent) == finishedUnder:
		return s.decide(record.FinishedWork, "it was the working space of a run whose pods had finished")
	case t.waited < Glance:
		s.waitsFor = Glance
		return s.decide(record.Undecided, "what goes with it may still show it to be finished work")
	}
	return false
}

// mayBeFinishedWork leaves a deletion undecided while the garbage collector has had no time to show what it held.
func (j *Judge) mayBeFinishedWork(t *trial, s *subject) bool {
	if s.isPartOfLoss() || s.reason != "" || s.object.Name == "" || !s.holdsPodsOnly() && (!kube.Custom(s.Group) || !s.isUnheld()) {
		return false
	}
	wait := Glance
	if _, holdsWork := j.WorkKinds.Get(s.Resource); holdsWork {
		wait = FullWait // The collector falls behind a pruner that deletes hundreds.
	}
	if t.waited >= wait {
		return false
	}
	s.waitsFor = wait
	return s.decide(record.Undecided, "what goes with it may still show it to be finished work")
}
