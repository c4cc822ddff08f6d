package history

import (
	"cmp"
	"maps"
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
	if isKubernetes(party.User) {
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

func isKubernetes(user string) bool {
	if account, ok := strings.CutPrefix(user, "system:serviceaccount:kube-system:"); ok {
		return strings.HasSuffix(account, "-controller") || strings.HasSuffix(account, "garbage-collector") || account == "persistent-volume-binder"
	}
	return user == "system:kube-controller-manager" || user == "system:kube-scheduler" || strings.HasPrefix(user, "system:node:")
}
