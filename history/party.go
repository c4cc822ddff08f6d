package history

import (
	"cmp"
	"maps"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// parties works out responsible parties. Neighbouring rows mostly have the same one, which they share.
type parties struct{ last *incident.Party }

// of gives a deletion's responsible party: the start of its chain, or else the caller. It is nil if
// that is a part of Kubernetes. Blocks of format 1 have only a cause to go by.
func (p *parties) of(d *rules.Deletion) *incident.Party {
	a := &d.Actor
	party := incident.Party{
		User: a.User, Impersonated: a.Impersonated, UserAgent: a.UserAgent, SourceIP: a.SourceIP, Extra: a.Extra, Certainty: alert.Certain,
	}
	if c := cmp.Or(d.Party, d.Cause); c != nil {
		party = incident.Party{User: c.User, Impersonated: c.Impersonated, UserAgent: c.UserAgent, SourceIP: c.SourceIP, Extra: d.PartyExtra, Certainty: c.Certainty}
	}
	if isKubernetes(&party) {
		return nil
	}
	if p.last == nil || !sameParty(p.last, &party) {
		p.last = new(party)
	}
	return p.last
}

func sameParty(a, b *incident.Party) bool {
	return a.User == b.User && a.Impersonated == b.Impersonated && a.UserAgent == b.UserAgent && a.SourceIP == b.SourceIP &&
		a.Certainty == b.Certainty && maps.Equal(a.Extra, b.Extra)
}

// isKubernetes reports whether a party is one of Kubernetes' own parts, which only ever act for someone or
// something else. The scheduler decides by itself which pods to preempt.
func isKubernetes(party *incident.Party) bool {
	controller := kube.Controller(party.User, party.UserAgent)
	return controller != "" && controller != kube.Scheduler || kube.IsNode(party.User)
}
