package match

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file keeps what the inventory needs of a write, beyond the object's name.

// readForInventory takes a record whose Write is set.
func readForInventory(e *audit.Event, r *record.Record) {
	switch w := r.Write; {
	case r.Actor.Controller != "" || e.Subresource != "" && e.Subresource != "scale":
	case kube.ParseQualified(r.Resource).Is(kube.Scalable):
		if kube.IsServiceAccount(r.Actor.User) {
			w.Scaling = scalingOf(e)
		}
	case r.Resource == "persistentvolumes":
		w.Reclaim = text.Cut(fullestBody(e).At("spec", "persistentVolumeReclaimPolicy").Text(), maxWord)
	case r.Resource == "services":
		w.Serves, w.IsPublic = selectedBy(wholeObject(e))
	case kube.IsRoute(r.Resource):
		w.Serves, w.IsPublic = backendsOf(wholeObject(e)), true
	}
}

func scalingOf(e *audit.Event) record.Scaling {
	switch isPatch := e.Verb == "patch" && len(e.Request) > 0 && !mentions(e.Request, "template"); {
	case e.Subresource == "scale", isPatch && mentions(e.Request, "replicas"):
	case isPatch:
		return 0
	default:
		return record.WritesTemplate
	}
	if workload := e.View(e.Response); workload.At("spec", "replicas").Int() > workload.At("status", "replicas").Int() {
		return record.RaisesCount
	}
	return record.SetsCount
}

// selectedBy gives the values in a Service's selector, one of which is usually its workload's name.
func selectedBy(service jsonview.Value) (names []record.Mark, isPublic bool) {
	spec := service.At("spec")
	return marksOfNames(slices.Collect(maps.Values(spec.At("selector").Texts()))), spec.At("type").Text() == "LoadBalancer"
}

// backendsOf gives the Services that an Ingress, a Gateway API route or an OpenShift route leads to.
func backendsOf(route jsonview.Value) []record.Mark {
	spec := route.At("spec")
	names := []string{spec.At("to", "name").Text(), spec.At("defaultBackend", "service", "name").Text()}
	for rule := range spec.At("rules").Items() {
		for ref := range rule.At("backendRefs").Items() {
			names = append(names, ref.At("name").Text())
		}
		for path := range rule.At("http", "paths").Items() {
			names = append(names, path.At("backend", "service", "name").Text())
		}
	}
	return marksOfNames(names)
}

func marksOfNames(names []string) (marks []record.Mark) {
	for _, name := range names {
		if name != "" {
			marks = append(marks, record.MarkOf(name))
		}
	}
	slices.Sort(marks)
	marks = slices.Compact(marks)
	return marks[:min(len(marks), maxMarks)]
}
