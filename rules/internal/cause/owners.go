package cause

import (
	"iter"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file has the finders for the garbage collector and for the controllers of workloads.

// longName is the length beyond which an owner's name is cut in the names of its pods.
const longName = kube.GeneratedBase - len("-0123456789-")

// findOwner offers the deletions that may have left an object to the garbage collector.
func (r *Resolver) findOwner(s *search) {
	// The collector follows an owner's deletion whether or not the namespace is going too.
	if r.findNamedOwner(s); len(s.links) == 0 {
		r.findNamespace(s)
	}
	if s.object.Owner == nil {
		r.findOwnerByTime(s)
	}
	if len(s.links) == 0 {
		r.findOwnerNearby(s)
	}
}

// findNamedOwner offers the deletions that the object's owner reference points to. The reply to a delete
// often lacks the object, and always does at level Metadata. Then its name must do.
func (r *Resolver) findNamedOwner(s *search) {
	if s.object.Owner != nil {
		r.findReferencedOwner(s)
		return
	}
	if s.offer(workloadByName(&r.candidates.owners, s.Request, s.Resource, s.object.Name), generatedName) ||
		s.Resource == claimsResource && s.offer(r.podOfClaim(s), generatedName) {
		return
	}
	s.offerAll(r.ownersWithinName(s), sharedName)
	for i := range s.links {
		// A custom resource that the collector took may be only a sibling, and its true owner yet to come.
		from := s.links[i].from
		s.links[i].final = s.links[i].final && from.Request.Actor.Controller == "" && from.Object.Name == s.object.Name
	}
}

func (r *Resolver) findReferencedOwner(s *search) {
	owner, table := s.object.Owner, &r.candidates.owners
	if owner.Kind == "Pod" {
		table = &r.candidates.pods
	}
	list := slices.Concat(table.at("", owner.Name), table.at(s.Namespace, owner.Name))
	// Whoever deleted it first is the cause.
	if same := before(list, s.Request, Memory, func(c *record.Candidate) bool { return owner.UID != 0 && c.Object.UID == owner.UID }); len(same) > 0 {
		s.offer(same[0], ownerUID)
	}
	isOfKind := func(c *record.Candidate) bool { return kube.IsPlural(c.Request.Plural(), owner.Kind) }
	if s.offer(latest(list, s.Request, func(c *record.Candidate) bool { return c.Object.UID == 0 && isOfKind(c) }), ownerName) || len(s.links) > 0 {
		return
	}

	// The owner's own deletion is not in the log. Something else may have taken it along.
	s.offer(workloadByName(&r.candidates.owners, s.Request, strings.ToLower(owner.Kind)+"s", owner.Name), generatedName)
	s.offerAll(before(r.candidatesAround(s.Request), s.Request, Memory, func(c *record.Candidate) bool {
		if c.Request.Resource == definitionsResource {
			plural, group, _ := strings.Cut(c.Object.Name, ".")
			return group == owner.Group && kube.IsPlural(plural, owner.Kind)
		}
		// A collection whose list the log does not hold may have left this owner out, so a name is better.
		return len(s.links) == 0 && c.Object.Name == "" && (isOfKind(c) || c.Request.Resource == "deployments" && owner.Kind == "ReplicaSet")
	}), ownerKind)
	for i := range s.links {
		s.links[i].final = s.links[i].final && s.links[i].from.Request.Resource == definitionsResource
	}
}

// podOfClaim finds a claim's pod by name: an ephemeral volume's is POD-VOLUME, a StatefulSet's VOLUME-POD.
func (r *Resolver) podOfClaim(s *search) *record.Candidate {
	claim, pods := s.object.Name, &r.candidates.pods
	for i := len(claim) - 1; i > 0; i-- {
		if claim[i] != '-' {
			continue
		}
		if c := latest(pods.at(s.Namespace, claim[:i]), s.Request, anything); c != nil {
			return c
		}
		if c := latest(pods.at(s.Namespace, claim[i+1:]), s.Request, anything); c != nil && kube.ScalesPods(c.Request.Actor.Controller) {
			return c
		}
	}
	return nil
}

// ownersWithinName gives the deleted custom resources with the longest name that the object's name holds,
// or the workloads whose long names were cut to make it. Clients' requests come before controllers'.
func (r *Resolver) ownersWithinName(s *search) []*record.Candidate {
	isCustom := func(c *record.Candidate) bool { return kube.Custom(c.Request.Group) && c.Request.Start <= s.Start }
	around := r.candidatesAround(s.Request)
	found := filter(around, func(c *record.Candidate) bool {
		return isCutFrom(s.object.Name, c.Object.Name) && c.Precedes(s.Request, Memory) && (mayOwnAnything(c, s) || kube.Makes(c.Request.Resource, s.Resource))
	})
	if len(around) > 0 { // Every deleted custom resource leaves something there.
		for part := range namesWithin(s.object.Name) {
			found = append(found, before(r.candidates.owners.at(s.Namespace, part), s.Request, Memory, isCustom)...)
			if s.Namespace != "" {
				found = append(found, before(r.candidates.owners.at("", part), s.Request, Memory, isCustom)...)
			}
		}
	}
	longest := 0
	for _, c := range found {
		longest = max(longest, len(c.Object.Name))
	}
	found = filter(found, func(c *record.Candidate) bool { return len(c.Object.Name) == longest })
	if clients := filter(found, func(c *record.Candidate) bool { return c.Request.Actor.Controller == "" }); len(clients) > 0 {
		return clients
	}
	return found
}

// isCutFrom reports whether a name begins with as much of a long owner's name as a controller would have kept.
func isCutFrom(name, owner string) bool {
	const kept = kube.GeneratedBase - len("-0000")
	if len(owner) <= longName || len(name) <= longName {
		return false
	}
	return strings.HasPrefix(name, (owner + "-")[:min(len(owner)+1, kept)])
}

// namesWithin yields the names that a name may be made from, as "data-orders-0" is from "orders". A bare number is none.
func namesWithin(whole string) iter.Seq[string] {
	const maxParts = 16
	return func(yield func(string) bool) {
		bounds := append(make([]int, 0, maxParts+1), -1)
		for i := 0; i < len(whole) && len(bounds) < maxParts; i++ {
			if whole[i] == '-' || whole[i] == '.' {
				bounds = append(bounds, i)
			}
		}
		bounds = append(bounds, len(whole))
		for i, from := range bounds {
			for _, to := range bounds[i+1:] {
				if part := whole[from+1 : to]; !kube.IsNumber(part) && !yield(part) {
					return
				}
			}
		}
	}
}

// mayOwnAnything reports whether a deleted object is a custom resource that could own the search's. A
// program's cluster-wide objects come and go all day, and own little in a namespace.
func mayOwnAnything(c *record.Candidate, s *search) bool {
	return kube.Custom(c.Request.Group) && (c.Request.Namespace == s.Namespace || kube.IsPerson(c.Request.Actor.User))
}

// candidatesAround lists the candidates in an effect's namespace and those of the whole cluster.
func (r *Resolver) candidatesAround(effect *record.Request) []*record.Candidate {
	if effect.Namespace == "" {
		return r.candidates.byNamespace.at("")
	}
	list, known := r.inReach[effect.Namespace]
	if !known {
		list = slices.Concat(r.candidates.byNamespace.at(""), r.candidates.byNamespace.at(effect.Namespace))
		r.inReach[effect.Namespace] = list
	}
	return list
}

// findWorkloadChange offers the write behind a rollout or a scale-down, and for a DaemonSet's pod a change to its node's labels.
func (r *Resolver) findWorkloadChange(s *search) {
	rollout := workloadByName(&r.candidates.changes, s.Request, s.Resource, s.object.Name)
	s.offer(rollout, generatedName)
	if s.Actor.Controller != "daemon-set-controller" {
		return
	}
	for _, node := range before(r.candidates.relabelled.at(s.object.Node), s.Request, soon, anything) {
		// A label on the node says little while the DaemonSet is being rolled over all of them.
		evidence := onNode
		if rollout != nil && rollout.Request.Start > node.Request.Start-aMinute {
			evidence = nodeJustChanged
		}
		s.links = append(s.links, link{from: node, evidence: evidence, deed: record.Relabelled})
	}
}

// workloadByName finds the nearest workload whose controller would have given an object its name.
// For pod web-5d9c-x7k2p it tries ReplicaSet web-5d9c, and then Deployment web.
func workloadByName(table *candidates, effect *record.Request, resource, name string) *record.Candidate {
	base := name
	for range 3 {
		cut := strings.LastIndexByte(base, '-')
		if cut <= 0 {
			break
		}
		base = base[:cut]
		fits := func(c *record.Candidate) bool { return kube.AddsEnding(c.Request.Resource, resource, name[cut+1:]) }
		// A StatefulSet's claims have the template's name in front.
		for owner, more := base, true; more; _, owner, more = strings.Cut(owner, "-") {
			if c := latest(table.at(effect.Namespace, owner), effect, fits); c != nil {
				return c
			}
			if resource != claimsResource {
				break
			}
		}
	}
	return nil
}
