package match

import (
	"cmp"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file reads the signs of whether Services, workloads and nodes work. Package outage follows them.

// A signReader gives an event's sign, or nil if it shows nothing.
type signReader func(*audit.Event, *record.Record) *record.Sign

// signReaderFor picks the reader for an event by its head, or nil.
func signReaderFor(h *audit.Head) signReader {
	if h.Verb != "create" && h.Verb != "update" && h.Verb != "patch" {
		return nil
	}
	// A request with no valid credential has no user, and is logged only as ResponseStarted.
	if h.Resource == "leases" && (h.Code == 401 || h.Code == 403 && kube.IsNode(h.Username)) {
		return readRefusedLease
	}
	if h.Stage != audit.StageResponseComplete || kube.Custom(h.Group) {
		return nil
	}
	isDone := record.Outcome(h.Code) == alert.Done
	switch h.Resource {
	case "pods":
		if !isDone && h.Verb == "create" && h.Subresource == "" && kube.Controller(h.Username, "") != "" {
			return readRefusedPod
		}
	case "endpointslices", "endpoints":
		if isDone && (kube.Controller(h.Username, "") != "" || h.Username == kube.AKSService) {
			return readEndpoints
		}
	case "deployments", "statefulsets", "daemonsets":
		if isDone && h.Verb == "update" && h.Subresource == "status" {
			return readWorkloadStatus
		}
	case "nodes":
		if isDone {
			return readNode
		}
	}
	return nil
}

// readRefusedLease keeps that a kubelet could not renew its lease. One that never had a lease is refused a get instead.
func readRefusedLease(e *audit.Event, _ *record.Record) *record.Sign {
	if e.Namespace != kube.NodeLeases || e.Verb != "update" || e.Name == "" {
		return nil
	}
	return &record.Sign{Kind: record.NodeRefused, Name: keepName(e.Name)}
}

func readEndpoints(e *audit.Event, r *record.Record) *record.Sign {
	type endpoint struct {
		Conditions struct {
			Ready       *bool `json:"ready"`
			Serving     bool  `json:"serving"`
			Terminating bool  `json:"terminating"`
		} `json:"conditions"`
		TargetRef struct {
			Name string `json:"name"`
		} `json:"targetRef"`
	}
	var object struct {
		Metadata struct {
			Name   string `json:"name"`
			Labels struct {
				Service string `json:"kubernetes.io/service-name"`
			} `json:"labels"`
		} `json:"metadata"`
		Endpoints []endpoint `json:"endpoints"` // of a slice
		Subsets   []struct {
			Addresses []endpoint `json:"addresses"` // These are the ready ones.
		} `json:"subsets"`
	}
	if !decodeUncut(e, wholeObject(e), &object) {
		return nil
	}
	sign := &record.Sign{Kind: record.EndpointsWritten, Name: keepName(object.Metadata.Name)}
	if r.Resource == "endpointslices" {
		sign.Kind, sign.Name = record.SliceWritten, keepName(object.Metadata.Labels.Service)
		// The controller deletes a slice that has become empty, unless the Service would then have none.
		if len(object.Endpoints) > 0 {
			sign.Slice = cmp.Or(record.MarkOf(object.Metadata.Name), record.UnnamedSlice)
		}
	}
	for _, subset := range object.Subsets {
		object.Endpoints = append(object.Endpoints, subset.Addresses...)
	}
	for _, point := range object.Endpoints {
		sign.IsReady = point.Conditions.Ready == nil || *point.Conditions.Ready
		if sign.IsReady || point.Conditions.Serving && point.Conditions.Terminating {
			sign.Pod = keepName(point.TargetRef.Name)
		}
		if sign.IsReady {
			break
		}
	}
	if sign.Name == "" {
		return nil
	}
	return sign
}

// workloadStatus is what Deployments, StatefulSets and DaemonSets say of their pods.
type workloadStatus struct {
	ObservedGeneration     int64 `json:"observedGeneration"`
	ReadyReplicas          int64 `json:"readyReplicas"`
	NumberReady            int64 `json:"numberReady"`
	DesiredNumberScheduled int64 `json:"desiredNumberScheduled"`
}

func (s *workloadStatus) isReady() bool { return s.ReadyReplicas+s.NumberReady > 0 }

func readWorkloadStatus(e *audit.Event, _ *record.Record) *record.Sign {
	var workload struct {
		Metadata struct {
			DeletionTimestamp string `json:"deletionTimestamp"`
		} `json:"metadata"`
		Spec struct {
			Replicas int64 `json:"replicas"`
		} `json:"spec"`
		Status workloadStatus `json:"status"`
	}
	if !decodeUncut(e, fullestBody(e), &workload) {
		return nil
	}
	return &record.Sign{
		Kind: record.WorkloadReported, Name: keepName(e.Name), IsReady: workload.Status.isReady(),
		IsUnwanted: workload.Spec.Replicas+workload.Status.DesiredNumberScheduled == 0 || workload.Metadata.DeletionTimestamp != "",
	}
}

func readNode(e *audit.Event, r *record.Record) *record.Sign {
	sign := &record.Sign{Name: keepName(e.Name)}
	switch isWhole := e.Verb == "update"; {
	case e.Name == "":
		return nil
	case e.Verb == "create":
		sign.Kind = record.NodeJoined
	case kube.IsNode(e.Username) && e.Subresource == "status":
		sign.Kind = record.NodeReported
	case r.Actor.Controller != "" || kube.IsNode(e.Username) || e.Subresource != "" || len(e.Request) == 0, !isWhole && !mentions(e.Request, "unschedulable"):
		return nil
	default:
		sign.Kind = cordonOf(e)
	}
	if sign.Kind == 0 {
		return nil
	}
	return sign
}

// cordonOf says whether a client's write cordoned a node or left it open. It gives zero if it did neither, or the log does not show which.
func cordonOf(e *audit.Event) record.SignKind {
	var node struct {
		Spec struct {
			Unschedulable bool `json:"unschedulable"`
		} `json:"spec"`
	}
	// Kubernetes adds this taint after a cordon, so a write that has it came later.
	hasTaint := mentions(e.Request, "node.kubernetes.io/unschedulable")
	switch {
	case fullestBody(e).Decode(&node) != nil, node.Spec.Unschedulable && hasTaint:
		return 0
	case node.Spec.Unschedulable:
		return record.NodeCordoned
	case e.Verb == "patch" && len(e.Response) == 0 && hasTaint:
		return 0 // It may have changed only the taints.
	}
	return record.NodeUncordoned
}
