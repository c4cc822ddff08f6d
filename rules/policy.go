package rules

import (
	"slices"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
)

// Policy is the smallest audit policy that these rules, incidents, the history and restoring need.
func (s *Set) Policy() []byte { return policy.Write(s.policyLines(restoreNeed())) }

// policyLines gives the policy's lines. What restoring needs, like what a rule on requests does, may lift a cap.
func (s *Set) policyLines(restoring policy.Need) []policy.Need {
	// A rule on requests may read anything in them, so a cap that would hide something from one is lifted.
	lifting := []policy.Need{restoring}
	for _, rule := range s.rules {
		if rule.Source == facts.Requests {
			lifting = append(lifting, requestNeeds(rule)...)
		}
	}
	parts := policy.Parts{Needs: append(s.Needs(), restoring), Background: backgroundLines()}
	for _, line := range defaultCaps {
		if !slices.ContainsFunc(lifting, func(need policy.Need) bool { return need.Wants(line) }) {
			parts.Caps = append(parts.Caps, line)
		}
	}
	return parts.Lines()
}

// defaultCaps hold busy or private requests to a lower level than others of their kind, because the
// engine needs less of them. A line with no level leaves its requests out.
var defaultCaps = []policy.Need{
	{
		Rule: "Pods that controllers make again", Users: serviceAccountsOf(workloadControllers...), Verbs: []string{"create"},
		Resources: builtInResources("pods"), Level: policy.Metadata,
	},
	{
		Rule: "The Job controller taking its finalizer off a pod", Users: serviceAccountsOf("job-controller"), Verbs: []string{"patch"},
		Resources: builtInResources("pods"), Level: policy.Metadata,
	},
	{
		Rule: "Workload controllers at their daily work", Users: serviceAccountsOf(workloadControllers...), Verbs: allWrites,
		Resources: builtInResources("pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs", "events"),
	},
	{
		Rule: "A kubelet finishing a pod", Groups: []string{"system:nodes"}, Verbs: []string{"delete"},
		Resources: builtInResources("pods"), Level: policy.Request,
	},
	{Rule: "Not the leases of kubelets that are let in", Groups: kubelets, Verbs: []string{"update"}, Resources: builtInResources("leases")},
	{Rule: "Not the contents of deleted ConfigMaps", Verbs: deletes, Resources: builtInResources("configmaps"), Level: policy.Request},
}

// backgroundLines log the writes that no rule has asked for. Incidents need them to tell who changed
// what and what has come back, and `activity` lists them.
//
// A policy cannot say "custom resources". So these lines first settle the bookkeeping, and then
// Kubernetes' own resources. What is left is the writes to custom resources.
func backgroundLines() []policy.Need {
	var everyBuiltIn []kube.Resource
	bookkeeping := builtInResources("events", "events.events.k8s.io", "leases", "ciliumendpoints.cilium.io", "ciliumidentities.cilium.io")
	for _, group := range kube.BuiltInGroups() {
		switch group {
		case "authentication.k8s.io", "authorization.k8s.io": // A create of a review is only a question.
			bookkeeping = append(bookkeeping, kube.Resource{Group: group, Name: "*"})
		case "events.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "rbac.authorization.k8s.io", "scheduling.k8s.io", "node.k8s.io":
			everyBuiltIn = append(everyBuiltIn, kube.Resource{Group: group, Name: "*"}) // These have no status.
		default:
			bookkeeping = append(bookkeeping, kube.Resource{Group: group, Name: "*/status"})
			everyBuiltIn = append(everyBuiltIn, kube.Resource{Group: group, Name: "*"})
		}
	}
	busyUsers := append(serviceAccountsOf("endpoint-controller", "endpointslice-controller", "endpointslicemirroring-controller"),
		kube.Apiserver, "system:kube-scheduler")
	lines := []policy.Need{
		{Rule: "Not Events, Leases, reviews, or the status of Kubernetes' own resources", Verbs: allWrites, Resources: bookkeeping},
		{Rule: "Not what keeps endpoints, the apiserver and the scheduler busy", Verbs: allWrites, Users: busyUsers},
		{Rule: "Not what kubelets write", Verbs: allWrites, Groups: []string{"system:nodes"}},
		{Rule: "incidents, activity: other writes to Kubernetes' own resources", Verbs: allWrites, Resources: everyBuiltIn, Level: policy.Metadata},
	}
	return append(lines, policy.Need{Rule: "incidents, activity, restore: writes to custom resources", Verbs: allWrites, Level: policy.RequestResponse})
}

// workloadControllers make and replace pods all day. They are the busiest writers in most clusters.
var workloadControllers = []string{
	"deployment-controller", "replicaset-controller", "statefulset-controller",
	"daemon-set-controller", "job-controller", "cronjob-controller",
}

// serviceAccountsOf gives the users of controllers that each have a service account.
func serviceAccountsOf(controllers ...string) []string {
	var users []string
	for _, controller := range controllers {
		users = append(users, kube.ControllerAccount+controller)
	}
	return users
}

// usersOf adds the one user that all controllers share in a cluster that gives them no service accounts.
func usersOf(controllers ...string) []string {
	return append([]string{kube.ControllerManager}, serviceAccountsOf(controllers...)...)
}
