// Package evaluate asks the apiserver's own evaluator what an audit policy hides from the rules.
package evaluate

import (
	"fmt"
	"slices"
	"strings"

	auditapi "k8s.io/apiserver/pkg/apis/audit"
	apiaudit "k8s.io/apiserver/pkg/audit"
	auditpolicy "k8s.io/apiserver/pkg/audit/policy"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
)

// Finding is a rule that a policy blinds or weakens.
type Finding struct {
	Rule    string
	Blind   bool
	Reasons []string
}

// Report is what a policy does to the rules.
type Report struct {
	Findings []Finding
	// Exposed lists the credentials whose bodies it logs.
	Exposed []string
	// Restorable says what could be restored from a log that it writes.
	Restorable Restorable
}

// Policy tries a sample of the requests that each need stands for against a policy.
func Policy(data []byte, needs []policy.Need) (Report, error) {
	p, err := auditpolicy.LoadPolicyFromBytes(data)
	if err != nil {
		return Report{}, err
	}
	evaluator := auditpolicy.NewPolicyRuleEvaluator(p)
	report := Report{Restorable: judgeRestoring(evaluator)}
	for len(needs) > 0 {
		n := 1
		for n < len(needs) && needs[n].Rule == needs[0].Rule {
			n++
		}
		if f := judge(evaluator, needs[:n]); len(f.Reasons) > 0 {
			report.Findings = append(report.Findings, f)
		}
		needs = needs[n:]
	}
	deletes := requests(policy.Need{Verbs: []string{"delete", "deletecollection"}, Resources: []kube.Resource{kube.Secrets}})
	if slices.ContainsFunc(deletes, func(r authorizer.AttributesRecord) bool { return level(evaluator, r) == policy.Metadata }) {
		report.Findings = append(report.Findings, Finding{Rule: "dry runs", Reasons: []string{
			"wants level Request for deletes of secrets, which logs no data; without it, a dry run cannot be told from a deletion",
		}})
	}
	for _, r := range requests(policy.Need{Resources: policy.Credentials}) {
		name, harmless := resourceName(r), policy.Metadata
		if policy.OnlyDeletes(r.Verb) {
			harmless = policy.Request
		}
		if level(evaluator, r) > harmless && !slices.Contains(report.Exposed, name) {
			report.Exposed = append(report.Exposed, name)
		}
	}
	return report, nil
}

// judge takes the needs of one rule.
func judge(evaluator apiaudit.PolicyRuleEvaluator, needs []policy.Need) Finding {
	f := Finding{Rule: needs[0].Rule, Blind: true}
	for _, need := range needs {
		if need.Instead != nil && !slices.ContainsFunc(requests(*need.Instead), func(r authorizer.AttributesRecord) bool { return level(evaluator, r) < need.Level }) {
			f.Blind = false
			continue
		}
		all := requests(need)
		var unseen, thin []authorizer.AttributesRecord
		for _, r := range all {
			wanted := need.WantedFor(kube.Resource{Group: r.APIGroup, Name: resourceName(r)})
			if got := level(evaluator, r); got < min(need.Least, wanted) {
				unseen = append(unseen, r)
			} else if got < wanted {
				thin = append(thin, r)
			}
		}
		f.Blind = f.Blind && (need.Aside || len(unseen) == len(all))
		if len(unseen) > 0 && (!need.Aside || !f.Blind) {
			reason := fmt.Sprintf("needs level %s for %s", need.Least, describe(unseen, all))
			if need.Level == need.Least && need.Loss != "" {
				reason += "; without it, " + need.Loss
			}
			f.Reasons = append(f.Reasons, reason)
		}
		if len(thin) > 0 {
			f.Reasons = append(f.Reasons, fmt.Sprintf("wants level %s for %s; without it, %s", need.Level, describe(thin, all), need.Loss))
		}
	}
	return f
}

func level(evaluator apiaudit.PolicyRuleEvaluator, r authorizer.AttributesRecord) policy.Level {
	config := evaluator.EvaluatePolicyRule(r)
	if slices.Contains(config.OmitStages, auditapi.StageResponseComplete) {
		return policy.None
	}
	levels := []auditapi.Level{auditapi.LevelNone, auditapi.LevelMetadata, auditapi.LevelRequest, auditapi.LevelRequestResponse}
	return policy.Level(max(slices.Index(levels, config.Level), 0))
}

