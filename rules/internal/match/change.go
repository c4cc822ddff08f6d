package match

import (
	"bytes"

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
	var node struct {
		Spec struct {
			Taints []struct {
				Key    string `json:"key"`
				Effect string `json:"effect"`
			} `json:"taints"`
		} `json:"spec"`
	}
	r.Kind = record.Change
	// A JSON patch without its response does not decode as a node, and leaves the taints unknown.
	r.TaintsKnown = fullestBody(e).Decode(&node) == nil
	for _, taint := range node.Spec.Taints {
		if taint.Effect == "NoExecute" && len(r.Taints) < maxList {
			r.Taints = append(r.Taints, keepName(taint.Key))
		}
	}
	return true
}

// fullestBody is a write's response, which holds the whole object, or else its request.
func fullestBody(e *audit.Event) audit.Body {
	if len(e.Response) > 0 {
		return e.Response
	}
	return e.Request
}

// mentions reports whether a body holds some text anywhere. It is far cheaper than decoding the body.
func mentions(body audit.Body, text string) bool { return bytes.Contains(body, []byte(text)) }

// decodeUncut decodes one of an event's bodies. It gives false if the body is missing or unreadable, or may
// have been cut, since a field that was cut would be taken for one that is empty.
func decodeUncut[T any](e *audit.Event, body audit.Body, into *T) bool {
	return len(body) > 0 && !e.Shrunk && !e.Split && body.Decode(into) == nil
}
