package incidents

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file has what is particular to alerts about outages. Such an alert joins the incident of the party whose
// request is behind it. If that request was a write, the party's deletions around it are no part of the deed.

// Outage is what is kept of an alert about an outage.
type Outage = snapshot.MemberOutage

// takesLosses reports whether a member draws its party's other deletions into its incident.
func (m *member) takesLosses() bool {
	if m.Outage == nil {
		return true
	}
	origin := m.Outage.Chain.Origin()
	return origin != nil && strings.HasPrefix(origin.Verb, "delete")
}

// isUnmended reports whether a member is about an outage that is not known to have ended.
func (m *member) isUnmended() bool {
	return m.Outage != nil && m.Outage.Step != record.Ended && m.Outage.Step != record.Back
}

// leadingOutage gives the most urgent alert about an outage, or nil.
func (r *rendering) leadingOutage() *member {
	if i := slices.IndexFunc(r.members, func(m *member) bool { return m.Outage != nil }); i >= 0 {
		return r.members[i]
	}
	return nil
}

// addOutageChain is addChain for an incident with no losses.
func (r *rendering) addOutageChain(o *Outage) {
	r.Chain, r.Tied = cause.PublicLinks(o.Chain)
	if origin := o.Chain.Origin(); origin != nil {
		r.Responsible = publicParty(origin.Actor, o.Chain.Certain)
	}
}

// outageTitle is the summary of an alert about an outage, with what else of that kind is down.
func (r *rendering) outageTitle(lead *member) string {
	var others []string
	for _, m := range r.members {
		if m == lead || m.Outage == nil || m.Outage.Symptom != lead.Outage.Symptom || m.Outage.Subject == lead.Outage.Subject || len(others) == maxListed {
			continue
		}
		others = appendNew(others, strings.TrimSuffix(m.Outage.Subject.Namespace+"/"+m.Outage.Subject.Name, "/"))
	}
	if len(others) == 0 {
		return lead.Summary
	}
	return lead.Summary + ". The same goes for " + text.List(others, 3)
}
