package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// maxDepth is how many levels of a cascade are indented. Deeper ones are shown at this level.
	maxDepth = 6
	// maxPause is the longest pause within one group. After a longer one a new group starts.
	maxPause = 5 * time.Minute
)

// group is a set of like objects that went at about the same time, for the same kind of cause.
type group struct {
	depth   int
	objects []*incident.Object // oldest first, never empty
	// causes are the changed objects behind a group at depth 0, such as a Deployment that was scaled
	// down. They are not among the incident's objects, since they were not removed.
	causes []incident.Ref
}

// likeness is what the objects of a group have in common.
type likeness struct {
	resource, deletedBy, causeResource string
	fate                               incident.Fate
}

// folder arranges an incident's objects under their causes.
type folder struct {
	label func(user string) string
	// children holds, by their cause, the objects that have no place yet.
	children map[incident.Ref][]*incident.Object
}

// fold arranges objects into cascades. A cascade is a group at depth 0 followed by all that it caused,
// depth first. Every object is in exactly one group.
//
// For example, alice deletes Deployments a and b, and makes b again. Each had a ReplicaSet and 20 pods:
//
//	depth 0: deployment a (gone)        depth 0: deployment b (back)
//	depth 1:   1 replicaset             depth 1:   1 replicaset
//	depth 2:     20 pods                depth 2:     20 pods
//
// Had both stayed gone, there would be one cascade of 2 deployments, 2 replicasets and 40 pods.
func fold(objects []incident.Object, label func(user string) string) [][]group {
	f := folder{label: label, children: map[incident.Ref][]*incident.Object{}}
	isRemoved := removedCauses(objects)
	roots := make([]*incident.Object, 0, len(objects))
	for i := range objects {
		if o := &objects[i]; o.Cause != nil && isRemoved[*o.Cause] {
			f.children[*o.Cause] = append(f.children[*o.Cause], o)
		} else {
			roots = append(roots, o)
		}
	}
	cascades := f.cascades(roots)

	// Objects that name each other as their cause are below no root, so they become roots themselves.
	var left []*incident.Object
	for i := range objects {
		if o := &objects[i]; o.Cause != nil && f.children[*o.Cause] != nil {
			left = append(left, o)
		}
	}
	clear(f.children)
	return append(cascades, f.cascades(left)...)
}

// removedCauses says of each cause of the objects whether it is among them itself.
func removedCauses(objects []incident.Object) map[incident.Ref]bool {
	causes := map[incident.Ref]bool{}
	for i := range objects {
		if cause := objects[i].Cause; cause != nil {
			causes[*cause] = false
		}
	}
	for i := range objects {
		if _, isCause := causes[objects[i].Ref]; isCause {
			causes[objects[i].Ref] = true
		}
	}
	return causes
}

func (f *folder) cascades(roots []*incident.Object) [][]group {
	var all [][]group
	for _, root := range f.groups(roots, 0) {
		root.causes = distinctCauses(root.objects)
		all = append(all, f.descend(nil, root))
	}
	return all
}

// descend appends a group, and then the groups that it caused.
func (f *folder) descend(cascade []group, parent group) []group {
	cascade = append(cascade, parent)
	if parent.depth == maxDepth {
		return cascade
	}
	caused := f.takeChildren(nil, parent.objects...)
	if parent.depth == maxDepth-1 {
		for i := 0; i < len(caused); i++ {
			caused = f.takeChildren(caused, caused[i])
		}
	}
	for _, child := range f.groups(caused, parent.depth+1) {
		cascade = f.descend(cascade, child)
	}
	return cascade
}

// takeChildren appends the objects that the parents caused, unless they already have a place.
func (f *folder) takeChildren(caused []*incident.Object, parents ...*incident.Object) []*incident.Object {
	for _, parent := range parents {
		caused = append(caused, f.children[parent.Ref]...)
		delete(f.children, parent.Ref)
	}
	return caused
}

// groups sorts objects into groups of like ones, ordered by when each group began.
func (f *folder) groups(objects []*incident.Object, depth int) []group {
	slices.SortFunc(objects, oldestFirst)
	labels := map[string]string{} // by user
	like := func(o *incident.Object) likeness {
		if labels[o.DeletedBy] == "" {
			labels[o.DeletedBy] = f.label(o.DeletedBy)
		}
		l := likeness{resource: o.Resource, deletedBy: labels[o.DeletedBy], fate: o.Fate}
		if depth == 0 && o.Cause != nil {
			l.causeResource = o.Cause.Resource
		}
		return l
	}
	var all []group
	for _, run := range runs(objects, like, func(o *incident.Object) time.Time { return o.DeletedAt }) {
		all = append(all, group{depth: depth, objects: run})
	}
	return all
}

// runs splits items, which are oldest first, into runs that share a key and have no long pause.
func runs[T any, K comparable](items []T, key func(T) K, when func(T) time.Time) [][]T {
	var all [][]T
	latest := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, known := latest[k]
		if !known || when(item).Sub(when(all[i][len(all[i])-1])) > maxPause {
			i, latest[k] = len(all), len(all)
			all = append(all, nil)
		}
		all[i] = append(all[i], item)
	}
	return all
}

func distinctCauses(objects []*incident.Object) []incident.Ref {
	var causes []incident.Ref
	for _, o := range objects {
		if o.Cause != nil {
			causes = append(causes, *o.Cause)
		}
	}
	slices.SortFunc(causes, compareRefs)
	return slices.Compact(causes)
}

func oldestFirst(a, b *incident.Object) int {
	if order := a.DeletedAt.Compare(b.DeletedAt); order != 0 {
		return order
	}
	return compareRefs(a.Ref, b.Ref)
}

func compareRefs(a, b incident.Ref) int {
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
