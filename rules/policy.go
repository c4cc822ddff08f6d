package rules

import (
	"slices"

	"github.com/kubewitness/kubewitness/internal/product/policy"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/kube"
)

// Policy is the smallest audit policy that these rules and `who` need.
func (s *Set) Policy() []byte {
	var ofRequestRules []policy.Need
	for _, rule := range s.rules {
		if rule.Source == facts.Requests {
			ofRequestRules = append(ofRequestRules, requestNeeds(rule)...)
		}
	}
	// A rule on requests may read anything in them, so a cap that would hide something from one is lifted.
	var caps []policy.Need
	for _, limit := range defaultCaps {
		if !slices.ContainsFunc(ofRequestRules, func(need policy.Need) bool { return need.Wants(limit) }) {
			caps = append(caps, limit)
		}
	}
	return policy.Write(s.Needs(), caps)
}

// defaultCaps hold busy or private requests to a lower level than others of their kind, because the
// engine needs less of them. A cap with no level leaves its requests out. Rule is its comment in the policy.
var defaultCaps = []policy.Need{
	{
		Rule: "Workload controllers at their daily work", Users: serviceAccountsOf(workloadControllers...), Verbs: allWrites,
		Resources: builtInResources("pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"),
	},
	{
		Rule: "A kubelet finishing a pod", Groups: []string{"system:nodes"}, Verbs: []string{"delete"},
		Resources: builtInResources("pods"), Level: policy.Request,
	},
	{Rule: "Not the contents of deleted ConfigMaps", Verbs: deletes, Resources: builtInResources("configmaps"), Level: policy.Request},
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
