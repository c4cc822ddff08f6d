package restore

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore/diff"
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
	// made has the objects that did not exist at At, with who made each and when.
	made map[Key]string
	// written has the objects that have been written since, and nodes has each node's latest body.
	written map[Key]bool
	nodes   map[Key]*snapshot
}

// readingLag is how long after a write the daemon may read its result from the cluster. A cloud's events come minutes late.
const readingLag = 15 * time.Minute

// tellsOfThePast reports whether the body of a change is of use to a question about an earlier time.
func (c *Change) tellsOfThePast(at time.Time) bool {
	return c.Detail == Whole && (c.Key.Resource == kube.Nodes || c.Action == Found && c.Time.Sub(at) <= readingLag)
}

func (c *Cluster) addLater(change *Change) {
	if c.later.gone == nil {
		c.later = afterwards{map[Key]bool{}, map[Key]time.Time{}, map[Key]string{}, map[Key]bool{}, map[Key]*snapshot{}}
	}
	key, o := change.Key, c.find(change.Key)
	_, seen := c.later.firstSeen[key]
	if o == nil && key.Name != "" && !seen && !c.later.gone[key] && change.Action != Created && c.scope.selects(key) && !key.Is(kube.Managed) {
		c.later.firstSeen[key] = change.Time
	}
	if change.Action == Created && !c.later.gone[key] && !seen && (o == nil || o.deletion != nil) && c.scope.selects(key) && !key.Is(kube.Managed) {
		c.later.made[key] = byWhom(change.Time, change.User)
	}
	switch {
	case key.Resource == kube.Nodes && change.whole.packed != nil:
		c.later.nodes[key] = change.snapshot()
	case change.Action == Found && change.whole.packed != nil && o != nil && (o.whole == nil || !o.changedAt.IsZero()) && !c.later.written[key] &&
		(o.replacedAt.IsZero() || !o.replacedAt.Before(change.Time)) && !change.startsAnother(o.uid(), time.Time{}):
		// This is the result of the last write before At, which was read only afterwards.
		o.see(change, change.snapshot())
		o.replacedAt = time.Time{}
	}
	if o != nil && change.Action != Found && change.Action != Read {
		c.later.written[key] = true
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
		if !p.scope.selects(o.Key) || o.deletion != nil || !p.isNamed(o) && p.isAutomatic(o) {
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
		case isGone && o.Resource == kube.Nodes:
			p.cannot(o, "it has been deleted since, and only its kubelet can register it again")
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
		if o := (&object{Key: key}); p.isNamed(o) || !p.isAutomatic(o) {
			p.cannot(o, "%s has no version of it from before %s. kubewitness activity --diff shows what the writes since have set", p.source, when(p.later.firstSeen[key]))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.later.made), compareKeys) {
		if o := (&object{Key: key}); p.isNamed(o) || !p.isAutomatic(o) {
			p.cannot(o, "it did not exist then: it was made %s. To undo that, delete it", p.later.made[key])
		}
	}
	if len(p.Manifests) > 0 {
		p.Notes = append(p.Notes, "to undo a change to an object that still exists, use kubectl replace -f -. kubectl apply would leave a field that was added")
	}
	p.sumUp()
}

// isNamed reports whether an object was asked for in so many words, and not only as a part of something.
func (p *planner) isNamed(o *object) bool {
	return p.scope.Name != "" || o.Resource == kube.Nodes && p.scope.Resource != ""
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
		if o.Resource == kube.Nodes {
			keepNodesOwn(doc, parseDocument(cmp.Or(p.later.nodes[o.Key], o.whole).body()))
		}
		return withReplicas(doc, o.replicas)
	})
}

// keepNodesOwn takes from a node's latest version what the node and its agents keep up to date. An old taint
// for a passing condition would evict its pods, and without a driver's annotation no volume would attach.
func keepNodesOwn(then, latest document) {
	for _, kind := range []string{"labels", "annotations"} {
		old := then.child("metadata").child(kind)
		maps.DeleteFunc(old, func(key string, _ any) bool { return diff.IsNodesOwn(key) })
		for key, value := range latest.child("metadata").child(kind) {
			// Agents write annotations of every name, in requests that policies leave out.
			if diff.IsNodesOwn(key) || kind == "annotations" && old[key] == nil {
				old[key] = value
			}
		}
		then.child("metadata")[kind] = old
	}
	spec := latest.child("spec")
	spec.remove("unschedulable", "taints")
	if then.child("spec")["unschedulable"] == true {
		spec["unschedulable"] = true
	}
	// Kubernetes puts back the taints of the conditions that still hold.
	taints, _ := then.child("spec")["taints"].([]any)
	if taints = slices.DeleteFunc(taints, diff.IsConditionTaint); len(taints) > 0 {
		spec["taints"] = taints
	}
	then["spec"] = spec
}
