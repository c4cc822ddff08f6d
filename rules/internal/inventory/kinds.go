package inventory

import (
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// This file remembers who writes which kind of object. A program often runs under several service accounts, of
// which one makes what another deletes. So here a program is all the accounts of one namespace.

const maxKindEntries = 16_384

// WritersOf is the topic of who writes a resource.
func WritersOf(resource string) topic.Topic { return topic.Of("writers", resource) }

// programOf names the program that a user is a part of. It is empty for anyone but a service account.
func programOf(user string) string {
	switch namespace, _, _ := kube.ServiceAccount(user); namespace {
	case "kube-system", "default":
		return user // These are shared by many.
	default:
		return namespace
	}
}

// IsDeployer reports whether a client applies what people have written, as a person, Helm or a GitOps tool does.
func (inv *Inventory) IsDeployer(a *record.Actor) bool {
	_, isKnown := inv.Deployers.Get(a.User)
	return isKnown || kube.IsDeployer(a.User) || !kube.IsServiceAccount(a.User) || !a.IsProgram()
}

func (inv *Inventory) noteKind(r *record.Record) {
	a := r.Actor
	if a.Controller != "" || r.Subresource != "" {
		return
	}
	switch r.Resource {
	case "namespaces", "customresourcedefinitions", "clusterroles":
		// An operator keeps to its own objects. Whoever makes these installs other people's.
		if r.Write.Created && kube.IsServiceAccount(a.User) {
			inv.evict("inventory-kinds", inv.Deployers.Put(a.User, true, maxKindEntries))
		}
		return
	case "secrets", "configmaps":
		if r.Write.Created && a.IsProgram() {
			inv.noteMaker(record.Hash(0, a.User, r.Resource, r.Namespace), r)
		}
		return
	}
	switch {
	case !kube.Custom(r.Group):
	case inv.IsDeployer(a):
		if _, known := inv.Deployed.Get(r.Resource); !known {
			inv.news.Announce(WritersOf(r.Resource), r.Time-keepGone)
		}
		inv.evict("inventory-kinds", inv.Deployed.Put(r.Resource, r.Time, maxKindEntries))
	case r.Write.Created:
		inv.noteMaker(record.Hash(0, programOf(a.User), r.Resource), r)
	}
}

func (inv *Inventory) noteMaker(key uint64, r *record.Record) {
	last, known := inv.Makers.Get(key)
	if !known {
		inv.news.Announce(WritersOf(r.Resource), r.Time-keepGone)
	}
	inv.evict("inventory-kinds", inv.Makers.Put(key, max(last, r.Time), maxKindEntries))
}

// IsOwnKind reports whether a request's caller is a program that makes objects of that custom resource, and nobody deploys them.
func (inv *Inventory) IsOwnKind(r *record.Request) bool {
	_, makes := inv.Makers.Get(record.Hash(0, programOf(r.Actor.User), r.Resource))
	return makes && !inv.IsDeployed(r)
}

// IsDeployed reports whether a person, Helm or a GitOps tool writes objects of a request's custom resource, or sent the request.
func (inv *Inventory) IsDeployed(r *record.Request) bool {
	_, isDeployed := inv.Deployed.Get(r.Resource)
	return isDeployed || inv.IsDeployer(r.Actor)
}

// MadeSuchLately reports whether a request's caller is a program that has made Secrets, or ConfigMaps, in that
// namespace in the last two days. Their bodies are never logged, so a generated name or a list may be missing.
func (inv *Inventory) MadeSuchLately(r *record.Request) bool {
	last, known := inv.Makers.Get(record.Hash(0, r.Actor.User, r.Resource, r.Namespace))
	return known && r.Time-last <= YoungFor
}

// HasUnnamed reports whether an object of a request's resource was made there in the last two days, under a name that the log does not show.
func (inv *Inventory) HasUnnamed(r *record.Request) bool {
	i, known := inv.groups[groupKey(r.Resource, r.Scope())]
	return known && inv.Groups[i].UnnamedAt != 0 && r.Time-inv.Groups[i].UnnamedAt <= YoungFor
}
