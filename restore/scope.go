package restore

import (
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Query says what is to be restored. An empty field sets no condition.
type Query struct {
	// Resource is as a person would give it to kubectl, such as "deploy".
	Resource, Name, Namespace string
	// Since and Until bound the time of the deletion.
	Since, Until time.Time
}

// Scope picks out the events that a query needs. Goroutines may share one.
type Scope struct {
	Query
	matchesResource func(group, resource string) bool
	// incident holds the objects that an incident lost or changed. It is nil if none was asked for.
	incident           map[incident.Ref]bool
	incidentNamespaces map[string]bool
}

// NewScope returns the scope of a query.
func NewScope(q Query) *Scope {
	s := &Scope{Query: q, matchesResource: kube.ParseName(q.Resource).Matches}
	if q.Resource != "" && q.Name != "" && s.matchesResource(kube.Namespaces.Group, kube.Namespaces.Name) {
		// To restore a namespace is to restore what was in it.
		return NewScope(Query{Namespace: q.Name, Since: q.Since, Until: q.Until})
	}
	return s
}

// LimitToIncident narrows the scope to what an incident removed or scaled down.
func (s *Scope) LimitToIncident(in *incident.Incident, removed []incident.Object) {
	s.incident, s.incidentNamespaces = map[incident.Ref]bool{}, map[string]bool{}
	first := in.StartsAt
	add := func(ref incident.Ref, at time.Time) {
		if ref.Resource == kube.Namespaces.Name {
			ref.Namespace = ""
			s.incidentNamespaces[ref.Name] = true
		}
		s.incident[ref], s.incidentNamespaces[ref.Namespace] = true, true
		if !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	for _, o := range removed {
		add(o.Ref, o.DeletedAt)
		if o.Cause != nil {
			add(*o.Cause, time.Time{}) // A workload that was scaled down is only the cause of its pods' deletion.
		}
	}
	for _, link := range in.Chain {
		if link.Name != "" {
			add(incident.Ref{Resource: link.Resource, Namespace: link.Namespace, Name: link.Name}, link.Time)
		}
	}
	if s.Since.IsZero() {
		// An incident may give a request's start or its end, and a scale-down comes before its deletions.
		s.Since = first.Add(-time.Minute)
	}
}

// Wants is the filter for the events that may tell of an object.
func (s *Scope) Wants(h *audit.Head) bool {
	if h.Stage != audit.StageResponseComplete || h.Resource == "" || h.Code/100 != 2 && !timedOutSweep(h) {
		return false
	}
	switch h.Verb {
	case "get", "create", "update", "patch", "delete", "deletecollection":
	default:
		return false
	}
	switch h.Subresource {
	case "", "status", "scale", "finalize", "eviction":
		return !(kube.Resource{Group: h.Group, Name: h.Resource}).Is(kube.SystemMade | kube.Passing)
	}
	return false
}

// timedOutSweep reports a deletecollection that failed part of the way, so that some objects may be gone.
func timedOutSweep(h *audit.Head) bool { return h.Verb == "deletecollection" && h.Code == 504 }

// isWholeNamespace reports whether the query asks for all of one namespace.
func (s *Scope) isWholeNamespace() bool {
	return s.Namespace != "" && s.Resource == "" && s.incident == nil
}

// hasNamespace reports whether objects in a namespace can be in the scope.
func (s *Scope) hasNamespace(name string) bool {
	return (s.Namespace == "" || s.Namespace == name) && (s.incident == nil || s.incidentNamespaces[name])
}

// selects reports whether the query asks for an object. With an empty name, it reports whether it
// may ask for some object of that resource and namespace.
func (s *Scope) selects(k Key) bool {
	namespace := k.Namespace
	if k.Resource == kube.Namespaces {
		namespace = k.Name
	}
	return (s.Namespace == "" || s.Namespace == namespace) &&
		(s.Name == "" || k.Name == "" || s.Name == k.Name) &&
		s.matchesResource(k.Group, k.Resource.Name) &&
		(s.incident == nil || s.inIncident(k))
}

func (s *Scope) inIncident(k Key) bool {
	if k.Name == "" {
		return s.incidentNamespaces[k.Namespace]
	}
	if k.Resource == kube.Endpoints {
		k.Resource = kube.Services // An incident does not list Endpoints, which go with their Service.
	}
	// The log may not name what went with a namespace, a definition or a deletecollection.
	refs := []incident.Ref{
		{Resource: kube.Namespaces.Name, Name: k.Namespace},
		{Resource: kube.Definitions.Name, Name: definitionKey(k.Resource).Name},
	}
	// An incident writes the group only for custom resources.
	for _, resource := range []string{k.Resource.Name, k.Resource.Name + "." + k.Group} {
		refs = append(refs, incident.Ref{Resource: resource, Namespace: k.Namespace, Name: k.Name}, incident.Ref{Resource: resource, Namespace: k.Namespace})
	}
	return slices.ContainsFunc(refs, func(ref incident.Ref) bool { return s.incident[ref] })
}

// mayFollow reports whether an object is selected, or may be needed by one that is. It judges by the
// key alone, and follows has the last word.
func (s *Scope) mayFollow(k Key) bool {
	switch {
	case s.selects(k), k.Resource == kube.Volumes, k.Resource == kube.Definitions:
		return true
	case k.Resource == kube.Namespaces:
		return s.hasNamespace(k.Name)
	case k.Resource == kube.Claims:
		return s.hasNamespace(k.Namespace)
	}
	return k.Namespace == "" && s.isWholeNamespace()
}

// follows reports whether an object is worth remembering. seen is nil if the event had no body.
func (s *Scope) follows(k Key, seen *snapshot) bool {
	switch {
	case s.selects(k):
		return true
	case k.Resource == kube.Volumes && seen != nil && seen.Spec.ClaimRef != nil:
		return s.hasNamespace(seen.Spec.ClaimRef.Namespace)
	case k.Namespace != "", k.Resource == kube.Namespaces, k.Resource == kube.Definitions:
		return s.mayFollow(k)
	}
	return s.selectsByRelease(seen)
}

// selectsByRelease reports whether an object outside any namespace, such as a ClusterRole, belongs
// to a Helm release in the namespace that is asked for.
func (s *Scope) selectsByRelease(seen *snapshot) bool {
	return seen != nil && s.isWholeNamespace() && seen.Metadata.Annotations[helmNamespace] == s.Namespace
}
