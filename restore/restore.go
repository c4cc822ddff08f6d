// Package restore makes manifests for deleted objects out of the bodies in audit events.
//
// The work has three steps:
//
//  1. A Scope picks the events that concern what was asked for, and turns each into a Change. The
//     daemon's vault stores the changes of all objects, and Recall fetches those of a scope (archive.go).
//  2. A Cluster takes the changes in order of time. For each object it keeps the last whole body, and
//     whether the object was deleted, scaled down or made again.
//  3. When all are in, Cluster.Plan decides for each lost object between a manifest and a note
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
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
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

// Ref names the object as an incident does.
func (k Key) Ref() incident.Ref {
	return incident.Ref{Resource: kube.Qualified(k.Group, k.Resource.Name), Namespace: k.Namespace, Name: k.Name}
}

func keyOf(ref incident.Ref) Key {
	key := Key{kube.ParseQualified(ref.Resource), ref.Namespace, ref.Name}
	if key.Resource == kube.Namespaces {
		key.Namespace = ""
	}
	return key
}

// Home is the namespace that an object is in, or that it is. It is empty for any other.
func (k Key) Home() string {
	if k.Resource == kube.Namespaces {
		return k.Name
	}
	return k.Namespace
}

// Clone returns a copy that shares no memory with k.
func (k Key) Clone() Key {
	return Key{kube.Resource{Group: strings.Clone(k.Group), Name: strings.Clone(k.Resource.Name)}, strings.Clone(k.Namespace), strings.Clone(k.Name)}
}

func namespaceKey(name string) Key { return Key{Resource: kube.Namespaces, Name: name} }
func volumeKey(name string) Key    { return Key{Resource: kube.Volumes, Name: name} }

// definitionKey names the CustomResourceDefinition that a resource would have.
func definitionKey(r kube.Resource) Key {
	return Key{Resource: kube.Definitions, Name: r.Name + "." + r.Group}
}
