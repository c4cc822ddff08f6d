package kube

import (
	"maps"
	"slices"
	"strings"
)

// Resource is a resource's API group and its plural name.
type Resource struct{ Group, Name string }

// BuiltIn gives one of Kubernetes' own resources by its plural, which must be in the table.
func BuiltIn(plural string) Resource {
	r, known := table[plural]
	if !known {
		panic("kube: no built-in resource is called " + plural)
	}
	return Resource{r.group, plural}
}

// BuiltIns lists Kubernetes' own resources, in the order of their plurals.
func BuiltIns() []Resource {
	var all []Resource
	for _, plural := range slices.Sorted(maps.Keys(table)) {
		all = append(all, BuiltIn(plural))
	}
	return all
}

// ParseQualified is the reverse of Qualified.
func ParseQualified(resource string) Resource {
	if plural, group, custom := strings.Cut(resource, "."); custom {
		return Resource{group, plural}
	}
	return Resource{table[resource].group, resource}
}

// row is empty for a custom resource, which may be called "pods" or "nodes" too.
func (r Resource) row() row {
	if Custom(r.Group) {
		return row{traits: addOns[r]}
	}
	return table[r.Name]
}

// Is reports whether a resource has any of the traits.
func (r Resource) Is(traits Trait) bool { return r.row().traits&traits != 0 }

// Kind is what a manifest calls an object of the resource, such as "StatefulSet". It is empty for a custom resource.
func (r Resource) Kind() string { return r.row().kind }

// GroupOf gives the API group of one of Kubernetes' own resources.
func GroupOf(resource string) (string, bool) {
	r, known := table[resource]
	return r.group, known
}

var builtInGroups = func() map[string]bool {
	groups := map[string]bool{}
	for _, r := range table {
		groups[r.group] = true
	}
	for _, group := range aliasGroups {
		groups[group] = true
	}
	return groups
}()

// BuiltInGroups lists Kubernetes' own API groups, in order.
func BuiltInGroups() []string { return slices.Sorted(maps.Keys(builtInGroups)) }

// Custom reports whether an API group is not one of Kubernetes' own.
func Custom(group string) bool {
	// This is asked many times of each event, so the core group and other people's domains are spared the look-up.
	switch {
	case group == "":
		return false
	case strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io"):
		return true
	}
	return !builtInGroups[group]
}

// Qualified is the resource's name with its group, if it is a custom one. Alerts, incidents and rules name resources so.
func Qualified(group, resource string) string {
	if Custom(group) {
		return resource + "." + group
	}
	return resource
}

// OwnsNothing reports whether a group is a network plug-in's, whose objects come and go with every pod.
func OwnsNothing(group string) bool { return group == "cilium.io" || group == "crd.projectcalico.org" }

// IsPlural reports whether resource is the plural of kind.
func IsPlural(resource, kind string) bool {
	kind = strings.ToLower(kind)
	return resource == kind || resource == kind+"s" || resource == kind+"es" || resource == strings.TrimSuffix(kind, "y")+"ies"
}

// HoldsCredentials reports whether a request's bodies carry secrets by their nature.
func HoldsCredentials(resource, subresource string) bool {
	return resource == "secrets" || resource == "tokenreviews" || subresource == "token"
}

// DeleteReturnsObject reports whether the response to a delete of a resource always holds the
// object. For most others it is a Status, unless a finalizer keeps the object there for a while.
func DeleteReturnsObject(group, resource string) bool {
	return Resource{group, resource}.Is(deleteReturnsObject)
}
