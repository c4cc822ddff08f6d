package match

import (
	"cmp"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Writes are kept for four reasons: they are what people and programs did, they show which program
// looks after a custom resource, they remove finalizers, and they make deleted objects again.

// wantsWrite reports, from an event's head alone, whether it is a write that may be worth keeping.
func wantsWrite(h *audit.Head) bool {
	if h.Stage != audit.StageResponseComplete || h.Verb != "create" && h.Verb != "update" && h.Verb != "patch" {
		return false
	}
	if record.Outcome(h.Code) != alert.Done || kube.IsNode(h.Username) || changesNothing(h) {
		return false
	}
	if controller := kube.Controller(h.Username, ""); controller != "" {
		// Under the shared account only the user agent tells the controllers apart, and readWrite sees that.
		return wantsFromController(h, controller, h.Username == kube.ControllerManager)
	}
	switch {
	case h.Resource == "events" && !kube.Custom(h.Group):
		return h.Verb == "create" && kube.IsServiceAccount(h.Username)
	case h.Subresource == "status":
		return kube.Custom(h.Group) && !kube.OwnsNothing(h.Group)
	}
	return true
}

// changesNothing reports whether a request only looks like a write, or is one that another reader has.
func changesNothing(h *audit.Head) bool {
	switch h.Group {
	case "authentication.k8s.io", "authorization.k8s.io", "coordination.k8s.io":
		return true
	}
	return h.Resource == "" || h.Subresource == "token" || h.Subresource == "binding" || h.Subresource == "eviction"
}

func wantsFromController(h *audit.Head, controller string, couldBeAny bool) bool {
	if h.Verb == "create" {
		return h.Subresource == "" && (h.Resource == "pods" || h.Resource == "persistentvolumeclaims")
	}
	if h.Resource == "pods" && h.Subresource != "" {
		return false
	}
	remover := kube.FinalizerRemover(h.Resource)
	return remover != "" && (couldBeAny || remover == controller)
}

// readWrite keeps what facts needs of a write, and reports whether it needs any of it.
func readWrite(e *audit.Event, r *record.Record) bool {
	if controller := r.Actor.Controller; controller != "" && !wantsFromController(&e.Head, controller, false) {
		return false
	}
	if r.Resource == "events" {
		note := noteInEvent(e)
		if note != nil {
			r.Write = &record.Write{Note: note}
		}
		return note != nil
	}
	w := &record.Write{Created: e.Subresource == "" && (e.Verb == "create" || e.Code == 201)}
	r.Write = w
	switch {
	case w.Created:
		readCreate(e, r)
	case e.Subresource == "" || e.Subresource == "status":
		w.Described = len(e.Response) > 0
		if response := e.View(e.Response); response.At("metadata", "deletionTimestamp").IsSet() {
			object := audit.OutlineIn(response)
			w.Finalizers = holdingFinalizers(&object.Metadata)
		}
		if kube.Custom(e.Group) {
			readCustomWrite(e, r)
		}
		w.ChangesLabels = r.Resource == "nodes" && e.Verb == "patch" && mentions(e.Request, "labels")
	}
	readForInventory(e, r)
	readSettings(e, r)
	readGuardOfWrite(e, r)
	return true
}

func readCreate(e *audit.Event, r *record.Record) {
	isClaim, isPod := r.Resource == "persistentvolumeclaims", r.Resource == "pods"
	if !isClaim && (r.Name != "" && !isPod || r.Actor.Controller != "") {
		return
	}
	object := audit.OutlineIn(fullestBody(e))
	if r.Name == "" {
		r.Name = object.Metadata.Name // The apiserver made the name up.
	}
	w := r.Write
	if isClaim {
		w.Described, w.Volume = fullestBody(e).IsSet(), record.MarkOf(object.Spec.VolumeName)
	}
	if isPod {
		w.RunsOnce, w.HasNode = runsOnce(&object), object.Spec.NodeName != ""
		if owner := mainOwner(object.Metadata.OwnerReferences); owner != nil && kube.Custom(owner.Group) {
			w.Owner = record.MarkOf(owner.Name)
		}
	}
}

// holdingFinalizers gives the finalizers that keep a deleted object from going, apart from the garbage collector's.
func holdingFinalizers(m *audit.Metadata) (list []string) {
	for _, finalizer := range m.Finalizers {
		if !kube.WaitsForDependents(finalizer) && len(list) < maxList {
			list = append(list, keepName(finalizer))
		}
	}
	return list
}

// readCustomWrite keeps what a write shows of the work on a custom resource.
func readCustomWrite(e *audit.Event, r *record.Record) {
	w := r.Write
	hasField := func(field string) bool {
		// The second form is that of a JSON patch.
		return mentions(e.Request, `"`+field+`"`) || mentions(e.Request, `/`+field)
	}
	w.Tends = e.Subresource == "status" || e.Verb == "patch" && !hasField("spec") && (hasField("status") || hasField("finalizers"))
	if e.Subresource == "" && !w.Tends && hasField("spec") && !isSettled(e.View(e.Response)) {
		w.ChangesSpec, w.Holds = true, listedIn(e.View(e.Response))
	}
	if revision := appliedRevision(fullestBody(e)); revision != "" {
		w.Note = &record.Note{Object: keepName(e.Name), Revision: keepName(revision)}
	}
}

// isSettled reports whether an object's controller has already seen its spec, so that the write changed none of it.
func isSettled(object jsonview.Value) bool {
	generation, observed := generationsOf(object)
	return generation > 0 && generation == observed
}

// appliedRevision gives the git revision that a GitOps object is being brought to, where Flux or Argo CD keeps it.
func appliedRevision(object jsonview.Value) string {
	return cmp.Or(object.At("operation", "sync", "revision").Text(), object.At("status", "lastAttemptedRevision").Text())
}

// noteInEvent gives the revision or the user that a program's Event names in its annotations, or nil.
func noteInEvent(e *audit.Event) *record.Note {
	event := fullestBody(e)
	annotations := event.At("metadata", "annotations")
	if !annotations.IsObject() {
		return nil
	}
	note := record.Note{Object: keepName(event.At("involvedObject", "name").Text()), User: keepName(annotations.At("user").Text())}
	for key, value := range annotations.Members() {
		if strings.HasSuffix(key, "/revision") {
			note.Revision = max(note.Revision, keepName(value.Text()))
		}
	}
	if note.User == "" && note.Revision == "" {
		return nil
	}
	return &note
}
