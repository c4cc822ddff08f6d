package match

import (
	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// A reader fills in what package facts needs of an event, and reports whether it needs any of it.
type reader func(*audit.Event, *record.Record) bool

// readerFor picks the reader for an event, or nil for the many that facts has no use for. It sees
// only the event's head, so that the rest of those need not be decoded.
func readerFor(h *audit.Head) reader {
	if h.Stage != audit.StageResponseComplete {
		return nil
	}
	outcome := record.Outcome(h.Code)
	// A request that timed out may still have done its work.
	mayHaveWorked := outcome == alert.Done || outcome == alert.Timeout
	isWrite := h.Verb == "create" || h.Verb == "update" || h.Verb == "patch"
	switch {
	case h.Code == 403 && isDeletion(h):
		return readFailedDeletion
	case h.Resource == "namespaces" && h.Group == "":
		// A delete that finds no namespace shows that it has gone.
		if h.Verb == "delete" && (mayHaveWorked || h.Code == 404) || isWrite && outcome == alert.Done {
			return readNamespace
		}
	case isDeletion(h):
		if mayHaveWorked {
			return readDeletion
		} else if h.Verb == "deletecollection" {
			return readFailedCollection
		}
	case h.Resource == "pods" && h.Subresource == "binding" && h.Group == "" && outcome == alert.Done:
		return readBinding
	case isWrite && mayHaveWorked && !kube.Custom(h.Group):
		return readerForWrite(h)
	}
	return nil
}

// readerForWrite picks the reader for a create, an update or a patch of one of Kubernetes' own resources.
func readerForWrite(h *audit.Head) reader {
	if h.Resource == "events" && kube.IsNode(h.Username) {
		return readProbe
	}
	if h.Verb == "create" {
		return nil
	}
	isStatus := h.Subresource == "status"
	switch h.Resource {
	case "pods":
		if isStatus && (h.Username == kube.ControllerAccount+kube.PodGarbageCollector || h.Username == kube.ControllerManager) {
			return readPodFailedByCollector
		}
	case "nodes":
		if !isStatus && !kube.IsNode(h.Username) {
			return readNodeChange
		}
	case "deployments", "statefulsets", "daemonsets", "replicasets", "replicationcontrollers":
		if !isStatus {
			return readWorkloadChange
		}
	}
	return nil
}
