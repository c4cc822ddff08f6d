package inventory

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

const (
	maxScaledWorkloads = 65_536
	// maxFrontedNames bounds the names to which something is known to lead, and maxFrontsEach how many things lead to one.
	maxFrontedNames, maxFrontsEach = 200_000, 4
)

func (inv *Inventory) noteScaling(r *record.Record) {
	if r.Write.Scaling != record.WritesTemplate && r.Write.Scaling != record.RaisesCount {
		return
	}
	key, program := record.ObjectKey(r.Resource, r.Namespace, r.Name), record.MarkOf(r.Actor.User)
	s, _ := inv.Scalers.Get(key)
	switch {
	case r.Write.Scaling == record.RaisesCount:
		s.RaisedBy = program
	case s.TemplateBy[0] == program:
	case s.TemplateBy[0] == s.RaisedBy || s.TemplateBy[1] != s.RaisedBy:
		s.TemplateBy = [2]record.Mark{program, s.TemplateBy[0]}
	default:
		s.TemplateBy[0] = program // It must not be forgotten that the one who raises the count has written the template.
	}
	inv.evict("inventory-kinds", inv.Scalers.Put(key, s, maxScaledWorkloads))
}

// IsScaler reports whether a request's caller has raised that workload's count before, and never writes its template.
func (inv *Inventory) IsScaler(r *record.Request) bool {
	s, _ := inv.Scalers.Get(record.ObjectKey(r.Resource, r.Namespace, r.Name))
	program := record.MarkOf(r.Actor.User)
	return s.RaisedBy == program && !slices.Contains(s.TemplateBy[:], program) && !inv.IsDeployer(r.Actor)
}

// FrontsIn is the topic of the Services and routes of a namespace.
func FrontsIn(namespace string) topic.Topic { return topic.Of("fronts", namespace) }

func frontKey(namespace string, name record.Mark) uint64 { return record.Hash(uint64(name), namespace) }

// noteFront takes in what a Service or a route leads to. Each is also taken to lead to its own name, which
// is all that a log without bodies shows.
func (inv *Inventory) noteFront(r *record.Request, name string, serves []record.Mark, isPublic bool) {
	if !isPublic && len(serves) == 0 {
		return
	}
	front := snapshot.Front{Object: record.ObjectKey(r.Resource, r.Namespace, name), Name: record.MarkOf(name), IsPublic: isPublic}
	for _, served := range append(slices.Clip(serves), front.Name) {
		key := frontKey(r.Namespace, served)
		list, known := inv.Fronts[key]
		switch {
		case slices.Contains(list, front):
			continue
		case !known && len(inv.Fronts) >= maxFrontedNames:
			inv.makeRoomForFronts()
		case inv.Fronts == nil:
			inv.Fronts = map[uint64][]snapshot.Front{}
		}
		list = append(slices.DeleteFunc(list, func(f snapshot.Front) bool { return f.Object == front.Object }), front)
		inv.Fronts[key] = list[max(len(list)-maxFrontsEach, 0):]
		if isPublic {
			inv.news.Announce(FrontsIn(r.Namespace), r.Time-record.Minute)
		}
	}
}

// IsReachable reports whether requests from outside could reach a workload when a request deleted it.
func (inv *Inventory) IsReachable(r *record.Request, workload string) bool {
	// Whatever takes a workload apart may have taken its route a moment before.
	wasInUse := func(f snapshot.Front) bool {
		o := inv.find(f.Object)
		return o != nil && (wasThere(o, r.Time) || o.Gone <= r.Time && r.Time-o.Gone <= record.Minute)
	}
	isOpen := func(f snapshot.Front) bool { return f.IsPublic && wasInUse(f) }
	return slices.ContainsFunc(inv.Fronts[frontKey(r.Namespace, record.MarkOf(workload))], func(f snapshot.Front) bool {
		return isOpen(f) || wasInUse(f) && slices.ContainsFunc(inv.Fronts[frontKey(r.Namespace, f.Name)], isOpen)
	})
}

// tidyFronts forgets the fronts whose objects are no longer known.
func (inv *Inventory) tidyFronts() {
	for key, list := range inv.Fronts {
		if inv.Fronts[key] = slices.DeleteFunc(list, func(f snapshot.Front) bool { return inv.find(f.Object) == nil }); len(inv.Fronts[key]) == 0 {
			delete(inv.Fronts, key)
		}
	}
}

// makeRoomForFronts forgets what leads to a tenth of the names: those whose fronts were heard of longest ago.
func (inv *Inventory) makeRoomForFronts() {
	heardAt := make(map[uint64]record.Time, len(inv.Fronts))
	for key, list := range inv.Fronts {
		for _, f := range list {
			if o := inv.find(f.Object); o != nil {
				heardAt[key] = max(heardAt[key], o.Arrived)
			}
		}
	}
	keys := slices.SortedFunc(maps.Keys(inv.Fronts), func(a, b uint64) int { return cmp.Or(cmp.Compare(heardAt[a], heardAt[b]), cmp.Compare(a, b)) })
	keys = keys[:len(keys)/10]
	for _, key := range keys {
		delete(inv.Fronts, key)
	}
	inv.evict("inventory-fronts", len(keys))
}
