package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
)

// Logged is a request that an audit event tells of, with the level at which it was logged.
type Logged struct {
	Verb     string
	Resource kube.Resource
	Custom   bool // whether the resource is a custom one
	User     string
	Groups   []string
	Level    Level
}

// Shortfall says that a request was logged in less detail than a rule needs.
type Shortfall struct {
	Rule string
	// Blind is set if the rule cannot work with such an event at all. Otherwise it is only weakened.
	Blind bool
	// Reason is a sentence for the log. It holds nothing that the request's client chose, except the
	// name of the resource.
	Reason string
}

// ShortfallOf reports whether a request fell short of a need. Lines is our own policy: a request is
// never held to more than that would have logged, so following it gives no shortfall.
func ShortfallOf(need Need, lines []Need, request *Logged) (Shortfall, bool) {
	if request.Level >= need.Level || !need.selects(request) || slices.Contains(need.Except, request.User) {
		return Shortfall{}, false
	}
	wanted := min(need.WantedFor(request.Resource), levelUnder(lines, request))
	if request.Level >= wanted {
		return Shortfall{}, false
	}
	s := Shortfall{
		Rule: need.Rule, Blind: !need.Aside && request.Level < need.Least,
		Reason: fmt.Sprintf("it wants level %s for %s of %s, and got %s", wanted, request.Verb, request.Resource.Name, request.Level),
	}
	if !s.Blind && need.Loss != "" {
		s.Reason += "; without it, " + need.Loss
	}
	return s, true
}

// WantedFor is the level that a need wants for one of its resources. To keep the bodies of Secrets
// out of a log is never a fault, and for ConfigMaps it is one only if the need names them.
func (n Need) WantedFor(r kube.Resource) Level {
	if isCredential(r) || r == kube.ConfigMaps && n.Resources == nil {
		return min(n.Level, Metadata)
	}
	return n.Level
}

// levelUnder is the level that a policy with these lines gives a request.
func levelUnder(lines []Need, request *Logged) Level {
	for _, line := range lines {
		line.Custom, line.People = false, false
		if line.selects(request) {
			return line.Level
		}
	}
	return None
}

func (n Need) selects(r *Logged) bool {
	if n.Custom && !r.Custom || n.People && strings.HasPrefix(r.User, "system:") {
		return false
	}
	return (len(n.Verbs) == 0 || slices.Contains(n.Verbs, r.Verb)) &&
		(len(n.Users) == 0 || slices.Contains(n.Users, r.User)) &&
		(len(n.Groups) == 0 || slices.ContainsFunc(r.Groups, func(group string) bool { return slices.Contains(n.Groups, group) })) &&
		(len(n.Resources) == 0 || slices.ContainsFunc(n.Resources, func(pattern kube.Resource) bool { return isSelectedBy(r.Resource, pattern) }))
}

func isSelectedBy(r, pattern kube.Resource) bool {
	if r.Group != pattern.Group {
		return false
	}
	if subresource, ofAny := strings.CutPrefix(pattern.Name, "*"); ofAny {
		return strings.HasSuffix(r.Name, subresource)
	}
	return r.Name == pattern.Name
}
