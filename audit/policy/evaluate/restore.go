package evaluate

import (
	apiaudit "k8s.io/apiserver/pkg/audit"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/kube"
)

// Restorable sorts common kinds of object by what the restore command could do for them under a policy.
type Restorable struct {
	// Whole have the reply to every write in the log, so they come back as they were.
	Whole []string
	// Partly have some bodies, such as the request of a create, so they may come back out of date.
	Partly []string
	// Not have no bodies at all.
	Not []string
}

// commonKinds are what an application is usually made of. The last stands for any custom resource.
var commonKinds = []kube.Resource{
	{Name: "namespaces"}, {Group: "apps", Name: "deployments"}, {Group: "apps", Name: "statefulsets"}, {Group: "apps", Name: "daemonsets"},
	{Group: "batch", Name: "cronjobs"}, {Name: "services"}, {Group: "networking.k8s.io", Name: "ingresses"},
	{Name: "persistentvolumeclaims"}, {Name: "persistentvolumes"}, {Name: "serviceaccounts"},
	{Group: "rbac.authorization.k8s.io", Name: "roles"}, {Group: "rbac.authorization.k8s.io", Name: "rolebindings"}, {Name: "configmaps"},
	{Group: "apiextensions.k8s.io", Name: "customresourcedefinitions"}, {Group: "example.com", Name: "widgets"},
}

func judgeRestoring(evaluator apiaudit.PolicyRuleEvaluator) Restorable {
	var r Restorable
	for _, kind := range commonKinds {
		whole, some := true, false
		for _, request := range requests(policy.Need{Resources: []kube.Resource{kind}, Verbs: []string{"create", "update", "patch", "delete"}}) {
			got := level(evaluator, request)
			if request.Verb == "delete" {
				whole = whole && got >= policy.Metadata
				continue
			}
			whole = whole && got == policy.RequestResponse
			// The request of a patch is only the change.
			some = some || got == policy.RequestResponse || got == policy.Request && request.Verb != "patch"
		}
		name := kind.Name
		if kind.Group == "example.com" {
			name = "custom resources"
		}
		switch {
		case whole:
			r.Whole = append(r.Whole, name)
		case some:
			r.Partly = append(r.Partly, name)
		default:
			r.Not = append(r.Not, name)
		}
	}
	return r
}
