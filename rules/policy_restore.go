package rules

import (
	"slices"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/kube"
)

// PolicyWithConfigMaps is Policy with the bodies of ConfigMaps. They often hold credentials, and an
// apiserver may also write its log to a file, so they are logged only on request.
func (s *Set) PolicyWithConfigMaps() []byte {
	return policy.Write(s.policyLines(restoreNeed(kube.ConfigMaps)))
}

// restoreNeed asks for the bodies of the built-in resources that can be restored, and of some more. The
// background has those of custom resources. It is no rule's need, so a policy without it gives no warning.
func restoreNeed(more ...kube.Resource) policy.Need {
	// Pods are left out because the reply to a pod's deletion holds all of it, and Endpoints because
	// nearly all are a controller's.
	leftOut := []kube.Resource{kube.Secrets, kube.ConfigMaps, kube.Pods}
	// A volume's status says whether its claim has gone, and a Service's has its load balancer's address.
	// A node is never made again, but a change to one can be undone.
	resources := builtInResources("persistentvolumes/status", "services/status", "nodes")
	for _, r := range kube.BuiltIns() {
		if slices.Contains(more, r) || !slices.Contains(leftOut, r) && !r.Is(kube.SystemMade|kube.Passing|kube.Mirror) {
			resources = append(resources, r)
		}
	}
	// What the workload controllers write, they write again, so their caps stay.
	return policy.Need{
		Rule: "restore", Verbs: slices.Concat(allWrites, deletes), Resources: resources,
		Except: serviceAccountsOf(workloadControllers...), Level: policy.RequestResponse,
	}
}
