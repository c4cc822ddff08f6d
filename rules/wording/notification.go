package wording

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Headline is the first line of a notification. It gives the severity while the incident is ongoing,
// and the state after that: "Stopped, 3 of 6 still gone, in cluster prod: alice deleted namespace shop".
// why, if it is not empty, goes before the severity to say why people are told afresh.
func Headline(inc *incident.Incident, why string, nameCluster bool) string {
	lead, cluster := string(inc.Severity), " in cluster "+inc.Cluster
	switch {
	case inc.MergedInto != "":
		lead = "merged"
	case inc.State != incident.Ongoing:
		lead = State(inc)
		if lead != Capital(string(inc.State)) {
			cluster = "," + cluster
		}
	case why != "":
		lead = why + ", " + lead
	}
	if nameCluster {
		lead += cluster
	}
	return Capital(lead) + ": " + inc.Title
}

// WorstLosses gives the first few of an incident's losses. It leaves out pods and the like, which
// return with their owners, unless nothing else was lost.
func WorstLosses(inc *incident.Incident, most int) []incident.Object {
	losses := slices.DeleteFunc(slices.Clone(inc.Losses), func(o incident.Object) bool { return o.Fate == incident.Managed })
	if len(losses) == 0 {
		losses = inc.Losses
	}
	return losses[:min(len(losses), most)]
}

// Located names an object with its namespace: "deployment shop/web".
func Located(ref incident.Ref) string {
	switch {
	case ref.Namespace == "" || ref.Resource == "namespaces":
		return Object(ref.Resource, ref.Name)
	case ref.Name == "":
		return ref.Resource + " in " + ref.Namespace
	}
	return Object(ref.Resource, ref.Namespace+"/"+ref.Name)
}

var outcomes = map[incident.Fate]string{
	incident.Gone:        "is gone",
	incident.Terminating: "is terminating",
	incident.Back:        "is back",
	incident.Managed:     "is left to its controller",
	incident.Emptied:     "is back, but without its data",
}

// Outcome finishes a sentence that starts with a removed object's name: "is back".
func Outcome(fate incident.Fate) string {
	if words, known := outcomes[fate]; known {
		return words
	}
	return "was deleted"
}

// DetailLines writes details in the order of their keys: "Helm release: shop/shop". It leaves out
// empty values, and cuts each of the others to limit bytes.
func DetailLines(details map[string]string, limit int) []string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(details)) {
		if details[key] != "" {
			lines = append(lines, Capital(Spaced(key))+": "+text.Cut(details[key], limit))
		}
	}
	return lines
}
