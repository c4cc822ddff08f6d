package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
)

// served is a resource as a cluster serves it.
type served struct {
	kube.Resource
	// apiVersion is the preferred one, such as "apps/v1".
	apiVersion, kind string
}

// path is that of one object, or of the list of all if the name is empty.
func (s served) path(namespace, name string) string {
	path := pathOf(s.apiVersion)
	if namespace != "" {
		path += "/namespaces/" + namespace
	}
	return strings.TrimSuffix(path+"/"+s.Name+"/"+name, "/")
}

func pathOf(apiVersion string) string {
	if !strings.Contains(apiVersion, "/") {
		return "api/" + apiVersion
	}
	return "apis/" + apiVersion
}

// IsCollected reports whether a resource's objects are read from a cluster. Pods and ReplicaSets are not: there
// are very many, controllers make nearly all, and the reply to a pod's deletion holds the whole pod.
func IsCollected(r kube.Resource) bool {
	return restore.IsKept(r) && r != kube.Pods && r != kube.ReplicaSets && !kube.HoldsCredentials(r.Name, "")
}

// discover asks which resources a cluster serves, in one group or, if that is nil, in all. It gives
// what it can find even if it also gives an error, since one broken extension must not hide the rest.
func (c *Collector) discover(ctx context.Context, group *string) ([]served, error) {
	var groups struct {
		Groups []struct {
			Name             string
			PreferredVersion struct{ GroupVersion string }
			Versions         []struct{ GroupVersion string }
		}
	}
	if err := c.get(ctx, "apis", nil, &groups); err != nil {
		return nil, fmt.Errorf("list the API groups: %w", err)
	}
	var apiVersions []string
	if group == nil || *group == "" {
		apiVersions = append(apiVersions, "v1")
	}
	for _, g := range groups.Groups {
		if group != nil && *group != g.Name {
			continue
		}
		apiVersions = append(apiVersions, g.PreferredVersion.GroupVersion)
		for _, v := range g.Versions { // A resource need not be in its group's preferred version.
			if v.GroupVersion != g.PreferredVersion.GroupVersion {
				apiVersions = append(apiVersions, v.GroupVersion)
			}
		}
	}
	var all []served
	var errs []error
	known := map[kube.Resource]bool{}
	for _, apiVersion := range apiVersions {
		var list struct {
			Resources []struct {
				Name, Kind string
				Verbs      []string
			}
		}
		if err := c.get(ctx, pathOf(apiVersion), nil, &list); err != nil {
			errs = append(errs, fmt.Errorf("list the resources of %s: %w", apiVersion, err))
		}
		for _, r := range list.Resources {
			resource := kube.Resource{Group: apiVersion[:max(strings.Index(apiVersion, "/"), 0)], Name: r.Name}
			isStored := slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "create") && slices.Contains(r.Verbs, "watch")
			if isStored && IsCollected(resource) && !known[resource] {
				all, known[resource] = append(all, served{resource, apiVersion, r.Kind}), true
			}
		}
	}
	// Namespaces come first, so that one that was made again is known to be back before its objects are seen.
	if i := slices.IndexFunc(all, func(s served) bool { return s.Resource == kube.Namespaces }); i > 0 {
		all[0], all[i] = all[i], all[0]
	}
	return all, errors.Join(errs...)
}
