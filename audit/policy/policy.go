// Package policy works out the audit policy that a set of rules needs, and tells when events were
// logged in less detail than that.
//
// An audit policy is a list in which the first entry that fits a request decides its level. Kubernetes
// calls those entries rules; here they are lines, since a rule is ours.
package policy

import (
	"slices"

	"github.com/kubewitness/kubewitness/kube"
)

// Level is an audit level. A higher one logs more.
type Level int

// The levels.
const (
	None Level = iota
	Metadata
	Request
	RequestResponse
)

var levelNames = []string{"None", "Metadata", "Request", "RequestResponse"}

func (l Level) String() string { return levelNames[l] }

// ParseLevel reads a level's name, and reports whether it is one.
func ParseLevel(name string) (Level, bool) {
	i := slices.Index(levelNames, name)
	return Level(max(i, 0)), i >= 0
}

// Credentials are the resources whose contents are never asked for.
var Credentials = []kube.Resource{kube.Secrets, {Name: "serviceaccounts/token"}, kube.BuiltIn("tokenreviews")}

// Need is a kind of request that a rule must see. The lines of a policy are Needs too, of which only
// the lists and Level count.
type Need struct {
	// Rule is the rule or the feature that has the need. In a line, it is the comment.
	Rule string

	// These select the requests. An empty list takes all. As in a policy, a resource's name may have a subresource, as
	// in "pods/exec"; "*" is every resource of its group, and "*/status" that subresource of each.
	Verbs      []string
	Resources  []kube.Resource
	Users      []string
	Groups     []string
	Namespaces []string
	// Custom narrows a need that names no resources to custom resources, and People narrows one that
	// names no users to those who are not service accounts. A line cannot say either.
	Custom, People bool

	// Level is what the rule wants, and Least what it can work with. Loss says what it misses below Level.
	Level, Least Level
	Loss         string
	// Instead, if set, selects other requests that serve as well, at the same level. A generated policy does not log them.
	Instead *Need
	// Aside marks requests that add detail but fire nothing by themselves.
	Aside bool
	// Except lists users whose requests the rule passes over.
	Except []string
	// Background marks a need that gets no line of its own, because Parts.Background meets it.
	Background bool
}

// covers reports whether n logs all that m does, in as much detail.
func (n Need) covers(m Need) bool {
	return n.Level >= m.Level &&
		includes(n.Verbs, m.Verbs) && includes(n.Users, m.Users) && includes(n.Groups, m.Groups) && includes(n.Resources, m.Resources) &&
		includes(n.Namespaces, m.Namespaces)
}

// Wants reports whether n needs more detail than a line gives of some request that both select.
func (n Need) Wants(line Need) bool {
	passesOver := len(n.Except) > 0 && includes(n.Except, line.Users)
	return n.Level > line.Level && !passesOver &&
		overlap(n.Verbs, line.Verbs) && overlap(n.Resources, line.Resources) && overlap(n.Users, line.Users)
}

// includes reports whether one list takes all that another does. An empty list takes everything.
func includes[T comparable](all, some []T) bool {
	return len(all) == 0 || len(some) > 0 && !slices.ContainsFunc(some, func(v T) bool { return !slices.Contains(all, v) })
}

// overlap reports whether there is something that both lists take. An empty list takes everything.
func overlap[T comparable](a, b []T) bool {
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(v T) bool { return slices.Contains(b, v) })
}
