package restore

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubewitness/kubewitness/kube"
)

// Cluster follows the objects of one cluster through a log. Its memory grows with the objects that
// the scope selects, and not with the log: it holds one body of each, and nothing of the pods that
// controllers make.
type Cluster struct {
	scope *Scope
	// objects are by namespace first, with "" for those that are in none.
	objects map[string]map[Key]*object
	// unlisted holds the time of the last deletecollection whose objects the log does not name.
	unlisted map[sweep]time.Time
	// managedDeletions counts the deletions of selected objects that a controller had made.
	managedDeletions int
}

// sweep is where a deletecollection was aimed. The resource is empty for a whole namespace.
type sweep struct {
	kube.Resource
	namespace string
	timedOut  bool
}

// NewCluster starts to follow a cluster.
func NewCluster(scope *Scope) *Cluster {
	return &Cluster{scope: scope, objects: map[string]map[Key]*object{}, unlisted: map[sweep]time.Time{}}
}

func (c *Cluster) find(k Key) *object { return c.objects[k.Namespace][k] }

// Add takes in a change. Changes must come in order of time.
func (c *Cluster) Add(change *Change) {
	switch {
	case change.action == perhapsSwept:
		c.noteUnlisted(change)
	case change.action == swept && change.hasList:
		for _, seen := range change.listed {
			key := change.key
			key.Name = seen.Metadata.Name
			c.addTo(key, change, seen)
		}
	case change.action == swept:
		c.sweepKnown(change)
	default:
		c.addTo(change.key, change, change.seen)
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
	o.apply(change, seen)
	switch {
	case o.deletion != nil && !wasDeleted:
		c.markContents(o)
	case change.action == created:
		c.reviveContainers(o, change.time)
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
		return c.find(key) != nil || c.scope.Name != "" || change.action == deleted && !strings.HasPrefix(change.user, "system:")
	}
	owner := seen.controllerOwner()
	if owner == nil || c.scope.Name != "" {
		return true
	}
	delete(c.objects[key.Namespace], key)
	if change.action == deleted || change.action == swept {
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
	selector, err := labels.Parse(change.labelSelector)
	if err != nil || change.fieldSelector != "" {
		return
	}
	for _, o := range c.objects[change.key.Namespace] {
		selected := selector.Empty() || o.last != nil && selector.Matches(labels.Set(o.last.Metadata.Labels))
		if o.Resource == change.key.Resource && selected && o.deletion == nil {
			o.markDeleted(change.deletion())
			c.markContents(o)
		}
	}
}

func (c *Cluster) noteUnlisted(change *Change) {
	if !c.scope.selects(change.key) || c.scope.Name != "" && change.action != perhapsSwept {
		return
	}
	where := sweep{change.key.Resource, change.key.Namespace, change.action == perhapsSwept}
	if change.controller == "namespace-controller" {
		where = sweep{namespace: change.key.Namespace} // It sweeps every resource, whether it has objects or not.
	}
	c.unlisted[where] = change.time
}
