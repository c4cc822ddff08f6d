package delivery

import (
	"slices"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// RulesOf gives the rules to match an incident's routes by. There is always at least one.
func RulesOf(inc *incident.Incident) []string {
	if len(inc.Rules) == 0 {
		return []string{""}
	}
	return inc.Rules
}

// Matches reports whether a route takes an incident on account of one of its rules.
func Matches(r config.Route, inc *incident.Incident, rule string) bool {
	if !slices.Contains(r.Severities, inc.Severity) || !text.GlobAny(r.Clusters, inc.Cluster) || !text.GlobAny(r.Rules, rule) {
		return false
	}
	if len(r.Namespaces)+len(r.NamespaceLabels)+len(r.NamespaceAnnotations) == 0 {
		return true
	}
	// One namespace must meet all three conditions, or one team's label could be paired with another's name.
	return slices.ContainsFunc(inc.Namespaces, func(name string) bool {
		known := inc.NamespaceMetadata[name]
		return text.GlobAny(r.Namespaces, name) && text.GlobLabels(r.NamespaceLabels, known.Labels) &&
			text.GlobLabels(r.NamespaceAnnotations, known.Annotations)
	})
}
