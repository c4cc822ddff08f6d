package lang

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Target is a selector narrowed to one resource. An empty Resource stands for every resource and
// subresource, and also for requests such as /version that name none.
type Target struct {
	Selector
	Group, Resource, Subresource string
}

// Selects reports whether a request is among those that the target picks.
func (t *Target) Selects(h *audit.Head) bool {
	if t.Resource != "" && (t.Resource != h.Resource || t.Group != h.Group || t.Subresource != h.Subresource) {
		return false
	}
	if len(t.Verbs) > 0 && !slices.Contains(t.Verbs, h.Verb) {
		return false
	}
	if len(t.Users) > 0 && !slices.Contains(t.Users, h.Username) {
		return false
	}
	outcome := record.Outcome(h.Code)
	if len(t.Outcomes) == 0 {
		return outcome == alert.Done
	}
	return slices.Contains(t.Outcomes, outcome)
}

var (
	verbs        = []string{"create", "delete", "deletecollection", "get", "head", "list", "patch", "post", "put", "update", "watch"}
	outcomes     = []string{"denied", "done", "failed", "timeout"}
	resourceName = regexp.MustCompile(`^([a-z0-9-]+)(?:\.([a-z0-9.-]+))?(?:/([a-z0-9-]+))?$`)
)

// targets checks a rule's `match`, and gives a target for each resource that it names.
func (c *compiler) targets(s *Spec) []Target {
	var targets []Target
	for i, selector := range s.Match {
		path := fmt.Sprintf("match[%d]", i)
		if s.Source == facts.Deletions && len(selector.Verbs)+len(selector.Users)+len(selector.Outcomes) > 0 {
			c.fail(path, "a rule on deletions matches by resources only; put the rest in when")
		}
		for j, verb := range selector.Verbs {
			c.requireOneOf(fmt.Sprintf("%s.verbs[%d]", path, j), verb, verbs)
		}
		for j, outcome := range selector.Outcomes {
			c.requireOneOf(fmt.Sprintf("%s.outcomes[%d]", path, j), string(outcome), outcomes)
		}
		if len(selector.Resources) == 0 {
			targets = append(targets, Target{Selector: selector})
		}
		for j, name := range selector.Resources {
			t, err := ParseResource(name)
			if err == nil && s.Source == facts.Deletions && t.Subresource != "" {
				err = fmt.Errorf("a deletion has no subresource; evictions count under pods")
			}
			if err != nil {
				c.fail(fmt.Sprintf("%s.resources[%d]", path, j), "%v", err)
			}
			t.Selector = selector
			targets = append(targets, t)
		}
	}
	return targets
}

// ParseResource reads "pods", "pods/exec" or "widgets.example.com".
func ParseResource(name string) (Target, error) {
	parts := resourceName.FindStringSubmatch(name)
	if parts == nil {
		return Target{}, fmt.Errorf("%q is not a resource such as pods, pods/exec or widgets.example.com", name)
	}
	t := Target{Resource: parts[1], Group: parts[2], Subresource: parts[3]}
	if t.Group == "" {
		var known bool
		if t.Group, known = kube.GroupOf(t.Resource); !known {
			return t, fmt.Errorf("%q is not one of Kubernetes' own resources; give its plural and its group, as in widgets.example.com", t.Resource)
		}
	}
	return t, nil
}
