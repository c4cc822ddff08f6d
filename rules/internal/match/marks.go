package match

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file turns what ties two objects together into marks: the names that one mentions in its
// labels, and the objects that the other lists.

const (
	maxMarks     = 24
	maxListDepth = 6
)

// describingLabels say what an object is, and not what it belongs to.
var describingLabels = []string{"app", "k8s-app", "component", "app.kubernetes.io/name", "app.kubernetes.io/component", "kubernetes.io/metadata.name"}

// marksOf gives the names that an object's labels and annotations mention, in order.
func marksOf(m *audit.Metadata) []record.Mark {
	var marks []record.Mark
	for key, value := range m.Labels {
		if value != "" && !slices.Contains(describingLabels, key) {
			marks = append(marks, record.MarkOf(value))
		}
	}
	for _, value := range m.Annotations {
		// An annotation may hold "shop:apps/Deployment:shop/web", "argocd_shop" or "flux-system/shop".
		name, _, _ := strings.Cut(value, ":")
		name = name[strings.LastIndexAny(name, "/_")+1:]
		if name != "" && len(name) <= maxName {
			marks = append(marks, record.MarkOf(name))
		}
	}
	slices.Sort(marks)
	marks = slices.Compact(marks)
	return marks[:min(len(marks), maxMarks)]
}

// listedIn gives the objects that a custom resource lists in its status, in order. Operators differ in
// where they keep that list, so it takes every entry that names an object, wherever it is.
func listedIn(body audit.Body) []record.Mark {
	if !mentions(body, `"status"`) {
		return nil
	}
	var object struct {
		Status map[string]any `json:"status"`
	}
	if body.Decode(&object) != nil {
		return nil
	}
	marks := appendListed(nil, object.Status, 0, false)
	slices.Sort(marks)
	marks = slices.Compact(marks)
	return marks[:min(len(marks), record.MaxHolds)]
}

func appendListed(marks []record.Mark, value any, depth int, inList bool) []record.Mark {
	if depth > maxListDepth {
		return marks
	}
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			marks = appendListed(marks, element, depth+1, true)
		}
	case map[string]any:
		if mark := markOfEntry(value); inList && mark != 0 {
			return append(marks, mark)
		}
		for _, member := range value {
			marks = appendListed(marks, member, depth+1, false)
		}
	}
	return marks
}

// markOfEntry reads {kind, namespace, name}, or {id: "namespace_name_group_kind"} as the tools built on
// Kubernetes' cli-utils write it. It gives zero for anything else.
func markOfEntry(entry map[string]any) record.Mark {
	field := func(name string) string {
		value, _ := entry[name].(string)
		return value
	}
	if field("kind") != "" && field("name") != "" {
		return record.ListedMark(field("namespace"), field("name"))
	}
	if parts := strings.Split(field("id"), "_"); len(parts) == 4 {
		return record.ListedMark(parts[0], parts[1])
	}
	return 0
}
