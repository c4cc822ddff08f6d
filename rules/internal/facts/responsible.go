package facts

import (
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file holds what an observation says about who answers for it. party.go works that out.
//
// For example, a pod is deleted in each of three ways:
//
//	A  alice deletes an Application, Argo CD deletes its Deployment, and the garbage collector the pod.
//	B  bob changes a Deployment, and the ReplicaSet controller deletes the pod.
//	C  The node controller marks a node as unreachable, and the pod is evicted for that taint.
//
//	                A                  B                        C
//	PartyActor      alice              bob                      record.Nobody
//	Origin          alice's delete     bob's change             the write to the node
//	Instigator      Argo CD's delete   the controller's delete  the write to the node
//	RoutineRequest  alice's delete     the controller's delete  the write to the node

// PartyKey tells the responsible parties apart. It is a user's name, or names a fault.
func (o *Observation) PartyKey() string {
	if o.Party != nil {
		return o.Party.Key
	}
	return o.Instigator().Actor.User
}

// PartyActor is the responsible party. It is record.Nobody after a fault.
func (o *Observation) PartyActor() *record.Actor {
	if o.Party != nil && o.Party.Fault != "" {
		return record.Nobody
	}
	return o.Origin().Actor
}

// Origin is the first request of the chain, which is the observation's own if there is no chain.
func (o *Observation) Origin() *record.Request {
	if origin := o.Party.Origin(); origin != nil {
		return origin
	}
	return o.Instigator()
}

// Indirect reports whether this followed from another request, or from a fault.
func (o *Observation) Indirect() bool {
	if o.Party == nil {
		return o.Cascade // It was kept from before parties were.
	}
	return len(o.Party.Steps) > 0 || o.Party.Fault != ""
}

// Instigator is a cascade's cause if it is known, and otherwise the observation's own request.
func (o *Observation) Instigator() *record.Request {
	if o.Cascade && o.Cause != nil {
		return o.Cause.Request
	}
	return o.Request
}

// RoutineRequest is the request by which routine is learned and exceptions are suggested. It is the
// origin, except in a rollout: pods that are replaced every day must not make their deletion routine.
func (o *Observation) RoutineRequest() *record.Request {
	if o.Incidental() {
		return o.Instigator()
	}
	return o.Origin()
}

// Incidental reports whether a deletion is part of a rollout, a scale-down or a controller's tidying.
func (o *Observation) Incidental() bool {
	if kube.ScalesPods(o.Request.Actor.Controller) {
		return o.Origin().Resource != "nodes"
	}
	return o.Cause != nil && o.Cause.Housekeeping || o.Object.Finished && o.Party != nil && o.Party.Fault != ""
}

// PublicParty is the first request of a chain as alerts and history show it. It is nil if there is
// no chain, or if nobody is named.
func PublicParty(p *record.Party) *alert.Cause {
	if p.Origin() == nil || p.Fault != "" {
		return nil
	}
	return (&Cause{Request: p.Origin(), Name: p.Steps[0].Name, Certain: p.Certain, Text: p.Text}).Public()
}

// Workload names the Deployment, StatefulSet or DaemonSet of a deleted pod. Without the pod's body it
// goes by the pod's name. It is empty if the pod belongs to none, or if nothing shows which.
func (o *Observation) Workload() string {
	if o.Resource != "pods" {
		return ""
	}
	if o.Cause != nil && o.Cause.Name != "" {
		switch o.Cause.Request.Resource {
		case "deployments", "statefulsets", "daemonsets":
			return o.Cause.Name
		}
	}
	name, owner := o.Object.Name, o.Object.Owner
	switch {
	case owner != nil && (owner.Kind == "StatefulSet" || owner.Kind == "DaemonSet"):
		return owner.Name
	case owner != nil && owner.Kind == "ReplicaSet":
		return withoutEnding(owner.Name, "h")
	case o.Object.Described:
		return ""
	}
	if workload := withoutEnding(name, "hr"); workload != name && withoutEnding(name, "nr") == name {
		return workload
	}
	if workload := withoutEnding(name, "n"); workload != name && withoutEnding(name, "r") == name {
		return workload
	}
	return ""
}

// LooksGenerated reports whether a pod's name ends as a controller would have ended it.
func LooksGenerated(pod string) bool {
	random := withoutEnding(pod, "r") != pod && onlyOf(pod[len(pod)-5:], generatedAlphabet)
	return random || withoutEnding(pod, "n") != pod
}

// withoutEnding cuts off the end of a name if it has one of the forms in madeNames.
func withoutEnding(name, form string) string {
	cut := len(name)
	for range form {
		cut = strings.LastIndexByte(name[:cut], '-')
		if cut <= 0 {
			return name
		}
	}
	if hasForm(name[cut+1:], form) {
		return name[:cut]
	}
	return name
}
