package history

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// parties works out responsible parties. Neighbouring rows mostly have the same one, which they share.
type parties struct{ last *incident.Party }

// of gives a deletion's responsible party as it was known when the deletion was stored: the start
// of its chain, or else the caller. It is nil if that is one of Kubernetes' own controllers, which
// only ever act for someone or something else. Blocks of format 1 have only a cause to go by.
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

// isKubernetes tells Kubernetes' own parts from the other programs that run in kube-system, which
// are responsible for what they do by themselves.
func isKubernetes(party *incident.Party) bool {
	if account, ok := strings.CutPrefix(party.User, "system:serviceaccount:kube-system:"); ok {
		return strings.HasPrefix(party.UserAgent, "kube-controller-manager/") || strings.HasSuffix(account, "garbage-collector")
	}
	return slices.Contains([]string{"system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"}, party.User) ||
		strings.HasPrefix(party.User, "system:node:")
}
