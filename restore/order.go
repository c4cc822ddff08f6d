package restore

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/kube"
)

// applyOrder lists resources so that each comes after those that it needs. Any other, such as an
// Ingress or a custom resource, takes the place of the empty one.
var applyOrder = []kube.Resource{
	kube.Definitions, kube.Namespaces,
	kube.BuiltIn("storageclasses"), kube.BuiltIn("priorityclasses"), kube.BuiltIn("runtimeclasses"), kube.BuiltIn("limitranges"),
	kube.Volumes, kube.Claims,
	kube.ServiceAccounts, kube.ClusterRoles, kube.BuiltIn("roles"),
	kube.BuiltIn("clusterrolebindings"), kube.BuiltIn("rolebindings"),
	kube.ConfigMaps, kube.Secrets, kube.BuiltIn("networkpolicies"), kube.Services, kube.Endpoints,
	kube.DaemonSets, kube.Deployments, kube.StatefulSets, kube.ReplicaSets, kube.CronJobs, kube.Jobs,
	{},
	kube.Pods,
	// These could refuse the objects above: a new quota until it has counted, and the others until their pods run.
	kube.BuiltIn("resourcequotas"), kube.APIServices,
	kube.BuiltIn("mutatingwebhookconfigurations"), kube.BuiltIn("validatingwebhookconfigurations"),
}

func rank(r kube.Resource) int {
	if i := slices.Index(applyOrder, r); i >= 0 {
		return i
	}
	return slices.Index(applyOrder, kube.Resource{})
}

// compareKeys sorts objects into the order in which they are applied.
func compareKeys(a, b Key) int {
	if a.Resource != b.Resource {
		return cmp.Or(rank(a.Resource)-rank(b.Resource), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource.Name, b.Resource.Name))
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
