package match

import (
	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// The readers in this file keep writes that delete nothing themselves, but explain deletions that follow.

// readPodFailedByCollector keeps the status write by which the pod garbage collector fails a running
// pod. The delete that follows would otherwise look like the tidying of a finished one.
func readPodFailedByCollector(_ *audit.Event, r *record.Record) bool {
	if r.Actor.Controller != kube.PodGarbageCollector {
		return false
	}
	r.Kind = record.Marked
	return true
}

// readBinding keeps that a pod has been given a node.
func readBinding(_ *audit.Event, r *record.Record) bool {
	r.Kind = record.Scheduled
	return r.Name != ""
}

// readWorkloadChange keeps a write that may start a rollout or a scale-down. Kubernetes' own
// controllers only pass such a change on, except for the autoscaler, which decides on one.
func readWorkloadChange(e *audit.Event, r *record.Record) bool {
	if r.Actor.Controller != "" && r.Actor.Controller != kube.Autoscaler {
		return false
	}
	if len(e.Request) > 0 && !mentions(e.Request, "spec") {
		return false
	}
	r.Kind = record.Change
	return true
}

// readNodeChange keeps a write that sets a node's taints, or may have. A NoExecute taint evicts pods.
func readNodeChange(e *audit.Event, r *record.Record) bool {
	if len(e.Request) == 0 {
		// Without a body any write may have, unless it is by a controller that sets no taints.
		if r.Actor.Controller != "" && r.Actor.Controller != kube.NodeController {
			return false
		}
		r.Kind = record.Change
		return true
	}
	if e.Verb == "patch" && !mentions(e.Request, "taints") {
		return false
	}
	r.Kind = record.Change
	node := fullestBody(e)
	r.TaintsKnown = node.IsObject() // A JSON patch without its response is a list.
	for taint := range node.At("spec", "taints").Items() {
		if taint.At("effect").Text() == "NoExecute" && len(r.Taints) < maxList {
			r.Taints = append(r.Taints, keepName(taint.At("key").Text()))
		}
	}
	return true
}
