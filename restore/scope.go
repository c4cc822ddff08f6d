package restore

import (
	"maps"
	"slices"
	"sync"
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
	// At asks for the objects as they were then, whether or not they have been deleted.
	At time.Time
}

// Scope picks out the events that a query needs. Goroutines may share one.
type Scope struct {
	Query
	matchesResource func(group, resource string) bool
	// incident holds the objects that an incident lost or changed. It is nil if none was asked for.
	incident           map[incident.Ref]bool
	incidentNamespaces map[string]bool
	// inAnyNamespace is set if the incident took a definition, whose objects it may not list.
	inAnyNamespace bool
	// stillGone are the incident's objects that it does not know to be back.
	stillGone  []incident.Object
	forKeeping bool
	// dictionaries has an *s2.Dict for each kube.Resource.
	dictionaries sync.Map
}

// NewScopeForKeeping returns the scope of all that a later query could need. It leaves out reads, and what
// controllers make and remove all day.
func NewScopeForKeeping() *Scope {
	return &Scope{matchesResource: func(string, string) bool { return true }, forKeeping: true}
}

// NewScope returns the scope of a query.
func NewScope(q Query) *Scope {
	s := &Scope{Query: q, matchesResource: kube.ParseName(q.Resource).Matches}
	if q.Resource == "" || q.Name == "" {
		return s
	}
	if q.At.IsZero() && s.matchesResource(kube.Namespaces.Group, kube.Namespaces.Name) {
		// To restore a namespace is to restore what was in it.
		return NewScope(Query{Namespace: q.Name, Since: q.Since, Until: q.Until})
	}
	if slices.ContainsFunc(kube.BuiltIns(), func(r kube.Resource) bool { return r.Is(kube.ClusterScoped) && s.matchesResource(r.Group, r.Name) }) {
		s.Namespace = "" // kubectl ignores it too.
	}
	return s
}

// NewScopeOfWrites returns the scope of the changes that show what the writes to some objects did.
func NewScopeOfWrites(resource, name, namespace string) *Scope {
	q := Query{Resource: resource, Name: name, Namespace: namespace}
	return &Scope{Query: q, matchesResource: kube.ParseName(resource).Matches, forKeeping: true}
}

// LimitToIncident narrows the scope to what an incident removed or scaled down.
func (s *Scope) LimitToIncident(in *incident.Incident, removed []incident.Object) {
	s.incident, s.incidentNamespaces = make(map[incident.Ref]bool, len(removed)), map[string]bool{}
	s.stillGone = make([]incident.Object, 0, len(removed))
	first := in.StartsAt
	add := func(ref incident.Ref, at time.Time) {
		if ref.Resource == kube.Namespaces.Name {
			ref.Namespace = ""
			s.incidentNamespaces[ref.Name] = true
		}
		s.incident[ref], s.incidentNamespaces[ref.Namespace] = true, true
		s.inAnyNamespace = s.inAnyNamespace || ref.Resource == kube.Definitions.Name
		if !at.IsZero() && at.Before(first) {
			first = at
		}
	}
	for _, o := range removed {
		add(o.Ref, o.DeletedAt)
		if o.Name != "" && (o.Fate == incident.Gone || o.Fate == incident.Unknown) {
			s.stillGone = append(s.stillGone, o)
		}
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
	case "get":
		if s.forKeeping {
			return false
		}
	case "create", "update", "patch", "delete", "deletecollection":
	default:
		return false
	}
	switch h.Subresource {
	case "", "status", "scale", "finalize", "eviction":
		resource := kube.Resource{Group: h.Group, Name: h.Resource}
		return IsKept(resource) && (resource != kube.Nodes || h.Subresource == "" && h.Verb != "get")
	}
	return false
}

// IsKept reports whether the versions of a resource's objects are of any use. A node is never made again, but
// a change to one can be undone.
func IsKept(r kube.Resource) bool { return r == kube.Nodes || !r.Is(kube.SystemMade|kube.Passing) }

// timedOutSweep reports a deletecollection that failed part of the way, so that some objects may be gone.
func timedOutSweep(h *audit.Head) bool { return h.Verb == "deletecollection" && h.Code == 504 }

// isWholeNamespace reports whether the query asks for all of one namespace.
func (s *Scope) isWholeNamespace() bool {
	return s.Namespace != "" && s.Resource == "" && s.incident == nil
}

// homes returns the namespaces whose objects can be in the scope, or nil for all.
func (s *Scope) homes() []string {
	switch {
	case s.Namespace != "":
		return []string{s.Namespace}
	case s.incident == nil || s.inAnyNamespace:
		return nil
	}
	return slices.AppendSeq([]string{}, maps.Keys(s.incidentNamespaces))
}

// hasNamespace reports whether objects in a namespace can be in the scope.
func (s *Scope) hasNamespace(name string) bool {
	return (s.Namespace == "" || s.Namespace == name) && (s.incident == nil || s.inAnyNamespace || s.incidentNamespaces[name])
}

// selects reports whether the query asks for an object. With an empty name, it reports whether it
// may ask for some object of that resource and namespace.
func (s *Scope) selects(k Key) bool {
	return (s.Namespace == "" || s.Namespace == k.Home()) &&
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
	has := func(resource, namespace, name string) bool {
		return s.incident[incident.Ref{Resource: resource, Namespace: namespace, Name: name}]
	}
	// The log may not name what went with a deletecollection, a namespace or a definition.
	hasObject := func(resource string) bool {
		return has(resource, k.Namespace, k.Name) || has(resource, k.Namespace, "")
	}
	if hasObject(k.Resource.Name) || has(kube.Namespaces.Name, "", k.Namespace) {
		return true
	}
	// An incident writes the group only for custom resources, and a definition is named so.
	qualified := k.Resource.Name + "." + k.Group
	return hasObject(qualified) || has(kube.Definitions.Name, "", qualified)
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
	if _, isRecord := helmRecordOf(k); isRecord {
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
	return seen != nil && s.isWholeNamespace() && seen.inDetail().Metadata.Annotations[helmNamespace] == s.Namespace
}