// What stands in for a list that a need leaves open.
var (
	somePerson, someProgram = "person@example.com", "system:serviceaccount:apps:operator"
	someCustomResource      = kube.Resource{Group: "example.com", Name: "widgets"}

	someVerbs     = []string{"get", "list", "create", "update", "patch", "delete"}
	someUsers     = []string{somePerson, someProgram, "system:serviceaccount:kube-system:add-on"}
	someResources = []kube.Resource{
		{Name: "pods"}, {Name: "secrets"}, {Name: "configmaps"}, {Name: "services"}, {Name: "persistentvolumeclaims"},
		{Group: "apps", Name: "deployments"}, someCustomResource,
	}
)

func or[T any](list, fallback []T) []T {
	if len(list) == 0 {
		return fallback
	}
	return list
}

func requests(n policy.Need) []authorizer.AttributesRecord {
	users := or(n.Users, someUsers)
	if slices.Contains(n.Groups, user.NodesGroup) {
		users = []string{"system:node:node-1"}
	}
	if n.People {
		users = []string{somePerson}
	} else if slices.Contains(n.Groups, "system:serviceaccounts") {
		users = []string{someProgram}
	}
	resources := or(n.Resources, someResources)
	if n.Custom {
		resources = []kube.Resource{someCustomResource}
	}
	var all []authorizer.AttributesRecord
	for _, res := range resources {
		resource, subresource, _ := strings.Cut(res.Name, "/")
		namespaces := or(n.Namespaces, []string{"apps", "kube-system"})
		if resource != "namespaces" && (kube.Resource{Group: res.Group, Name: resource}).Is(kube.ClusterScoped) {
			namespaces = []string{""}
		}
		for _, verb := range or(n.Verbs, someVerbs) {
			for _, name := range users {
				for _, namespace := range namespaces {
					all = append(all, authorizer.AttributesRecord{
						User: identity(name), Verb: verb, Namespace: namespace, APIGroup: res.Group, APIVersion: "v1",
						Resource: resource, Subresource: subresource, Name: "example", ResourceRequest: true,
					})
				}
			}
		}
	}
	return all
}

// identity gives a user the groups that the apiserver would.
func identity(name string) user.Info {
	groups := []string{user.AllAuthenticated}
	switch namespace, _, isAccount := kube.ServiceAccount(name); {
	case name == user.Anonymous:
		groups = []string{user.AllUnauthenticated}
	case name == user.APIServerUser:
		groups = append(groups, user.SystemPrivilegedGroup)
	case kube.IsNode(name):
		groups = append(groups, user.NodesGroup)
	case isAccount:
		groups = append(groups, "system:serviceaccounts", "system:serviceaccounts:"+namespace)
	}
	return &user.DefaultInfo{Name: name, Groups: groups}
}

func resourceName(r authorizer.AttributesRecord) string {
	return strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/")
}

// describe sums up some of the requests, naming users and namespaces only where they make the difference.
func describe(some, all []authorizer.AttributesRecord) string {
	values := func(list []authorizer.AttributesRecord, of func(authorizer.AttributesRecord) string) []string {
		var found []string
		for _, r := range list {
			if !slices.Contains(found, of(r)) {
				found = append(found, of(r))
			}
		}
		return found
	}
	s := text.List(values(some, authorizer.AttributesRecord.GetVerb), 6) + " of " + text.List(values(some, resourceName), 4)
	userName := func(r authorizer.AttributesRecord) string { return r.User.GetName() }
	if users := values(some, userName); !slices.Equal(users, someUsers) {
		s += " by " + text.List(users, 2)
	}
	if namespaces := values(some, authorizer.AttributesRecord.GetNamespace); len(namespaces) == 1 && namespaces[0] != "" &&
		len(values(all, authorizer.AttributesRecord.GetNamespace)) > 1 {
		s += " in namespaces such as " + namespaces[0]
	}
	return s
}
