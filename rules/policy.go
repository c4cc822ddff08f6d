package rules

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/product/policy"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

// Policy is the smallest audit policy that these rules and `who` need.
func (s *Set) Policy() []byte {
	needs := s.Needs()
	var readers []policy.Need // the rules that read bodies for themselves
	for _, r := range s.rules {
		if r.Source == facts.Requests {
			readers = append(readers, requestNeeds(r)...)
		}
	}
	return policy.Write(needs, slices.DeleteFunc(slices.Clone(caps), func(limit policy.Need) bool {
		return slices.ContainsFunc(readers, func(n policy.Need) bool { return n.Wants(limit) })
	}))
}

var workloadControllers = controllerUsers("deployment-controller", "replicaset-controller", "statefulset-controller",
	"daemon-set-controller", "job-controller", "cronjob-controller")[1:]

// caps are busy or private requests that facts need less of than their kind suggests.
var caps = []policy.Need{
	{
		Rule: "Workload controllers at their daily work", Users: workloadControllers, Verbs: []string{"create", "update", "patch"},
		Resources: builtInResources("pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"),
	},
	{
		Rule: "A kubelet finishing a pod", Groups: []string{"system:nodes"}, Verbs: []string{"delete"},
		Resources: builtInResources("pods"), Level: policy.Request,
	},
	{Rule: "Not the contents of deleted ConfigMaps", Verbs: deletes, Resources: builtInResources("configmaps"), Level: policy.Request},
}

// passesOverControllers reports whether a rule's conditions plainly leave out Kubernetes' own controllers.
func passesOverControllers(r *lang.Rule) bool {
	return slices.ContainsFunc(r.When, func(condition string) bool {
		return strings.HasPrefix(condition, "event.controller == ''") && !strings.ContainsAny(condition, "|?")
	})
}
