package incidents

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/wording"
)

const maxTitle = 400

// title says what happened as a colleague would. It holds no age, which would soon be out of date.
func (r *rendering) title(t *tracked) string {
	if len(r.members) == 0 {
		return ""
	}
	lead := r.members[0]
	if release := helmUninstall(r.objects); release.Name != "" {
		r.Details[incident.DetailHelmRelease] = release.Namespace + "/" + release.Name
	}
	// An alert about something other than deletions says it best itself, unless the deletions matter as much.
	aboutLosses := slices.ContainsFunc(r.members, func(m *member) bool {
		return (m.OfDeletions || m.Share.FollowsObject) && !m.Refused && m.Severity == lead.Severity
	})
	aboutLosses = aboutLosses || lead.isLoudRefusal()
	// What was stuck and has gone is one more loss.
	aboutLosses = aboutLosses || lead.Stuck != nil && t.owner.isParty()
	isStuck := slices.ContainsFunc(r.members, func(m *member) bool { return m.Stuck != nil && m.End == 0 })
	if len(r.objects) > 0 && !slices.ContainsFunc(r.objects, func(o object) bool { return !o.harm.StandsApart() }) {
		r.Details[incident.DetailHarmless] = r.objects[0].harm.Reason
	}
	var title string
	switch {
	case lead.Withdrawn:
		title = "Withdrawn, since later evidence showed it to be harmless or the work of several parties: " + lead.Summary
	case isStuck && t.owner.isParty() && r.reached.Removed > 0:
		title = r.lossTitle() + ". " + r.stuckTitle()
	case isStuck:
		title = r.stuckTitle()
	case lead.Outage != nil && aboutLosses && r.reached.Removed > 0:
		title = r.lossTitle() + ". " + r.outageTitle(lead)
	case lead.Outage != nil:
		title = r.outageTitle(lead)
	case aboutLosses && r.reached.Removed > 0 && (t.owner.isParty() || r.Responsible != nil):
		title = r.withRefusal(r.withVitalObjects(r.lossTitle()))
	default:
		title = lead.Summary
	}
	if unlisted := wording.Total(t.unlisted); unlisted > 0 {
		title += ", and " + text.Count(unlisted, "more objects")
	}
	return text.Cut(title, maxTitle)
}

func (r *rendering) stuckTitle() string {
	var stuck []incident.Ref
	var namespaces []string
	for _, m := range r.members {
		if m.Stuck != nil && m.End == 0 {
			stuck = appendNew(stuck, incident.Ref{Resource: m.Stuck.Resource, Namespace: m.Stuck.Namespace, Name: m.Stuck.Name})
			namespaces = appendNew(namespaces, m.Stuck.Namespace)
		}
	}
	verb := "are"
	if len(stuck) == 1 {
		verb = "is"
	}
	return fmt.Sprintf("%s%s %s stuck in deletion, held by %s", wording.Capital(describe(stuck)), where(namespaces), verb, r.Details[incident.DetailBlocker])
}

func (r *rendering) lossTitle() string {
	objects := missed(r.objects)
	var own, followed []object // what the party deleted itself, and what followed from that
	for _, o := range objects {
		if o.chain.Origin() == nil && (o.chain == nil || o.chain.Fault == "") {
			own = append(own, o)
		} else {
			followed = append(followed, o)
		}
	}
	place := whereLost(objects)
	if r.Responsible == nil {
		return faultTitle(objects, place)
	}
	who := wording.Name(r.Responsible.User, r.Responsible.Extra)
	if rest, ok := strings.CutPrefix(who, "the "); ok {
		who = "The " + rest
	}
	if claimed := r.Details[incident.DetailClaimedUser]; claimed != "" {
		who += " (for " + claimed + ", it says)"
	}
	if revision := r.Details[incident.DetailRevision]; revision != "" && !slices.ContainsFunc(own, func(o object) bool { return o.chain == nil }) && len(own) > 0 {
		who += ", applying revision " + shortRevision(revision) + ","
	}
	_, release, uninstalled := strings.Cut(r.Details[incident.DetailHelmRelease], "/")
	switch {
	case uninstalled:
		return fmt.Sprintf("%s uninstalled Helm release %s, which removed %s%s", who, release, describeLosses(objects), place)
	case len(followed) == 0:
		return fmt.Sprintf("%s %s%s", who, ownDeed(own), place)
	case len(own) == 0:
		return fmt.Sprintf("%s %s, %s %s%s", who, changeBehind(followed), agentOf(followed, r.linkCertainty), describeLosses(followed), place)
	case len(own) > 1 && followed[0].rank < own[0].rank:
		// The worst loss must come first, and here it is among the effects.
		return fmt.Sprintf("%s removed %s%s", wording.Qualified(who, r.linkCertainty), describeLosses(objects), place)
	}
	deed := ownDeed(own)
	if others := withOtherOrigins(followed, own); len(others) > 0 {
		deed += " and " + changeBehind(others)
	}
	if there := whereLost(followed); there != place && there != "" {
		deed, place = deed+whereLost(own), there
	}
	return fmt.Sprintf("%s %s, %s %s%s", who, deed, agentOf(followed, r.linkCertainty), describeLosses(followed), place)
}

