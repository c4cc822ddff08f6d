package match

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// readNamespace keeps what a request shows of a namespace's deletion.
//
// A delete only marks a namespace as Terminating, and no second delete removes it. It goes in
// whichever write leaves it with no finalizers, usually the namespace controller's update of
// namespaces/finalize.
func readNamespace(e *audit.Event, r *record.Record) bool {
	object := audit.ObjectIn(wholeObject(e))
	state := Namespace(&object)
	if state.Name == "" {
		state.Name = keepName(e.Name)
	}
	if state.Name == "" || e.Verb == "delete" && e.Name == "" {
		return false
	}
	noFinalizers := len(object.Spec.Finalizers)+len(object.Metadata.Finalizers) == 0
	succeeded := record.Outcome(e.Code) == alert.Done
	switch {
	case e.Code == 404:
		state = record.Namespace{Name: state.Name, Absent: true}
	case e.Verb == "create" || e.Code == 201: // A server-side apply creates by patch.
		// Any earlier namespace of this name must have gone.
		state = record.Namespace{Name: state.Name, Absent: true, Created: true}
	case e.Verb == "delete" && r.Actor.Controller == kube.NamespaceController:
		state.Gone = succeeded // Old releases of Kubernetes do end with a delete.
	case e.Verb == "delete":
		readDeletion(e, r)
		// The controller starts five seconds after a delete, so its marks show that there was an earlier one.
		if state.Swept && !noFinalizers {
			r.Objects[0].Terminating = true
		}
		state.Forced = hasNoGrace(e)
		state.Gone = succeeded && (object.Kind == "Status" || state.Described && noFinalizers)
	case e.Subresource == "finalize":
		state.Gone = noFinalizers
	case state.Since == 0:
		return false // This is a write to a namespace that is not being deleted.
	default:
		// Outside finalize, the apiserver ignores a request's spec.finalizers, so only the response can tell.
		state.Gone = noFinalizers && len(e.Response) > 0
	}
	r.State = &state
	return true
}

// Namespace keeps the parts of a namespace that tell why it is still there.
func Namespace(o *audit.Object) record.Namespace {
	// Every namespace has this finalizer, until the namespace controller has emptied it.
	const controllerFinalizer = "kubernetes"
	state := record.Namespace{Name: keepName(o.Metadata.Name), Described: o.Metadata.Name != "", Since: record.At(o.Metadata.DeletionTimestamp)}
	for _, finalizer := range slices.Concat(o.Metadata.Finalizers, o.Spec.Finalizers) {
		if finalizer != controllerFinalizer && len(state.Finalizers) < maxList {
			state.Finalizers = append(state.Finalizers, keepName(finalizer))
		}
	}
	state.Swept = state.Since != 0 && !slices.Contains(o.Spec.Finalizers, controllerFinalizer)
	for _, condition := range o.Status.Conditions {
		if strings.HasPrefix(condition.Type, "NamespaceDeletion") {
			state.Swept = true
		}
		if condition.Status == "True" && len(state.Conditions) < maxList {
			if state.Conditions == nil {
				state.Conditions = map[string]string{}
			}
			state.Conditions[text.Cut(condition.Type, maxWord)] = text.Cut(condition.Message, maxMessage)
		}
	}
	return state
}
