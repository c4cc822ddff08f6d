package incidents

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// addChain names the responsible party, and the requests that lead from it to the worst loss.
func (r *rendering) addChain(t *tracked) {
	if len(r.objects) == 0 {
		r.Responsible = r.soleActor()
		return
	}
	worst := r.objects[0]
	if t.owner.isParty() || !slices.ContainsFunc(r.objects, func(o object) bool { return o.partyKey() != worst.partyKey() }) {
		r.Responsible = worst.responsible()
	}
	if worst.party != nil {
		for _, step := range worst.party.Steps {
			request := step.Request
			r.Chain = append(r.Chain, link(request.Actor, verbOf(request), incident.Ref{Resource: request.Resource, Namespace: request.Scope(), Name: step.Name}, request.Time, request.AuditID))
		}
	}
	verb := "delete"
	if worst.isEviction() {
		verb = "evict"
	}
	r.Chain = append(r.Chain, link(worst.request.Actor, verb, worst.ref(), worst.time, worst.request.AuditID))

	revisions, claimed := map[string]bool{}, map[string]bool{}
	for _, o := range r.objects {
		if o.party != nil {
			revisions[o.party.Revision], claimed[o.party.Claimed] = true, true
		}
	}
	for key, values := range map[string]map[string]bool{incident.DetailRevision: revisions, incident.DetailClaimedUser: claimed} {
		delete(values, "")
		if list := slices.Sorted(maps.Keys(values)); len(list) > 0 {
			r.Details[key] = strings.Join(list[:min(len(list), 3)], ", ")
		}
	}
}

func link(actor *record.Actor, verb string, object incident.Ref, at record.Time, auditID string) incident.Link {
	return incident.Link{
		User: actor.User, Label: wording.Label(actor.User), Verb: verb,
		Resource: object.Resource, Namespace: object.Namespace, Name: object.Name, Time: at.UTC(), AuditID: auditID,
	}
}

func verbOf(r *record.Request) string {
	switch r.Subresource {
	case "eviction":
		return "evict"
	case "scale":
		return "scale"
	}
	return r.Verb
}

func (l *loss) responsible() *incident.Party {
	switch origin := l.party.Origin(); {
	case l.party != nil && l.party.Fault != "":
		return nil
	case origin != nil:
		return publicParty(origin.Actor, l.party.Certain)
	}
	return publicParty(l.request.Actor, true)
}

// soleActor gives the party of an incident with no losses, if all of its alerts have the same one.
func (r *rendering) soleActor() *incident.Party {
	var actor *record.Actor
	for _, m := range slices.Backward(r.members) {
		if m.Share.Actor == nil || actor != nil && actor.User != m.Share.Actor.User {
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
	p := &incident.Party{User: a.User, Impersonated: a.Impersonated, UserAgent: a.Agent, SourceIP: a.IP, Extra: a.Extra, Groups: a.Groups, Certainty: alert.Likely}
	if certain {
		p.Certainty = alert.Certain
	}
	return p
}
