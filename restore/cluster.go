package restore

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubewitness/kubewitness/kube"
)

// Cluster follows the objects of one cluster through their changes. Its memory grows with the objects
// that the scope selects, and not with the changes: it holds one body of each, and nothing of the pods that
// controllers make.
type Cluster struct {
	scope *Scope
	// objects are by namespace first, with "" for those that are in none.
	objects map[string]map[Key]*object
	// unlisted holds the time of the last deletecollection whose objects the log does not name.
	unlisted map[sweep]time.Time
	// managedDeletions counts the deletions of selected objects that a controller had made.
	managedDeletions int
	// source is what the changes came from, as a plan calls it.
	source string
	// later has what happened after the scope's At, if it has one.
	later afterwards
}

// The sources of changes.
const theLog, theVault = "the log", "the vault"

// sweep is where a deletecollection was aimed. The resource is empty for a whole namespace.
type sweep struct {
	kube.Resource
	namespace string
	timedOut  bool
}

// NewCluster starts to follow a cluster.
func NewCluster(scope *Scope) *Cluster {
	return &Cluster{scope: scope, objects: map[string]map[Key]*object{}, unlisted: map[sweep]time.Time{}, source: theLog}
}

func (c *Cluster) find(k Key) *object { return c.objects[k.Namespace][k] }

// Add takes in a change. Changes must come in order of time.
func (c *Cluster) Add(change *Change) {
	c.scope.pack(change)
	switch {
	case !c.scope.At.IsZero() && change.Time.After(c.scope.At):
		c.addLater(change)
	case change.Action == PerhapsSwept:
		c.noteUnlisted(change)
	case change.Key.Name == "":
		c.sweepKnown(change)
	default:
		c.addTo(change.Key, change, change.snapshot())
	}
}

// addTo applies a change to one object, and to the others that share its fate.
func (c *Cluster) addTo(key Key, change *Change, seen *snapshot) {
	if key.Is(kube.Managed) && !c.isWorthFollowing(key, change, seen) {
		return
	}
	o := c.find(key)
	if o == nil {
		if !c.scope.follows(key, seen) {
			return
		}
		o = c.follow(key)
	}
	wasDeleted := o.deletion != nil
	if !c.scope.At.IsZero() {
		o.noteMissingVersion(change.Time.Add(-time.Nanosecond))
	}
	o.apply(change, seen)
	switch {
	case o.deletion != nil && !wasDeleted:
		c.markContents(o)
	case change.Action == Created:
		c.reviveContainers(o, change.Time)
	}
	if key.Resource == kube.Volumes && seen != nil && seen.Spec.ClaimRef != nil && seen.Status.Phase == "Bound" {
		c.follow(Key{kube.Claims, seen.Spec.ClaimRef.Namespace, seen.Spec.ClaimRef.Name})
	}
}

// follow returns the object of a key, and starts to follow it if it is new.
func (c *Cluster) follow(key Key) *object {
	if o := c.find(key); o != nil {
		return o
	}
	o := &object{Key: key}
	for _, container := range c.containersOf(key) {
		o.markDeleted(container.deletion)
	}
	if c.objects[key.Namespace] == nil {
		c.objects[key.Namespace] = map[Key]*object{}
	}
	c.objects[key.Namespace][key] = o
	return o
}

// workloadsByKind are the owners that are worth knowing of, even if only what they own shows them.
var workloadsByKind = map[string]kube.Resource{"Deployment": kube.Deployments, "StatefulSet": kube.StatefulSets, "DaemonSet": kube.DaemonSets, "CronJob": kube.CronJobs}

// isWorthFollowing judges a pod, a ReplicaSet or a Job. Those that controllers make come and go all
// day, and are never restored, so they are not kept.
func (c *Cluster) isWorthFollowing(key Key, change *Change, seen *snapshot) bool {
	if seen == nil {
		// Nothing says who made it. It counts as lost only if it is asked for by name, or a person deleted it.
		// The vault would have the body of one that no controller made.
		return c.find(key) != nil || c.scope.Name != "" || change.Action == Deleted && c.source == theLog && !strings.HasPrefix(change.User, "system:")
	}
	owner := seen.controllerOwner()
	if owner == nil || c.scope.Name != "" {
		return true
	}
	delete(c.objects[key.Namespace], key)
	if change.Action == Deleted || change.Action == Swept {
		c.managedDeletions++
	}
	ownerKey := Key{workloadsByKind[owner.Kind], key.Namespace, owner.Name}
	if ownerKey.Resource.Name != "" && strings.HasPrefix(owner.APIVersion, ownerKey.Group+"/") && c.scope.selects(ownerKey) {
		c.follow(ownerKey)
	}
	return false
}

// containersOf returns the namespace and the definition that an object cannot outlive, where they are known.
func (c *Cluster) containersOf(key Key) []*object {
	var containers []*object
	for _, k := range []Key{namespaceKey(key.Namespace), definitionKey(key.Resource)} {
		if o := c.find(k); o != nil {
			containers = append(containers, o)
		}
	}
	return containers
}

// markContents marks what goes with a namespace or a definition. The log need not name those objects
// again: a namespace's are deleted in bulk, and a definition's with no event at all.
func (c *Cluster) markContents(container *object) {
	switch container.Resource {
	case kube.Namespaces:
		for _, o := range c.objects[container.Name] {
			o.markDeleted(container.deletion)
		}
	case kube.Definitions:
		name, group, _ := strings.Cut(container.Name, ".")
		for _, inNamespace := range c.objects {
			for _, o := range inNamespace {
				if o.Resource == (kube.Resource{Group: group, Name: name}) {
					o.markDeleted(container.deletion)
				}
			}
		}
	}
}

// reviveContainers notes that a new object's namespace and definition exist, even if the log does not
// show them being made again.
func (c *Cluster) reviveContainers(o *object, at time.Time) {
	const admissionLag = 5 * time.Second // An apiserver may admit objects just after their namespace's deletion.
	for _, container := range c.containersOf(o.Key) {
		switch {
		case container.deletion == nil:
		case at.Sub(container.deletion.time) > admissionLag:
			container.startAgain()
		default:
			o.markDeleted(container.deletion)
		}
	}
}

// sweepKnown applies a deletecollection whose reply is not in the log to the known objects that it selects.
func (c *Cluster) sweepKnown(change *Change) {
	c.noteUnlisted(change)
	selector, err := labels.Parse(change.LabelSelector)
	if err != nil || change.FieldSelector != "" {
		return
	}
	for _, o := range c.objects[change.Key.Namespace] {
		if o.Resource == change.Key.Resource && o.deletion == nil && (selector.Empty() || o.last != nil && selector.Matches(labels.Set(o.last.labels()))) {
			o.markDeleted(change.deletion())
			c.markContents(o)
		}
	}
}

func (c *Cluster) noteUnlisted(change *Change) {
	if !c.scope.selects(change.Key) || c.scope.Name != "" && change.Action != PerhapsSwept {
		return
	}
	where := sweep{change.Key.Resource, change.Key.Namespace, change.Action == PerhapsSwept}
	if change.Controller == kube.NamespaceController {
		where = sweep{namespace: change.Key.Namespace} // It sweeps every resource, whether it has objects or not.
	}
	c.unlisted[where] = change.Time
}
