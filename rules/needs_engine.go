package rules

import (
	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/kube"
)

// This file has the needs that the engine has whatever the rules are. In each list the deletes come
// first and the rest is Aside, because with only the deletes each feature still does some of its work.

// whoNeeds are those of the history of deletions.
var whoNeeds = []policy.Need{
	{Verbs: deletes, Level: policy.Metadata},
	{Verbs: []string{"create"}, Resources: builtInResources("pods/eviction"), Level: policy.Metadata},
	{
		Verbs: changes, Level: policy.Metadata, Aside: true,
		Resources: builtInResources("deployments", "deployments/scale", "statefulsets", "statefulsets/scale", "daemonsets"),
	},
}

// activityNeeds are those of the history of other writes.
var activityNeeds = []policy.Need{
	{Verbs: deletes, Level: policy.Metadata},
	{Verbs: allWrites, Level: policy.Metadata, Aside: true, Background: true, Loss: "they are not listed"},
	// The background never sees Secrets, since the policy settles credentials first.
	{Verbs: allWrites, Resources: builtInResources("secrets"), Level: policy.Metadata, Aside: true, Loss: "they are not listed"},
}

var namespaceLabelNeeds = []policy.Need{
	{Verbs: []string{"delete"}, Resources: builtInResources("namespaces"), Level: policy.Metadata},
	{Verbs: []string{"create"}, Resources: builtInResources("namespaces"), Level: policy.Request, Aside: true, Loss: labelsUnknown},
	{Verbs: changes, Resources: builtInResources("namespaces"), Level: policy.RequestResponse, Aside: true, Loss: labelsUnknown},
}

const labelsUnknown = "a namespace's labels are known only through cluster access"

// harmNeeds are for the inventory, and for what only programs' Events tell.
var harmNeeds = []policy.Need{
	{
		// Only the response has a generated name.
		Verbs: []string{"create"}, Resources: builtInResources("pods", "persistentvolumeclaims"), Except: usersOf(workloadControllers...),
		Level: policy.RequestResponse, Loss: "a program's own short-lived pods and claims count as losses",
	},
	{
		Verbs: allWrites, Resources: builtInResources("persistentvolumes", "services", "ingresses"), Level: policy.Request,
		Loss: "which volumes keep their data, and which workloads can be reached from outside, is unknown",
	},
	{
		Verbs: []string{"create"}, Resources: builtInResources("events"), Groups: []string{"system:serviceaccounts"}, Except: usersOf(workloadControllers...),
		Level: policy.Request, Loss: "a git revision, and a person who acts through Argo CD's own server, are not named",
	},
}

// incidentNeeds are for following a chain through controllers, and for telling what is stuck and
// what has come back.
func incidentNeeds(controllerBodies bool) []policy.Need {
	const stuckUnseen = "objects that a finalizer holds go unseen"
	needs := []policy.Need{
		{Verbs: allWrites, Level: policy.Metadata, Background: true, Loss: "what has come back is unknown, and a chain ends at an operator"},
		{
			Verbs: allWrites, Custom: true, People: !controllerBodies, Level: policy.RequestResponse, Background: true,
			Loss: "a change to a spec cannot be told from a change to a label",
		},
		// No line can pick custom resources, so this one takes every delete. Most other responses are a short Status.
		{Verbs: deletes, Custom: true, Level: policy.RequestResponse, Loss: "their finalizers and what they list are unknown"},
		{Verbs: deletes, Resources: builtInResources("services", "nodes"), Level: policy.RequestResponse, Loss: "a load balancer looks like any Service"},
		{Verbs: []string{"create"}, Resources: builtInResources("persistentvolumeclaims"), Level: policy.Request, Loss: "a claim that is given its old volume looks empty"},
		{Verbs: []string{"create"}, Resources: builtInResources("pods/binding"), Level: policy.Metadata, Loss: "whether pods run again is unknown, and a drain counts as a loss"},
		{Verbs: []string{"patch"}, Resources: builtInResources("pods"), Users: usersOf("job-controller"), Level: policy.Metadata, Loss: stuckUnseen},
		{
			Verbs: changes, Resources: builtInResources("persistentvolumeclaims", "persistentvolumes", "services", "services/status"),
			Users: usersOf("pvc-protection-controller", "pv-protection-controller", "service-controller"), Level: policy.Metadata, Loss: stuckUnseen,
		},
		{
			Verbs: []string{"update"}, Resources: builtInResources("customresourcedefinitions/status"), Users: []string{kube.Apiserver},
			Level: policy.RequestResponse, Loss: "a definition that cannot go is not explained",
		},
	}
	needs = append(needs, harmNeeds...)
	for i := range needs {
		needs[i].Aside = true
	}
	return append([]policy.Need{{Verbs: deletes, Level: policy.Metadata}}, needs...)
}
