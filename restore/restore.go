// Package restore makes manifests for deleted objects out of the bodies in an audit log.
//
// The work has three steps:
//
//  1. A Scope picks the events that concern what was asked for, and turns each into a Change. This
//     runs on every core, and is all that most events cost.
//  2. A Cluster takes the changes in order of time. For each object it keeps the last whole body, and
//     whether the object was deleted, scaled down or made again.
//  3. When the log has ended, Cluster.Plan decides for each lost object between a manifest and a note
//     that says why there is none.
//
// For example, a log shows a Deployment created with 3 replicas, patched to a new image, and then its
// namespace deleted. The patch's reply replaces the create's as the last body. The namespace's deletion
// marks all that is in it as deleted, because the log may never name those objects again. The plan has
// the namespace and then the Deployment with the new image, and no pods, since the Deployment makes them.
//
// What always holds: nothing here reads or changes a cluster, the body of a Secret is never kept, and
// a claim that had a volume is printed only in a form that binds to that same volume.
package restore

import (
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
)

// MaxBody is the largest body that a log must be read with. It is far above the 1.5 MiB that etcd
// allows an object, so that the list in a deletecollection's reply usually stays whole too.
const MaxBody = 16 << 20

// Key names an object in a cluster.
type Key struct {
	kube.Resource
	Namespace string
	Name      string
}

// String writes "deployment shop/web".
func (k Key) String() string {
	if k.Namespace == "" {
		return text.Singular(k.Resource.Name) + " " + k.Name
	}
	return text.Singular(k.Resource.Name) + " " + k.Namespace + "/" + k.Name
}

func namespaceKey(name string) Key { return Key{Resource: kube.Namespaces, Name: name} }
func volumeKey(name string) Key    { return Key{Resource: kube.Volumes, Name: name} }

// definitionKey names the CustomResourceDefinition that a resource would have.
func definitionKey(r kube.Resource) Key {
	return Key{Resource: kube.Definitions, Name: r.Name + "." + r.Group}
}
