package alert

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Exception describes activity that is expected. Each list holds patterns, in which * stands
// for any run of characters; an empty list matches everything.
type Exception struct {
	Rules []string `json:"rules,omitempty" yaml:"rules"`
	// Users are authenticated callers; for a cascade, the caller who set it off. The responsible party matches too.
	Users      []string `json:"users,omitempty" yaml:"users"`
	Resources  []string `json:"resources,omitempty" yaml:"resources"`
	Namespaces []string `json:"namespaces,omitempty" yaml:"namespaces"`
	// UpTo is the ceiling within the rule's shortest window. Zero means none.
	UpTo   int    `json:"upTo,omitempty" yaml:"upTo"`
	Reason string `json:"reason,omitempty" yaml:"reason"`
	// NamespaceLabels and NamespaceAnnotations map keys that the namespace must have to patterns for their values.
	NamespaceLabels      map[string]string `json:"namespaceLabels,omitempty" yaml:"namespaceLabels"`
	NamespaceAnnotations map[string]string `json:"namespaceAnnotations,omitempty" yaml:"namespaceAnnotations"`
}

// ExceptionsYAML writes exceptions as they go in the config file.
func ExceptionsYAML(list []Exception) string {
	var b strings.Builder
	b.WriteString("rules:\n  exceptions:\n")
	for _, e := range list {
		lead := "    - "
		line := func(key, value string) {
			fmt.Fprintf(&b, "%s%s: %s\n", lead, key, value)
			lead = "      "
		}
		patterns := func(key string, values []string) {
			quoted := make([]string, len(values))
			for i, v := range values {
				quoted[i] = strconv.Quote(v)
			}
			if len(values) > 0 {
				line(key, "["+strings.Join(quoted, ", ")+"]")
			}
		}
		pairs := func(key string, values map[string]string) {
			var quoted []string
			for _, name := range slices.Sorted(maps.Keys(values)) {
				quoted = append(quoted, fmt.Sprintf("%q: %q", name, values[name]))
			}
			if len(values) > 0 {
				line(key, "{"+strings.Join(quoted, ", ")+"}")
			}
		}
		patterns("users", e.Users)
		patterns("rules", e.Rules)
		patterns("resources", e.Resources)
		patterns("namespaces", e.Namespaces)
		pairs("namespaceLabels", e.NamespaceLabels)
		pairs("namespaceAnnotations", e.NamespaceAnnotations)
		if e.UpTo > 0 {
			line("upTo", strconv.Itoa(e.UpTo))
		}
		if e.Reason != "" {
			line("reason", strconv.Quote(e.Reason))
		}
	}
	return b.String()
}
