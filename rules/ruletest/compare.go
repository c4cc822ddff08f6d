package ruletest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// Want describes an alert. What it leaves out is not compared.
type Want struct {
	Rule     string `yaml:"rule"`
	Severity string `yaml:"severity"`
	Status   string `yaml:"status"`
	Outcome  string `yaml:"outcome"`
	// Count is a number, or "unknown".
	Count   string `yaml:"count"`
	AtLeast string `yaml:"atLeast"`
	// User and Namespace must be among the alert's. Cause and Party are those requests' users, or "nobody".
	User      string `yaml:"user"`
	Namespace string `yaml:"namespace"`
	Cause     string `yaml:"cause"`
	Party     string `yaml:"party"`
	Certainty string `yaml:"certainty"`
	// Summary and each of Details must be part of the alert's text. Never must be nowhere in the alert.
	Summary string            `yaml:"summary"`
	Details map[string]string `yaml:"details"`
	Never   string            `yaml:"never"`
	// Incident is a label: alerts with the same one share an incident, and those with different ones do not.
	Incident string `yaml:"incident"`
}

func compare(wanted []Want, alerts []alert.Alert, judged func(rule string) bool, why func(rule string) string) []string {
	var faults []string
	left := slices.Clone(alerts)
	incidents := map[string]string{}
	for _, want := range wanted {
		best := -1
		for i, a := range left {
			if a.Rule == want.Rule && (best < 0 || len(want.differences(a)) < len(want.differences(left[best]))) {
				best = i
			}
		}
		if best < 0 {
			faults = append(faults, fmt.Sprintf("missing %s: %s", want.Rule, why(want.Rule)))
			continue
		}
		got := left[best]
		for _, d := range want.differences(got) {
			faults = append(faults, want.Rule+": "+d)
		}
		if want.Incident != "" {
			for _, label := range slices.Sorted(maps.Keys(incidents)) {
				if (label == want.Incident) != (incidents[label] == got.Incident) {
					faults = append(faults, fmt.Sprintf("%s: incident %q is grouped wrongly with respect to %q", want.Rule, want.Incident, label))
				}
			}
			incidents[want.Incident] = got.Incident
		}
		left = slices.Delete(left, best, best+1)
	}
	for _, a := range left {
		if judged(a.Rule) {
			faults = append(faults, fmt.Sprintf("unexpected %s: %s", a.Rule, a.Summary))
		}
	}
	return faults
}

func (w Want) differences(a alert.Alert) []string {
	var found []string
	expect := func(what, want string, holds bool, got string) {
		if want != "" && !holds {
			found = append(found, fmt.Sprintf("%s is %q, want %q", what, got, want))
		}
	}
	equal := func(what, want, got string) { expect(what, want, want == got, got) }
	among := func(what, want string, got []string) {
		expect(what, want, slices.Contains(got, want), strings.Join(got, ", "))
	}

	count, cause := "unknown", alert.Cause{User: "nobody"}
	if a.Count != nil {
		count = strconv.Itoa(*a.Count)
	}
	if a.Cause != nil {
		cause = *a.Cause
	}
	var users []string
	for _, actor := range a.Actors {
		users = append(users, actor.User)
	}
	equal("severity", w.Severity, string(a.Severity))
	equal("status", w.Status, string(a.Status))
	equal("outcome", w.Outcome, string(a.Outcome))
	equal("count", w.Count, count)
	equal("atLeast", w.AtLeast, strconv.Itoa(a.AtLeast))
	equal("cause", w.Cause, cause.User)
	equal("party", w.Party, cmp.Or(a.Party, &alert.Cause{User: "nobody"}).User)
	equal("certainty", w.Certainty, string(cause.Certainty))
	among("user", w.User, users)
	among("namespace", w.Namespace, a.Namespaces)
	expect("summary", w.Summary, strings.Contains(a.Summary, w.Summary), a.Summary)
	for _, name := range slices.Sorted(maps.Keys(w.Details)) {
		expect("details."+name, w.Details[name], strings.Contains(a.Details[name], w.Details[name]), a.Details[name])
	}
	if whole, _ := json.Marshal(a); w.Never != "" && strings.Contains(string(whole), w.Never) {
		found = append(found, fmt.Sprintf("holds %q", w.Never))
	}
	return found
}
