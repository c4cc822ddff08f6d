package restore

import (
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/kube"
)

// A query with At gives objects as they were. One that still exists is put back with kubectl replace, so
// it keeps what the apiserver and controllers had set: without that, the replacement would be refused or
// would orphan it. One that has been deleted since is written as any lost object is.

// afterwards is what the changes after At say.
type afterwards struct {
	// gone has the objects and namespaces that have been deleted, or made anew.
	gone map[Key]bool
	// firstSeen has the objects that may have existed at At, and are known only from later.
	firstSeen map[Key]time.Time
}

func (c *Cluster) addLater(change *Change) {
	if c.later.gone == nil {
		c.later = afterwards{map[Key]bool{}, map[Key]time.Time{}}
	}
	key, o := change.Key, c.find(change.Key)
	_, seen := c.later.firstSeen[key]
	if o == nil && key.Name != "" && !seen && !c.later.gone[key] && change.Action != Created && c.scope.selects(key) && !key.Is(kube.Managed) {
		c.later.firstSeen[key] = change.Time
	}
	uid := ""
	if o != nil {
		uid = o.uid()
	}
	if change.IsDeletion() && change.LabelSelector+change.FieldSelector == "" || change.startsAnother(uid, time.Time{}) {
		c.later.gone[key] = true
	}
}

func (p *planner) planPast(all []*object) {
	for _, o := range all {
		if !p.scope.selects(o.Key) || o.deletion != nil || p.scope.Name == "" && p.isAutomatic(o) {
			continue
		}
		o.noteMissingVersion(p.scope.At)
		isGone := p.later.gone[o.Key] || p.later.gone[namespaceKey(o.Namespace)] || p.later.gone[definitionKey(o.Resource)] ||
			p.later.gone[Key{Resource: o.Resource, Namespace: o.Namespace}]
		switch {
		case o.last != nil && o.last.controllerOwner() != nil && (p.scope.Name == "" || o.whole == nil):
			p.remade = append(p.remade, o.String())
		case o.Resource == kube.Secrets:
			p.cannot(o, "the data of a Secret is never kept")
		case o.whole == nil:
			p.cannot(o, "%s has no body of it from then", p.source)
		case !o.changedAt.IsZero():
			p.cannot(o, "%s has no body of the change at %s. The version before that is from %s", p.source, when(o.changedAt), when(o.whole.time))
		case o.Is(kube.Managed) && hasFinished(o):
		case isGone && (o.Resource == kube.Claims || o.Resource == kube.Volumes):
			p.cannot(o, "it has been deleted since, and what became of its data decides how to put it back; restore it without --at")
		case p.isUsable(o):
			p.printPast(o, isGone)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.later.firstSeen), compareKeys) {
		if o := (&object{Key: key}); !p.isAutomatic(o) {
			p.cannot(o, "%s first has it at %s", p.source, when(p.later.firstSeen[key]))
		}
	}
	if len(p.Manifests) > 0 {
		p.Notes = append(p.Notes, "to undo a change to an object that still exists, use kubectl replace -f -. kubectl apply would leave a field that was added")
	}
	p.sumUp()
}

func (p *planner) printPast(o *object, isGone bool) {
	comment := "as it was at " + when(p.scope.At)
	if isGone {
		p.warn(o, "it has been deleted since; if it is still gone, put it back with kubectl apply")
		p.print(o, comment, func() document { return withReplicas(manifestOf(o), o.replicas) })
		return
	}
	p.print(o, comment, func() document {
		doc := parseDocument(o.whole.body())
		doc["apiVersion"], doc["kind"] = o.whole.apiVersion, o.whole.Kind
		doc.remove("status", "@type")
		doc.child("metadata").remove("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
		return withReplicas(doc, o.replicas)
	})
}
