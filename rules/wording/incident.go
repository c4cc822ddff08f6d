// Package wording puts the parts of an incident into words, so that Slack, the command line and the
// web pages all say the same thing. Its results hold text from audit events, and are not escaped.
package wording

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// State says how far an incident has got: "Stopped, 3 of 6 still gone".
func State(inc *incident.Incident) string {
	if inc.MergedInto != "" {
		return "Merged into " + inc.MergedInto
	}
	gone, unknown := Total(inc.StillGone), Total(inc.Unknown)
	state := Capital(string(inc.State))
	switch {
	case inc.State == incident.Recovered:
		return state
	case inc.State == incident.Ongoing && len(inc.Stuck) >= incident.MaxLosses:
		return fmt.Sprintf("%s, %d or more stuck", state, len(inc.Stuck))
	case inc.State == incident.Ongoing && len(inc.Stuck) > 0:
		return fmt.Sprintf("%s, %d stuck", state, len(inc.Stuck))
	case inc.State == incident.Ongoing && gone > 0:
		return fmt.Sprintf("%s, %s gone so far", state, Number(gone))
	case gone > 0 && unknown > 0:
		return fmt.Sprintf("%s, %s of %s still gone, and %s not known to be back", state, Number(gone), Number(max(gone+unknown, needRemaking(inc))), Number(unknown))
	case gone > 0:
		return fmt.Sprintf("%s, %s of %s still gone", state, Number(gone), Number(max(gone, needRemaking(inc))))
	case inc.State == incident.Stopped && unknown > 0:
		return state + ", not known what is back"
	case inc.State == incident.Stopped && inc.Details[incident.DetailNotRecovered] != "":
		return state + ", not known to work again"
	}
	return state
}

// needRemaking counts the removed objects that somebody has to make again. Pods and the like return
// with their owners, so they count only as far as they are known or feared to be gone for good.
func needRemaking(inc *incident.Incident) int {
	total := 0
	for resource, n := range inc.Removed {
		if resource == "pods" || resource == "replicasets" || resource == "controllerrevisions" {
			n = inc.StillGone[resource] + inc.Unknown[resource]
		}
		total += n
	}
	return total
}

// Total adds up counts by resource.
func Total(counts map[string]int) int {
	total := 0
	for _, n := range counts {
		total += n
	}
	return total
}

// WorstFirst orders the resources of one of an incident's counts. Those among its worst losses come
// first, in that order, and the rest follow by number.
func WorstFirst(inc *incident.Incident, counts map[string]int) []string {
	rank := func(resource string) int {
		if i := slices.IndexFunc(inc.Losses, func(o incident.Object) bool { return o.Resource == resource }); i >= 0 {
			return i
		}
		return len(inc.Losses)
	}
	resources := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(r string) bool { return counts[r] == 0 })
	slices.SortFunc(resources, func(a, b string) int {
		return cmp.Or(rank(a)-rank(b), counts[b]-counts[a], strings.Compare(a, b))
	})
	return resources
}

// Counts writes one of an incident's counts, worst first: "1 persistentvolumeclaim", "3 deployments".
func Counts(inc *incident.Incident, counts map[string]int) []string {
	var all []string
	for _, resource := range WorstFirst(inc, counts) {
		all = append(all, Count(counts[resource], resource))
	}
	return all
}

// Chain writes an incident's chain in one line. Of several steps in a row by one controller, it keeps the last.
func Chain(inc *incident.Incident) string {
	var links []string
	for i, link := range inc.Chain {
		if i == 0 || i == len(inc.Chain)-1 || link.User != inc.Chain[i+1].User || kube.Controller(link.User, "") == "" {
			links = append(links, Link(&link))
		}
	}
	return strings.Join(links, " → ")
}

// Link tells one request of a chain: "Argo CD deleted deployment web".
func Link(link *incident.Link) string {
	return cmp.Or(link.Label, link.User) + " " + Request(link.Verb, link.Resource, link.Name)
}

// Mark tells who took an action, when and through what: "alice at 2026-01-31 12:00:00 through slack".
func Mark(m *incident.Mark) string {
	s := Marker(m) + " at " + Time(m.Time)
	if m.Via != "" {
		s += " through " + m.Via
	}
	if m.Note != "" {
		s += ": " + m.Note
	}
	return s
}

// Silencer tells who added a silence, given the name of their credential and the author that they
// gave. An old silence has only the author.
func Silencer(by, author string) *incident.Mark {
	if by == "" {
		return &incident.Mark{By: author}
	}
	return &incident.Mark{By: by, Claimed: author}
}

// These stand for callers whose credential names no one person.
const (
	SharedToken = "admin"
	NoToken     = "anonymous"
)

// Marker names who took an action. Where the credential names nobody, it adds the name that was given, as a claim.
func Marker(m *incident.Mark) string {
	if m.Claimed != "" && m.Claimed != m.By && (m.By == SharedToken || m.By == NoToken) {
		return fmt.Sprintf("%s (claims to be %s)", m.By, m.Claimed)
	}
	return m.By
}
