package match

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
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
	object := wholeObject(e)
	if !isUncut(e, object) {
		return nil
	}
	name, endpoints := object.At("metadata", "name").Text(), slices.Collect(object.At("endpoints").Items())
	sign := &record.Sign{Kind: record.EndpointsWritten, Name: keepName(name)}
	if r.Resource == "endpointslices" {
		sign.Kind, sign.Name = record.SliceWritten, keepName(object.At("metadata", "labels", "kubernetes.io/service-name").Text())
		// The controller deletes a slice that has become empty, unless the Service would then have none.
		if len(endpoints) > 0 {
			sign.Slice = cmp.Or(record.MarkOf(name), record.UnnamedSlice)
		}
	}
	for subset := range object.At("subsets").Items() {
		endpoints = slices.AppendSeq(endpoints, subset.At("addresses").Items()) // These are the ready ones.
	}
	for _, point := range endpoints {
		conditions := point.At("conditions")
		sign.IsReady = !conditions.At("ready").IsSet() || conditions.At("ready").IsTrue()
		if sign.IsReady || conditions.At("serving").IsTrue() && conditions.At("terminating").IsTrue() {
			sign.Pod = keepName(point.At("targetRef", "name").Text())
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

// hasReadyPods reads the status of a Deployment, a StatefulSet or a DaemonSet.
func hasReadyPods(status jsonview.Value) bool {
	return status.At("readyReplicas").Int()+status.At("numberReady").Int() > 0
}

func readWorkloadStatus(e *audit.Event, _ *record.Record) *record.Sign {
	workload := fullestBody(e)
	if !isUncut(e, workload) {
		return nil
	}
	status := workload.At("status")
	wanted := workload.At("spec", "replicas").Int() + status.At("desiredNumberScheduled").Int()
	return &record.Sign{
		Kind: record.WorkloadReported, Name: keepName(e.Name), IsReady: hasReadyPods(status),
		IsUnwanted: wanted == 0 || workload.At("metadata", "deletionTimestamp").IsSet(),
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
	node := fullestBody(e)
	isCordoned := node.At("spec", "unschedulable").IsTrue()
	// Kubernetes adds this taint after a cordon, so a write that has it came later.
	hasTaint := mentions(e.Request, "node.kubernetes.io/unschedulable")
	switch {
	case !node.IsObject(), isCordoned && hasTaint:
		return 0
	case isCordoned:
		return record.NodeCordoned
	case e.Verb == "patch" && len(e.Response) == 0 && hasTaint:
		return 0 // It may have changed only the taints.
	}
	return record.NodeUncordoned
}