// missed leaves out what nobody would miss by itself, unless there is nothing else or it led to the rest.
func missed(objects []object) []object {
	causes := map[incident.Ref]bool{}
	for _, ref := range origins(objects) {
		causes[ref] = true
	}
	kept := slices.DeleteFunc(slices.Clone(objects), func(o object) bool {
		isMinor := slices.Contains([]string{"replicasets", "controllerrevisions", "serviceaccounts"}, o.request.Resource) || isMadeByTooling(o.request.Resource, o.name)
		return isMinor && !causes[o.ref()]
	})
	if len(kept) == 0 {
		return objects
	}
	return kept
}

// withOtherOrigins picks the objects that went because of a change, and not because of one of the party's own deletions.
func withOtherOrigins(followed, own []object) []object {
	deletions := map[uint64]bool{}
	for _, o := range own {
		deletions[o.request.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(followed), func(o object) bool {
		origin := o.chain.Origin()
		return origin == nil || deletions[origin.ID] || strings.HasPrefix(origin.Verb, "delete")
	})
}

// withVitalObjects adds the objects that are each the reason for a critical alert, where the title has only counted them.
// The names of volumes and claims are left out, since they are long and tell little.
func (r *rendering) withVitalObjects(title string) string {
	const mostNamed = 2
	vital := map[uint64]bool{}
	for _, m := range r.members {
		if m.Severity == alert.Critical && m.OfDeletions && !m.Withdrawn && len(m.Share.Objects) == 1 {
			vital[m.Share.Objects[0]] = true
		}
	}
	var names []string
	for _, o := range r.objects {
		if vital[o.key()] && !strings.HasPrefix(o.request.Resource, "persistentvolume") && !strings.Contains(title, o.name) {
			names = append(names, describeLosses([]object{o}))
		}
	}
	if len(names) == 0 {
		return title
	}
	return title + ", including " + text.List(names, mostNamed)
}

// ownDeed says what a party did by its own requests: "deleted 4 namespaces", "evicted 16 pods".
func ownDeed(own []object) string {
	evicted := slices.DeleteFunc(slices.Clone(own), func(o object) bool { return !o.isEviction() })
	deleted := slices.DeleteFunc(slices.Clone(own), func(o object) bool { return o.isEviction() })
	switch {
	case len(evicted) == 0:
		return "deleted " + describeLosses(deleted)
	case len(deleted) == 0:
		return "evicted " + describeLosses(evicted)
	}
	return "deleted " + describeLosses(deleted) + " and evicted " + describeLosses(evicted)
}

// origins lists the distinct objects on which the first requests of some chains acted.
func origins(objects []object) []incident.Ref {
	var refs []incident.Ref
	seen := map[incident.Ref]bool{}
	for _, o := range objects {
		if origin := o.chain.Origin(); origin != nil {
			ref := incident.Ref{Resource: origin.Resource, Namespace: origin.Scope(), Name: o.chain.Steps[0].Name}
			if !seen[ref] {
				seen[ref], refs = true, append(refs, ref)
			}
		}
	}
	return refs
}

// changeBehind says what a party did that deleted nothing in the incident by itself: "changed 12 nodes".
func changeBehind(followed []object) string {
	verb := "changed"
	switch origin := followed[0].chain.Origin(); {
	case origin == nil:
	case origin.Subresource == "scale":
		verb = "scaled"
	case followed[0].chain.Steps[0].Effect == record.Tainted:
		verb = "tainted"
	case strings.HasPrefix(origin.Verb, "delete"):
		verb = "deleted"
	}
	return verb + " " + describe(origins(followed))
}

// agentOf joins a party's deed to what followed from it, with the program that carried that out. Kubernetes'
// own controllers go without saying. The deed itself is never in doubt, so it is the link that is called likely.
func agentOf(followed []object, certainty alert.Certainty) string {
	program := programBehind(followed)
	switch {
	case program == "" && certainty == alert.Likely:
		return "which likely removed"
	case program == "":
		return "which removed"
	case certainty == alert.Likely:
		return "which likely made " + wording.Label(program) + " remove"
	}
	return "and " + wording.Label(program) + " removed"
}

// programBehind gives the user of the first program, other than the party and a provisioner, that took part in some chains.
func programBehind(followed []object) string {
	for _, o := range followed {
		if o.chain.Origin() == nil {
			continue
		}
		for _, step := range o.chain.Steps[1:] {
			if actor := step.Request.Actor; actor.Controller == "" && actor.Key() != o.chain.Key {
				return actor.User
			}
		}
		if actor := o.request.Actor; actor.Controller == "" && actor.Key() != o.chain.Key && o.request.Resource != "persistentvolumes" {
			return actor.User
		}
	}
	return ""
}

func faultTitle(objects []object, place string) string {
	worst := objects[0]
	if worst.chain == nil || worst.chain.Fault != record.NodesFailed {
		return fmt.Sprintf("%s removed %s%s, with no cause in sight", wording.Capital(wording.Label(worst.request.Actor.User)), describeLosses(objects), place)
	}
	// Without bodies, the log shows neither what was wrong nor which pod was on which node.
	what := "Nodes stopped answering"
	if condition := worst.chain.Steps[0].Detail; condition != "" {
		what = wording.Capital(describe(origins(objects))) + " became " + condition
	}
	return fmt.Sprintf("%s, and Kubernetes removed %s%s", what, describeLosses(objects), place)
}
