// Package policy writes the audit policy that a set of rules needs.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Level is an audit level, in order of detail.
type Level int

// The levels.
const (
	None Level = iota
	Metadata
	Request
	RequestResponse
)

func (l Level) String() string {
	return [...]string{"None", "Metadata", "Request", "RequestResponse"}[l]
}

// Resource is a resource, with its subresource after a slash, and its group.
type Resource struct{ Group, Name string }

// Need is a kind of request that a rule must see. An empty list takes all.
type Need struct {
	Rule      string
	Verbs     []string
	Resources []Resource
	Users     []string
	Groups    []string
	// Level is what the rule wants and Least what it can work with. Loss says what it misses in between.
	Level, Least Level
	Loss         string
	// Aside marks requests that add detail but fire nothing by themselves.
	Aside bool
	// Except lists users whose requests the rule passes over.
	Except []string
}

// covers reports whether n logs all that m does, in as much detail.
func (n Need) covers(m Need) bool {
	return n.Level >= m.Level && holds(n.Verbs, m.Verbs) && holds(n.Users, m.Users) && holds(n.Groups, m.Groups) && holds(n.Resources, m.Resources)
}

func holds[T comparable](all, some []T) bool {
	return len(all) == 0 || len(some) > 0 && !slices.ContainsFunc(some, func(v T) bool { return !slices.Contains(all, v) })
}

// Wants reports whether n needs more detail than a cap allows of any request under it.
func (n Need) Wants(limit Need) bool {
	return n.Level > limit.Level && meet(n.Verbs, limit.Verbs) && meet(n.Resources, limit.Resources) && meet(n.Users, limit.Users) &&
		(len(n.Except) == 0 || !holds(n.Except, limit.Users))
}

func meet[T comparable](a, b []T) bool {
	return len(a) == 0 || len(b) == 0 || slices.ContainsFunc(a, func(v T) bool { return slices.Contains(b, v) })
}

// Credentials are the resources whose bodies are never asked for.
var Credentials = []Resource{{"", "secrets"}, {"", "serviceaccounts/token"}, {"authentication.k8s.io", "tokenreviews"}}

// Write gives the smallest policy that meets the needs. Caps come before them, and hold some of
// their requests to a lower level.
func Write(needs, caps []Need) []byte {
	var b strings.Builder
	b.WriteString("# Made by `kubewitness policy`: what the loaded rules need, and no more.\n" +
		"apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nomitManagedFields: true\nrules:\n")
	// The first rule that fits decides: credentials come first, then the rest by level.
	var secret []Need
	for _, n := range needs {
		mine := slices.DeleteFunc(slices.Clone(Credentials), func(r Resource) bool { return n.Resources != nil && !slices.Contains(n.Resources, r) })
		if len(mine) > 0 {
			n.Resources, n.Level = mine, Metadata
			secret = append(secret, n)
		}
	}
	for _, n := range merge(secret) {
		write(&b, n)
	}
	write(&b, Need{Rule: "Never the bodies of Secrets or tokens", Resources: Credentials})
	for _, n := range slices.Concat(caps, merge(needs)) {
		if n.Resources != nil {
			n.Resources = slices.DeleteFunc(slices.Clone(n.Resources), func(r Resource) bool { return slices.Contains(Credentials, r) })
		}
		if n.Resources == nil || len(n.Resources) > 0 {
			write(&b, n)
		}
	}
	b.WriteString("  - level: None\n")
	return []byte(b.String())
}

// merge joins needs that differ only in rule and resources, and drops those that another covers.
// The highest level comes first.
func merge(needs []Need) []Need {
	var all []Need
	for _, n := range needs {
		i := slices.IndexFunc(all, func(m Need) bool {
			return m.Level == n.Level && slices.Equal(m.Verbs, n.Verbs) && slices.Equal(m.Users, n.Users) && slices.Equal(m.Groups, n.Groups)
		})
		if i < 0 {
			n.Resources = slices.Clone(n.Resources)
			all = append(all, n)
			continue
		}
		m := &all[i]
		if !slices.Contains(strings.Split(m.Rule, ", "), n.Rule) {
			m.Rule += ", " + n.Rule
		}
		if m.Resources == nil || n.Resources == nil {
			m.Resources = nil
		} else {
			m.Resources = append(m.Resources, n.Resources...)
		}
	}
	slices.SortStableFunc(all, func(a, b Need) int { return cmp.Compare(b.Level, a.Level) })
	for i := len(all) - 1; i >= 0; i-- {
		if n := all[i]; slices.ContainsFunc(slices.Concat(all[:i], all[i+1:]), func(m Need) bool { return m.covers(n) }) {
			all = slices.Delete(all, i, i+1)
		}
	}
	return all
}

func write(b *strings.Builder, n Need) {
	fmt.Fprintf(b, "  # %s\n  - level: %s\n", n.Rule, n.Level)
	list := func(name string, values []string, quote func(string) string) {
		quoted := make([]string, len(values))
		for i, v := range values {
			quoted[i] = quote(v)
		}
		if len(values) > 0 {
			fmt.Fprintf(b, "    %s: [%s]\n", name, strings.Join(quoted, ", "))
		}
	}
	list("verbs", n.Verbs, strings.Clone)
	list("users", n.Users, strconv.Quote)
	list("userGroups", n.Groups, strconv.Quote)
	if len(n.Resources) == 0 {
		return
	}
	b.WriteString("    resources:\n")
	sorted := slices.Compact(slices.SortedFunc(slices.Values(n.Resources), func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Name, b.Name))
	}))
	var names []string
	for i, r := range sorted {
		if names = append(names, r.Name); i == len(sorted)-1 || sorted[i+1].Group != r.Group {
			fmt.Fprintf(b, "      - {group: %q, resources: [%s]}\n", r.Group, strings.Join(names, ", "))
			names = nil
		}
	}
}
