package inventory

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// A request that is missing proves something only if the log would have held it. Nothing in an event says what
// the policy leaves out, so a sort of request counts as shown from the first one on.

// Sorts of request. Any other is the creates of one resource by clients, under that resource's name.
const (
	// Scheduling is pods being given nodes, and Collecting the garbage collector's deletes.
	Scheduling = "scheduling"
	Collecting = "collecting"
	// everyCreate stands for clients' creates of all resources.
	everyCreate = "*"

	maxShown = 512
)

// WhatIsShown is the topic of which sorts of request the log holds.
var WhatIsShown = topic.Of("shown")

func (inv *Inventory) noteShownBy(write *record.Record) {
	sort := write.Resource
	switch {
	case write.Actor.Controller != "":
		return // A policy may log Kubernetes' controllers and leave out everyone else.
	case kube.ParseQualified(sort).Is(kube.Workload) && write.Subresource == "":
		// Every policy that logs a change to a workload logs its creation too. An apply is the same request for both.
	case !write.Write.Created:
		return
	case kube.Custom(write.Group), sort == "secrets", sort == claims, sort == "ingresses":
		// No built-in rule asks for these by name, so a policy that logs them logs creates in general.
		sort = everyCreate
	}
	inv.noteShown(sort, write.Time)
}

func (inv *Inventory) noteShown(sort string, t record.Time) {
	if since, known := inv.Shown[sort]; known && since <= t || !known && len(inv.Shown) >= maxShown {
		return
	}
	if inv.Shown == nil {
		inv.Shown = map[string]record.Time{}
	}
	inv.Shown[sort] = t
	inv.news.Announce(WhatIsShown, t-record.Minute)
}

// ShownBefore takes in the sorts that format 2 knew the log to hold, which had no times.
func (inv *Inventory) ShownBefore(sorts map[string]bool) {
	for _, sort := range slices.Sorted(maps.Keys(sorts)) {
		inv.noteShown(sort, record.Hour)
		inv.news.Take() // What was handed on before the upgrade stands.
	}
}

// Shows reports whether the log held some sort of request by a time.
func (inv *Inventory) Shows(sort string, by record.Time) bool {
	since, known := inv.Shown[sort]
	return known && since <= by
}

// ShowsCreates reports whether the log held the creates of a resource by a time.
func (inv *Inventory) ShowsCreates(resource string, by record.Time) bool {
	return inv.Shows(everyCreate, by) || inv.Shows(resource, by)
}

// SortsShown grows whenever the log is seen to hold one more sort of request.
func (inv *Inventory) SortsShown() int { return len(inv.Shown) }
