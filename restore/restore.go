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
	"slices"

	"github.com/kubewitness/kubewitness/internal/text"
)

// MaxBody is the largest body that a log must be read with. It is far above the 1.5 MiB that etcd
// allows an object, so that the list in a deletecollection's reply usually stays whole too.
const MaxBody = 16 << 20

// Resource is a resource's plural name and its API group.
type Resource struct{ Group, Name string }

// The resources that restoring treats in a way of their own.
var (
	namespaces      = Resource{"", "namespaces"}
	pods            = Resource{"", "pods"}
	services        = Resource{"", "services"}
	endpoints       = Resource{"", "endpoints"}
	secrets         = Resource{"", "secrets"}
	configMaps      = Resource{"", "configmaps"}
	serviceAccounts = Resource{"", "serviceaccounts"}
	claims          = Resource{"", "persistentvolumeclaims"}
	volumes         = Resource{"", "persistentvolumes"}
	deployments     = Resource{"apps", "deployments"}
	statefulSets    = Resource{"apps", "statefulsets"}
	daemonSets      = Resource{"apps", "daemonsets"}
	replicaSets     = Resource{"apps", "replicasets"}
	jobs            = Resource{"batch", "jobs"}
	cronJobs        = Resource{"batch", "cronjobs"}
	clusterRoles    = Resource{"rbac.authorization.k8s.io", "clusterroles"}
	apiServices     = Resource{"apiregistration.k8s.io", "apiservices"}
	definitions     = Resource{"apiextensions.k8s.io", "customresourcedefinitions"}
)

// bookkeeping are the resources that Kubernetes keeps for itself, or does not store at all. They are
// never restored.
var bookkeeping = []Resource{
	{"", "events"}, {"", "nodes"}, {"", "bindings"}, {"", "componentstatuses"}, {"events.k8s.io", "events"},
	{"apps", "controllerrevisions"}, {"coordination.k8s.io", "leases"}, {"discovery.k8s.io", "endpointslices"},
	{"networking.k8s.io", "ipaddresses"}, {"certificates.k8s.io", "certificatesigningrequests"},
	{"storage.k8s.io", "csinodes"}, {"storage.k8s.io", "csistoragecapacities"}, {"storage.k8s.io", "volumeattachments"},
	{"resource.k8s.io", "resourceslices"},
	{"authentication.k8s.io", "tokenreviews"}, {"authentication.k8s.io", "selfsubjectreviews"},
	{"authorization.k8s.io", "subjectaccessreviews"}, {"authorization.k8s.io", "localsubjectaccessreviews"},
	{"authorization.k8s.io", "selfsubjectaccessreviews"}, {"authorization.k8s.io", "selfsubjectrulesreviews"},
	{"metrics.k8s.io", "pods"}, {"metrics.k8s.io", "nodes"},
	{"cilium.io", "ciliumendpoints"}, {"cilium.io", "ciliumidentities"}, {"cilium.io", "ciliumnodes"},
}

// isUsuallyManaged reports whether most objects of a resource are made and replaced by a controller.
func (r Resource) isUsuallyManaged() bool { return r == pods || r == replicaSets || r == jobs }

// isScalable reports whether a resource is known to keep its count in spec.replicas.
func (r Resource) isScalable() bool {
	return slices.Contains([]Resource{deployments, statefulSets, replicaSets, {"", "replicationcontrollers"}}, r)
}

// Key names an object in a cluster.
type Key struct {
	Resource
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

func namespaceKey(name string) Key { return Key{Resource: namespaces, Name: name} }
func volumeKey(name string) Key    { return Key{Resource: volumes, Name: name} }

// definitionKey names the CustomResourceDefinition that a resource would have.
func definitionKey(r Resource) Key { return Key{Resource: definitions, Name: r.Name + "." + r.Group} }
