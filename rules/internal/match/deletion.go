package match

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// isDeletion reports whether a request is a delete, a deletecollection or a pod's eviction.
func isDeletion(h *audit.Head) bool {
	if h.Subresource == "eviction" {
		return h.Verb == "create" && h.Resource == "pods"
	}
	return (h.Verb == "delete" || h.Verb == "deletecollection") && h.Resource != "" && h.Subresource == ""
}

// readDeletion keeps which objects a request deleted, with as much about each as the log shows.
func readDeletion(e *audit.Event, r *record.Record) bool {
	if isKubeletFinishing(e, r) {
		r.Kind = record.Finish
		return true
	}
	r.Kind = record.Deletion
	r.Orphans = leavesOrphans(e)
	readGuardOfDeletion(e, r)
	var response jsonview.Value
	if record.Outcome(e.Code) == alert.Done {
		response = e.View(e.Response)
	}
	if e.Verb != "deletecollection" && e.Name != "" {
		r.Objects = []record.Object{deletedObject(e, r, response)}
		return true
	}
	items, isList := audit.ItemsIn(response)
	if !isList {
		r.Objects = objectsBySelector(e, r)
		return true
	}
	return readDeletedList(e, r, items)
}

// readFailedCollection keeps a deletecollection that did not succeed. The apiserver deletes the objects one by
// one, and stops at the first that fails. So one that authorization let through has deleted an unknown number.
func readFailedCollection(e *audit.Event, r *record.Record) bool {
	// An admission policy answers 422 unless it is told otherwise, but so does a request with bad options.
	byAdmission := strings.Contains(e.StatusMessage, "denied request") || strings.Contains(e.StatusMessage, "denied the request")
	isAllowed := e.Code == 403 && bytes.Contains(e.Annotations, []byte(`"allow"`))
	r.Interrupted = r.Actor.Controller == "" && (byAdmission || isAllowed || e.Code == 409 || e.Code == 500)
	return (r.Interrupted || r.Outcome() == alert.Denied) && readDeletion(e, r)
}

// deletedBy reads a deleted object as far as describe will need it. Only a program's deletions
// need labels and annotations, and only the pod garbage collector's need conditions.
func deletedBy(actor *record.Actor, object jsonview.Value) audit.Object {
	if actor.IsProgram() || actor.Controller == kube.PodGarbageCollector {
		return audit.ObjectIn(object)
	}
	return audit.OutlineIn(object)
}

// isKubeletFinishing reports whether a request is the delete that a kubelet sends when a pod that
// was already deleted has stopped. That one has no grace period; any other from a node is a deletion.
func isKubeletFinishing(e *audit.Event, r *record.Record) bool {
	if e.Verb != "delete" || r.Resource != "pods" {
		return false
	}
	byNode := kube.IsNode(e.Username) || slices.Contains(e.Groups, "system:nodes")
	return byNode && (len(e.Request) == 0 || hasNoGrace(e))
}

// deletedObject describes the one object of a delete or an eviction. The response may be the object,
// a Status, or missing.
func deletedObject(e *audit.Event, r *record.Record, body jsonview.Value) record.Object {
	if response := deletedBy(r.Actor, body); response.Metadata.Name != "" && e.Subresource == "" {
		object := describe(&response, r)
		object.Terminating = isRepeat(e, &response.Metadata)
		object.GoneAtOnce = response.Metadata.DeletionTimestamp.IsZero()
		if kube.Custom(e.Group) {
			extra := object.Extra()
			extra.Holds = listedIn(body)
			object.SetExtra(extra)
		}
		return object
	}
	uid := e.StatusUID
	if uid == "" {
		uid = audit.DeleteOptions(e).At("preconditions", "uid").Text()
	}
	isCut := e.Shrunk && r.Resource == "pods" && e.Subresource == ""
	object := record.Object{Name: keepName(e.Name), UID: record.UID(uid), GoneAtOnce: e.StatusUID != "", PhaseCut: isCut}
	if seemsHeld(e, r) {
		object.SetExtra(record.Extras{Finalizers: []string{record.UnnamedFinalizer}})
	}
	return object
}

// seemsHeld reports whether a finalizer seems to hold a Secret or ConfigMap, whose response is not logged. The
// apiserver answers with a Status and a UID if the object went at once, and otherwise with the object. The
// request's options must be logged, since two of them add a finalizer of the garbage collector's.
func seemsHeld(e *audit.Event, r *record.Record) bool {
	if r.Resource != "secrets" && r.Resource != "configmaps" || e.Code != 200 || e.StatusUID != "" || e.Level != "Request" || len(e.Request) == 0 {
		return false
	}
	return !r.Orphans && !mentions(e.Request, "Foreground")
}

// isRepeat reports whether a delete follows a recent one of the same object.
//
// The response shows the object after this request, so it has a deletionTimestamp after a first
// delete too. That timestamp, less the grace period, is when the first delete came. If that is long
// ago, the delete counts as new: either the log's times were rewritten, or this is the first that
// anyone has heard of the object in a while.
func isRepeat(e *audit.Event, m *audit.Metadata) bool {
	firstDelete := m.DeletionTimestamp.Add(-time.Duration(m.DeletionGracePeriodSeconds) * time.Second)
	age := e.Received.Sub(firstDelete)
	return 2*time.Second < age && age < 15*time.Minute
}

