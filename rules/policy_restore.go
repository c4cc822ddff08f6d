package rules

import (
	"slices"

	"github.com/kubewitness/kubewitness/audit/policy"
)

// PolicyForRestoring is Policy with the bodies that the restore command needs. Those of ConfigMaps,
// which often hold credentials, are logged only if configMaps is set. Those of Secrets never are.
func (s *Set) PolicyForRestoring(configMaps bool) []byte {
	kinds := builtInResources(
		"namespaces", "limitranges", "resourcequotas", "customresourcedefinitions", "apiservices",
		"deployments", "statefulsets", "daemonsets", "replicasets", "replicationcontrollers", "cronjobs", "jobs",
		"horizontalpodautoscalers", "poddisruptionbudgets", "priorityclasses", "runtimeclasses",
		"services", "ingresses", "ingressclasses", "networkpolicies",
		"persistentvolumeclaims", "persistentvolumes", "persistentvolumes/status", "storageclasses", "csidrivers",
		"serviceaccounts", "roles", "rolebindings", "clusterroles", "clusterrolebindings",
		"mutatingwebhookconfigurations", "validatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
	)
	if configMaps {
		kinds = append(kinds, builtInResources("configmaps")...)
	}
	// What the workload controllers write, they write again, so their caps stay. Pods are not
	// listed, because the reply to a pod's deletion already holds all of it.
	need := policy.Need{
		Rule: "restore", Verbs: slices.Concat(allWrites, deletes), Resources: kinds,
		Except: serviceAccountsOf(workloadControllers...), Level: policy.RequestResponse,
	}
	// GitOps controllers write most custom resources, so programs' writes to those need bodies too.
	const controllerBodies = true
	return policy.Write(s.policyLines([]policy.Need{need}, controllerBodies))
}
