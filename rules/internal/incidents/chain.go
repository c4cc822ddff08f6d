package incidents

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// addChain names the responsible party, and the requests that lead from it to the worst loss.
func (r *rendering) addChain(t *tracked) {
	if len(r.objects) == 0 {
		if lead := r.leadingOutage(); lead != nil {
			r.addOutageChain(lead.Outage)
		} else {
			r.Responsible = r.soleActor()
		}
		return
	}
	worst := worstEffect(r.objects)
	if t.owner.isParty() || !slices.ContainsFunc(r.objects, func(o object) bool { return o.partyKey() != worst.partyKey() }) {
		r.Responsible = worst.responsible()
	}
	if r.Responsible != nil {
		r.linkCertainty = r.Responsible.Certainty
		if sentMost(r.objects, worst.partyKey()) {
			r.Responsible.Certainty = alert.Certain
		}
	}
	links, tied := cause.PublicLinks(worst.chain)
	r.Chain, r.Tied = append(links, cause.PublicLink(worst.request, worst.name)), tied

	revisions, claimed := map[string]bool{}, map[string]bool{}
	for _, o := range r.objects {
		if o.chain != nil {
			revisions[o.chain.Revision], claimed[o.chain.Claimed] = true, true
		}
	}
	for key, values := range map[string]map[string]bool{incident.DetailRevision: revisions, incident.DetailClaimedUser: claimed} {
		delete(values, "")
		if list := slices.Sorted(maps.Keys(values)); len(list) > 0 {
			r.Details[key] = strings.Join(list[:min(len(list), 3)], ", ")
		}
	}
}

// sentMost reports whether a party itself sent the deletes of most objects. Doubt about the rest is then no doubt about its name.
func sentMost(objects []object, party string) bool {
	sent := 0
	for _, o := range objects {
		if o.chain.Origin() == nil && o.partyKey() == party {
			sent++
		}
	}
	return 2*sent > len(objects)
}

// worstEffect gives the worst loss. If that led to others, it gives the worst of those, whose chain then shows both.
func worstEffect(objects []object) object {
	worst := objects[0]
	for _, o := range objects {
		if origin := o.chain.Origin(); origin != nil && origin.ID == worst.request.ID {
			return o
		}
	}
	return worst
}

func (l *loss) responsible() *incident.Party {
	switch origin := l.chain.Origin(); {
	case l.chain != nil && l.chain.Fault != "":
		return nil
	case origin != nil:
		return publicParty(origin.Actor, l.chain.Certain)
	}
	return publicParty(l.request.Actor, true)
}

// soleActor gives the party of an incident with no losses, if all of its alerts have the same one.
func (r *rendering) soleActor() *incident.Party {
	var actor *record.Actor
	for _, m := range slices.Backward(r.members) {
		if m.Share.Actor == nil || actor != nil && !actor.Is(m.Share.Actor) {
			return nil
		}
		actor = m.Share.Actor
	}
	return publicParty(actor, true)
}

func publicParty(a *record.Actor, certain bool) *incident.Party {
	if a == nil || a.User == "" {
		return nil
	}
	return &incident.Party{
		User: a.User, Impersonated: a.Impersonated, UserAgent: a.Agent, SourceIP: a.IP, Extra: a.Extra, Groups: a.Groups, Certainty: cause.Certainty(certain),
	}
}