// objectsBySelector gives what a deletecollection's field selector tells of a list that the log does
// not hold: that it was one named object, or only finished pods. Otherwise it gives nil.
func objectsBySelector(e *audit.Event, r *record.Record) []record.Object {
	if r.Selector == "" {
		return nil
	}
	terms := strings.Split(strings.ReplaceAll(e.Query().Get("fieldSelector"), "==", "="), ",")
	if r.Resource == "pods" && (slices.Contains(terms, "status.phase=Succeeded") || slices.Contains(terms, "status.phase=Failed")) {
		return []record.Object{{Finished: true}}
	}
	for _, term := range slices.Backward(terms) {
		if name, ok := strings.CutPrefix(term, "metadata.name="); ok {
			return []record.Object{{Name: keepName(name)}}
		}
	}
	return nil
}

// readDeletedList keeps the objects that a deletecollection's response lists, and reports whether
// the record is worth keeping.
func readDeletedList(e *audit.Event, r *record.Record, items jsonview.Value) bool {
	isSweep := r.Actor.Controller == kube.NamespaceController
	r.Objects = slices.Grow(r.Objects, items.Len())
	for item := range items.Items() {
		listed := deletedBy(r.Actor, item)
		if e.Split && listed.Metadata.Name == "" {
			continue
		}
		object := describe(&listed, r)
		if isSweep && object.Terminating {
			r.Stopping++ // The namespace controller lists what is stuck again on every pass.
		} else {
			r.Objects = append(r.Objects, object)
		}
	}
	if len(r.Objects) > 0 {
		return true
	}
	r.Objects = nil
	if isSweep && r.Resource == "pods" {
		r.Kind = record.Sweep // It deleted nothing new, but it tells whether pods hold the namespace.
		return true
	}
	r.Kind = record.Plain
	return false
}

// describe keeps what matters of a deleted object that a response holds.
func describe(o *audit.Object, r *record.Record) record.Object {
	object := record.Object{
		Name: keepName(o.Metadata.Name), UID: record.UID(o.Metadata.UID), Described: true,
		Terminating: !o.Metadata.DeletionTimestamp.IsZero(),
		Owner:       mainOwner(o.Metadata.OwnerReferences),
	}
	extra := record.Extras{Finalizers: holdingFinalizers(&o.Metadata)}
	if r.Actor.IsProgram() {
		extra.Marks = marksOf(&o.Metadata)
	}
	switch r.Resource {
	case "services":
		extra.ServiceType = text.Cut(o.Spec.Type, maxWord)
	case "persistentvolumeclaims":
		object.Volume = record.MarkOf(o.Spec.VolumeName)
		object.LooksNew = r.Time-record.At(o.Metadata.CreationTimestamp) < inventory.YoungFor
	case "pods":
		object.Node = keepName(o.Spec.NodeName)
		object.Finished, object.RunsOnce = hadFinished(o, r.Actor), runsOnce(o)
	case "persistentvolumes":
		object.Retained = o.Spec.PersistentVolumeReclaimPolicy == "Retain"
		if o.Spec.ClaimRef != nil {
			extra.ClaimNamespace = keepName(o.Spec.ClaimRef.Namespace)
		}
		// A provisioner that removes a released volume only follows its claim's deletion.
		automatic := r.Actor.Controller == kube.VolumeBinder || kube.IsServiceAccount(r.Actor.User)
		if o.Spec.ClaimRef != nil && o.Status.Phase == "Released" && automatic {
			object.Owner = keepOwner(o.Spec.ClaimRef)
			object.Owner.Kind = "PersistentVolumeClaim"
		}
	}
	object.SetExtra(extra)
	return object
}

func runsOnce(pod *audit.Object) bool {
	return pod.Spec.RestartPolicy == "Never" || pod.Spec.RestartPolicy == "OnFailure"
}

// hadFinished reports whether a pod had run to its end before it was deleted. The pod garbage
// collector sets a running pod to Failed just before it deletes it, and that does not count.
func hadFinished(pod *audit.Object, deleter *record.Actor) bool {
	failedByCollector := func(c audit.Condition) bool {
		return c.Type == "DisruptionTarget" && c.Status == "True" && (c.Reason == "DeletionByPodGC" || c.Reason == "")
	}
	if deleter.Controller == kube.PodGarbageCollector && slices.ContainsFunc(pod.Status.Conditions, failedByCollector) {
		return false
	}
	return pod.Status.Phase == "Succeeded" || pod.Status.Phase == "Failed"
}

// mainOwner is the owner that controls an object, or else its first owner, or nil.
func mainOwner(owners []audit.Reference) *record.Owner {
	for i := range owners {
		if owners[i].Controller {
			return keepOwner(&owners[i])
		}
	}
	if len(owners) > 0 {
		return keepOwner(&owners[0])
	}
	return nil
}

func keepOwner(ref *audit.Reference) *record.Owner {
	group, _, hasGroup := strings.Cut(ref.APIVersion, "/")
	if !hasGroup {
		group = "" // The core group's apiVersion is a bare "v1".
	}
	return &record.Owner{
		Group: keepName(group), Kind: keepName(ref.Kind), Name: keepName(ref.Name),
		UID: record.UID(ref.UID), Namespace: keepName(ref.Namespace),
	}
}

// hasNoGrace reports whether a delete's body asks for a grace period of zero.
func hasNoGrace(e *audit.Event) bool {
	grace, isSet := jsonview.WholeNumber(audit.DeleteOptions(e).At("gracePeriodSeconds").Raw())
	return isSet && grace == 0
}

// leavesOrphans reports whether a delete leaves the object's dependents alone.
func leavesOrphans(e *audit.Event) bool {
	options := audit.DeleteOptions(e)
	return options.At("propagationPolicy").Text() == "Orphan" || options.At("orphanDependents").IsTrue()
}
