package inventory

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// This file says what a namespace or a definition held. Their objects go with no events of their own, or with
// one whose list the log leaves out.

func wasThere(o *snapshot.Object, t record.Time) bool {
	if o.Made > t {
		return o.MadeBefore != 0 && o.Gone < o.MadeBefore
	}
	return o.Gone <= o.Made || o.Gone > t
}

// Contents gives the names of the objects of a request's resource that its namespace held at that request, in order.
func (inv *Inventory) Contents(r *record.Request) (names []string) {
	if i, known := inv.groups[groupKey(r.Resource, r.Namespace)]; known {
		for j := range inv.Groups[i].Objects {
			if o := &inv.Groups[i].Objects[j]; wasThere(o, r.Time) {
				names = append(names, o.Name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// Holds reports whether one object is among those that Contents would give.
func (inv *Inventory) Holds(r *record.Request, name string) bool {
	o := inv.find(record.ObjectKey(r.Resource, r.Namespace, name))
	return o != nil && wasThere(o, r.Time)
}

// ObjectsOf is the topic of which objects a custom resource has.
func ObjectsOf(resource string) topic.Topic { return topic.Of("objects of", resource).Broad() }

// announceObject tells of the first write that is seen to a custom object. That may be the removal of its
// finalizer, after its definition was deleted.
func (inv *Inventory) announceObject(r *record.Record) {
	from := r.Time
	if !r.Write.Created {
		from -= record.Minute
	}
	inv.news.Announce(ObjectsOf(r.Resource), from)
}

// OfKind gives the namespaces in which objects of a resource are known, in order. It also counts those that
// were there at some time, and established ones that went just before it, as they do when an operator is taken away.
func (inv *Inventory) OfKind(resource string, t record.Time) (namespaces []string, count int) {
	for _, g := range inv.Groups {
		if g.Resource != resource {
			continue
		}
		namespaces = append(namespaces, g.Namespace)
		for i := range g.Objects {
			if o := &g.Objects[i]; wasThere(o, t) || o.EstablishedGone != 0 && o.Gone <= t && t-o.Gone < keepGone/2 {
				count++
			}
		}
	}
	slices.Sort(namespaces)
	return namespaces, count
}

// KnowsContents reports whether the log has shown all that a deleted namespace or definition held. That takes
// its creation, and the name of each object that was made since.
func (inv *Inventory) KnowsContents(r *record.Request, name string) bool {
	o := inv.find(record.ObjectKey(r.Resource, "", name))
	if o == nil || !inv.ShowsCreates("secrets", r.Time) && !inv.lifeAt(o, r.Time).Young {
		return false
	}
	made := o.Made
	if made > r.Time {
		made = o.MadeBefore
	}
	if made <= inv.ForgotAt {
		return false
	}
	if r.Resource != "namespaces" {
		return !slices.ContainsFunc(inv.Groups, func(g *snapshot.Group) bool { return g.Resource == name && g.UnnamedAt > made })
	}
	// A sweep lists the objects of any other resource.
	return !slices.ContainsFunc([]string{"secrets", "configmaps"}, func(resource string) bool {
		i, known := inv.groups[groupKey(resource, name)]
		return known && inv.Groups[i].UnnamedAt > made
	})
}
