package facts

import (
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file holds what an observation says about who answers for it. Package cause works that out.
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

// PartyKey tells the responsible parties apart. It is a principal's key, or names a fault.
func (o *Observation) PartyKey() string {
	if o.Chain != nil {
		return o.Chain.Key
	}
	return o.Instigator().Actor.Key()
}

// PartyActor is the responsible party. It is record.Nobody after a fault.
func (o *Observation) PartyActor() *record.Actor {
	if o.Chain != nil && o.Chain.Fault != "" {
		return record.Nobody
	}
	return o.Origin().Actor
}

// Origin is the first request of the chain, which is the observation's own if there is no chain.
func (o *Observation) Origin() *record.Request {
	if origin := o.Chain.Origin(); origin != nil {
		return origin
	}
	return o.Instigator()
}

// Indirect reports whether this followed from another request, or from a fault.
func (o *Observation) Indirect() bool {
	if o.Chain == nil {
		return o.Cascade // It was kept from before parties were.
	}
	return len(o.Chain.Steps) > 0 || o.Chain.Fault != ""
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
	if o.Source == Outages {
		return false
	}
	if kube.ScalesPods(o.Request.Actor.Controller) {
		return o.Origin().Resource != "nodes"
	}
	return o.Cause != nil && o.Cause.Housekeeping || o.Object.Finished && o.Chain != nil && o.Chain.Fault != ""
}

// Workload names the Deployment, StatefulSet or DaemonSet of a deleted pod. Without the pod's body it
// goes by the pod's name. It is empty if the pod belongs to none, or if nothing shows which.
func (o *Observation) Workload() string {
	if o.Resource != "pods" {
		return ""
	}
	if o.Cause != nil && o.Cause.Name != "" {
		if kube.ParseQualified(o.Cause.Request.Resource).Is(kube.Workload) {
			return o.Cause.Name
		}
	}
	name, owner := o.Object.Name, o.Object.Owner
	switch {
	case owner != nil && (owner.Kind == "StatefulSet" || owner.Kind == "DaemonSet"):
		return owner.Name
	case owner != nil && owner.Kind == "ReplicaSet":
		return kube.DeploymentOf(owner.Name)
	case o.Object.Described:
		return ""
	}
	return kube.WorkloadOf(name)
}
