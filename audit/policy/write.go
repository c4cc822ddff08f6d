package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
)

const header = "# Made by `kubewitness policy`: what the loaded rules need, and no more.\n" + `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
`

// Write gives a policy file that has the lines, and logs nothing else. It is written by hand and not
// by a YAML library, so that each line is short and has a comment that says what it is for.
func Write(lines []Need) []byte {
	var b strings.Builder
	b.WriteString(header)
	for _, line := range lines {
		fmt.Fprintf(&b, "  # %s\n  - level: %s\n", line.Rule, line.Level)
		for _, list := range []struct {
			key    string
			values []string
		}{{"verbs", line.Verbs}, {"users", line.Users}, {"userGroups", line.Groups}, {"namespaces", line.Namespaces}} {
			if len(list.values) > 0 {
				fmt.Fprintf(&b, "    %s: %s\n", list.key, yamlList(list.values, list.key != "verbs"))
			}
		}
		writeResources(&b, line.Resources)
	}
	b.WriteString("  - level: None\n")
	return []byte(b.String())
}

func writeResources(b *strings.Builder, resources []kube.Resource) {
	if len(resources) == 0 {
		return
	}
	byGroup := map[string][]string{}
	for _, r := range resources {
		byGroup[r.Group] = append(byGroup[r.Group], r.Name)
	}
	b.WriteString("    resources:\n")
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		names := byGroup[group]
		slices.Sort(names)
		fmt.Fprintf(b, "      - {group: %q, resources: %s}\n", group, yamlList(slices.Compact(names), false))
	}
}

// yamlList writes values on one line. One that starts with * is always quoted, or it would be an alias.
func yamlList(values []string, quoteAll bool) string {
	items := slices.Clone(values)
	for i, item := range items {
		if quoteAll || strings.HasPrefix(item, "*") {
			items[i] = strconv.Quote(item)
		}
	}
	return "[" + strings.Join(items, ", ") + "]"
}
