package restore

import (
	"cmp"
	"slices"
)

// applyOrder lists resources so that each comes after those that it needs. Any other, such as an
// Ingress or a custom resource, takes the place of the empty one.
var applyOrder = []Resource{
	definitions, namespaces,
	{"storage.k8s.io", "storageclasses"}, {"scheduling.k8s.io", "priorityclasses"}, {"node.k8s.io", "runtimeclasses"}, {"", "limitranges"},
	volumes, claims,
	serviceAccounts, clusterRoles, {"rbac.authorization.k8s.io", "roles"},
	{"rbac.authorization.k8s.io", "clusterrolebindings"}, {"rbac.authorization.k8s.io", "rolebindings"},
	configMaps, secrets, {"networking.k8s.io", "networkpolicies"}, services, endpoints,
	daemonSets, deployments, statefulSets, replicaSets, cronJobs, jobs,
	{},
	pods,
	// These could refuse the objects above: a new quota until it has counted, and the others until their pods run.
	{"", "resourcequotas"}, apiServices,
	{"admissionregistration.k8s.io", "mutatingwebhookconfigurations"}, {"admissionregistration.k8s.io", "validatingwebhookconfigurations"},
}

func rank(r Resource) int {
	if i := slices.Index(applyOrder, r); i >= 0 {
		return i
	}
	return slices.Index(applyOrder, Resource{})
}

// compareKeys sorts objects into the order in which they are applied.
func compareKeys(a, b Key) int {
	if a.Resource != b.Resource {
		return cmp.Or(rank(a.Resource)-rank(b.Resource), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource.Name, b.Resource.Name))
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
