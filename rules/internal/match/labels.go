package match

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// maxNamespaceLabels is how many bytes are kept of a namespace's labels, and of its annotations.
	maxNamespaceLabels = 4 << 10
	// maxObjectLabels is lower, since one record may hold maxObjects objects.
	maxObjectLabels = 1 << 10

	// nameLabel is on every namespace, and only repeats its name.
	nameLabel = "kubernetes.io/metadata.name"
)

// LabelFilter says which labels and annotations are kept. A namespace's labels always are.
type LabelFilter struct {
	// annotations are patterns for the keys of the namespace annotations that are kept.
	annotations []string
	// named are the resources whose labels a rule on deletions reads, and ofAny is set if such a rule
	// names none. Labels make up much of a record, so those of other objects are not kept.
	named []kube.Resource
	ofAny bool
}

// NewLabelFilter keeps what the rules read, and the namespace annotations whose keys match a pattern.
func NewLabelFilter(rules []*lang.Rule, annotations []string) LabelFilter {
	f := LabelFilter{annotations: annotations}
	for _, rule := range rules {
		if !rule.Reads("object.labels") {
			continue
		}
		f.ofAny = f.ofAny || len(rule.Targets) == 0
		for _, t := range rule.Targets {
			f.ofAny = f.ofAny || t.Resource == ""
			f.named = append(f.named, kube.Resource{Group: t.Group, Name: t.Resource})
		}
	}
	return f
}

// KeepsAnnotation reports whether the namespace annotation with this key is kept.
func (f *LabelFilter) KeepsAnnotation(key string) bool {
	return len(f.annotations) > 0 && text.GlobAny(f.annotations, key)
}

// OfNamespace gives what is kept of a namespace's labels and annotations.
func (f *LabelFilter) OfNamespace(m *audit.Metadata) record.Labels {
	return record.Labels{
		Name:        keepName(m.Name),
		Labels:      keepPairs(m.Labels, maxNamespaceLabels, func(key string) bool { return key != nameLabel }),
		Annotations: keepPairs(m.Annotations, maxNamespaceLabels, f.KeepsAnnotation),
	}
}

// wantsWrite reports whether a write may show labels that will be needed when its object is deleted.
func (f *LabelFilter) wantsWrite(h *audit.Head) bool {
	isWrite := h.Verb == "create" || h.Verb == "update" || h.Verb == "patch"
	return isWrite && h.Subresource == "" && slices.Contains(f.named, kube.Resource{Group: h.Group, Name: h.Resource}) && !kube.DeleteReturnsObject(h.Group, h.Resource)
}

// read adds to a record the labels that its event shows. It reports whether the record is worth
// keeping for them alone.
func (f *LabelFilter) read(e *audit.Event, r *record.Record) bool {
	if e.Stage != audit.StageResponseComplete || record.Outcome(e.Code) != alert.Done || kube.HoldsCredentials(e.Resource, e.Subresource) {
		return false
	}
	if r.Kind == record.Deletion && (f.ofAny || slices.Contains(f.named, kube.Resource{Group: e.Group, Name: e.Resource})) {
		labelDeleted(e, r)
	}
	isNamespace := r.Resource == "namespaces"
	if !isNamespace && !f.wantsWrite(&e.Head) {
		return false
	}
	object := audit.ObjectIn(wholeObject(e))
	switch {
	case object.Metadata.Name == "":
		return false
	case isNamespace:
		r.Labels = new(f.OfNamespace(&object.Metadata))
	default:
		r.Labels = &record.Labels{Name: keepName(object.Metadata.Name), Labels: objectLabels(&object)}
	}
	return true
}

// labelDeleted gives each deleted object the labels that the response shows for it.
func labelDeleted(e *audit.Event, r *record.Record) {
	response := e.View(e.Response)
	byName := map[string]jsonview.Value{response.At("metadata", "name").Text(): response}
	if items, isList := audit.ItemsIn(response); isList {
		for item := range items.Items() {
			byName[item.At("metadata", "name").Text()] = item
		}
	}
	for i := range r.Objects {
		if object, isShown := byName[r.Objects[i].Name]; isShown {
			extra := r.Objects[i].Extra()
			extra.Labels = objectLabels(new(audit.ObjectIn(object)))
			r.Objects[i].SetExtra(extra)
		}
	}
}

func objectLabels(o *audit.Object) map[string]string {
	return keepPairs(o.Metadata.Labels, maxObjectLabels, func(string) bool { return true })
}

// keepPairs gives the wanted labels or annotations that fit within a number of bytes, or nil. The
// shortest go first, since those that say who owns an object are short.
func keepPairs(all map[string]string, bytes int, wanted func(key string) bool) map[string]string {
	size := func(key string) int { return len(key) + len(all[key]) + 2 } // Each string's length takes a byte too.
	var kept map[string]string
	for _, key := range slices.SortedFunc(maps.Keys(all), func(a, b string) int { return cmp.Or(size(a)-size(b), cmp.Compare(a, b)) }) {
		if !wanted(key) || size(key) > bytes {
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[strings.Clone(key)] = strings.Clone(all[key])
		bytes -= size(key)
	}
	return kept
}
