package match

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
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
func listedIn(object jsonview.Value) []record.Mark {
	marks := appendListed(nil, object.At("status"), 0)
	slices.Sort(marks)
	marks = slices.Compact(marks)
	return marks[:min(len(marks), record.MaxHolds)]
}

func appendListed(marks []record.Mark, value jsonview.Value, depth int) []record.Mark {
	if depth >= maxListDepth {
		return marks
	}
	for _, member := range value.Members() {
		marks = appendListed(marks, member, depth+1)
	}
	for item := range value.Items() {
		if mark := markOfEntry(item); mark != 0 {
			marks = append(marks, mark)
		} else {
			marks = appendListed(marks, item, depth+1)
		}
	}
	return marks
}

// markOfEntry reads {kind, namespace, name}, or {id: "namespace_name_group_kind"} as the tools built on
// Kubernetes' cli-utils write it. It gives zero for anything else.
func markOfEntry(entry jsonview.Value) record.Mark {
	field := func(name string) string { return entry.At(name).Text() }
	if field("kind") != "" && field("name") != "" {
		return record.ListedMark(field("namespace"), field("name"))
	}
	if parts := strings.Split(field("id"), "_"); len(parts) == 4 {
		return record.ListedMark(parts[0], parts[1])
	}
	return 0
}
