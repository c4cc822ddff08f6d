package harm

import (
	"cmp"
	"fmt"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const evictionsWithin = 30 * record.Minute

var (
	evictionsOfParty = limit{"evictions", 50, evictionsWithin, "its party evicted over 50 pods in half an hour"}
	evictionsOfSet   = limit{"set", 2, 10 * record.Second, "three pods of one StatefulSet or custom resource went within ten seconds"}
	// unmovedOfParty is over when a party's drains leave pods with nowhere to go.
	unmovedOfParty = limit{name: "unmoved", most: 9, within: 5 * record.Minute}
)

// isMoved decides every eviction, where the log shows scheduling.
func (j *Judge) isMoved(t *trial, s *subject) bool {
	if s.Subresource != "eviction" || s.life.RunsOnce && s.life.MadeBy(t.party) {
		return false
	}
	t.topics.Add(inventory.WhatIsShown, inventory.FamilyOf(s.Namespace, s.object.Name))
	// A cluster's first scheduling may be that of this very pod's replacement.
	if !j.Inventory.Shows(inventory.Scheduling, s.Time+record.Minute) {
		return s.decide("", "the log does not show pods being scheduled, so whether it was replaced is unknown")
	}

	j.count(evictionsOfParty, t.party, s.Time, s.key())
	var set string
	if name := kube.StatefulSetOf(s.object.Name); name != "" || j.Inventory.OwnerOf(s.Request, s.object.Name) != 0 {
		set = fmt.Sprint(s.Namespace, "/", cmp.Or(record.MarkOf(name), j.Inventory.OwnerOf(s.Request, s.object.Name)))
		j.count(evictionsOfSet, set, s.Time, s.key())
	}
	isReplaced := j.Inventory.ReplacedWithin(s.Request, s.object.Name, FullWaitTime) != 0
	if !isReplaced && t.waited == FullWait {
		j.count(unmovedOfParty, t.party, s.Time, s.key())
	} else if !isReplaced {
		s.waitsFor = FullWait
	}
	switch {
	case j.isOver(t, evictionsOfParty, t.party, s.Time):
		return s.decide("", evictionsOfParty.reason)
	case set != "" && j.isOver(t, evictionsOfSet, set, s.Time):
		return s.decide("", evictionsOfSet.reason)
	case isReplaced:
		return s.decide(record.Moved, "its replacement was scheduled within two minutes")
	case t.waited < FullWait:
		return s.decide(record.Undecided, "its replacement may still be scheduled in time")
	}
	return s.decide("", "no replacement was scheduled within two minutes")
}

// isStranded reports whether a node went with pods still on it, or after a drain whose pods found no other.
func (j *Judge) isStranded(t *trial, s *subject) bool {
	return j.under(t, s)&lossUnder != 0 || j.isOver(t, unmovedOfParty, t.party, s.Time)
}
