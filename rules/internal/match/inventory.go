package match

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/audit"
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
		volume, _ := audit.Outline(fullestBody(e))
		w.Reclaim = text.Cut(volume.Spec.PersistentVolumeReclaimPolicy, maxWord)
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
	var workload struct {
		Spec, Status struct {
			Replicas int64 `json:"replicas"`
		}
	}
	if e.Response.Decode(&workload) == nil && workload.Spec.Replicas > workload.Status.Replicas {
		return record.RaisesCount
	}
	return record.SetsCount
}

// selectedBy gives the values in a Service's selector, one of which is usually its workload's name.
func selectedBy(body audit.Body) (names []record.Mark, isPublic bool) {
	var service struct {
		Spec struct {
			Type     string            `json:"type"`
			Selector map[string]string `json:"selector"`
		} `json:"spec"`
	}
	if len(body) == 0 || body.Decode(&service) != nil {
		return nil, false
	}
	return marksOfNames(slices.Collect(maps.Values(service.Spec.Selector))), service.Spec.Type == "LoadBalancer"
}

// backendsOf gives the Services that an Ingress, a Gateway API route or an OpenShift route leads to.
func backendsOf(body audit.Body) []record.Mark {
	type named struct {
		Name string `json:"name"`
	}
	type backend struct {
		Service named `json:"service"`
	}
	var route struct {
		Spec struct {
			To             named   `json:"to"`
			DefaultBackend backend `json:"defaultBackend"`
			Rules          []struct {
				BackendRefs []named `json:"backendRefs"`
				HTTP        struct {
					Paths []struct {
						Backend backend `json:"backend"`
					} `json:"paths"`
				} `json:"http"`
			} `json:"rules"`
		} `json:"spec"`
	}
	if len(body) == 0 || body.Decode(&route) != nil {
		return nil
	}
	names := []string{route.Spec.To.Name, route.Spec.DefaultBackend.Service.Name}
	for _, rule := range route.Spec.Rules {
		for _, ref := range rule.BackendRefs {
			names = append(names, ref.Name)
		}
		for _, path := range rule.HTTP.Paths {
			names = append(names, path.Backend.Service.Name)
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
