package incidents

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/wording"
)

func describeLosses(objects []object) string {
	refs := make([]incident.Ref, len(objects))
	for i, o := range objects {
		refs[i] = o.ref()
	}
	return describe(refs)
}

// describe puts objects into a few words whose numbers add up, keeping their order: "deployment web",
// or "3 volumes, 3 claims, 6 workloads and 35 other objects".
func describe(refs []incident.Ref) string {
	const mostKinds = 4
	if len(refs) == 1 && refs[0].Name != "" {
		return text.Singular(everydayName(refs[0].Resource)) + " " + refs[0].Name
	}
	var kinds, unlisted, workloadKinds []string
	for _, ref := range refs {
		if isWorkload(ref.Resource) {
			workloadKinds = appendNew(workloadKinds, ref.Resource)
		}
	}
	counts, firstOfKind := map[string]int{}, map[string]incident.Ref{}
	for _, ref := range refs {
		kind := everydayName(ref.Resource)
		if ref.Name == "" {
			unlisted = appendNew(unlisted, kind)
			continue
		}
		if isWorkload(ref.Resource) && len(workloadKinds) > 1 {
			kind = "workloads"
		}
		if counts[kind] == 0 {
			kinds, firstOfKind[kind] = append(kinds, kind), ref
		}
		counts[kind]++
	}
	var parts []string
	others := 0
	for i, kind := range kinds {
		switch first := firstOfKind[kind]; {
		case i >= mostKinds && len(kinds) > mostKinds+1:
			others += counts[kind]
		case counts[kind] == 1 && (strings.Contains(first.Resource, ".") || first.Resource == "namespaces"):
			// "1 Cluster" would alarm and tell nothing, and a namespace's name says where it all happened.
			parts = append(parts, text.Singular(kind)+" "+first.Name)
		default:
			parts = append(parts, text.Count(counts[kind], kind))
		}
	}
	if others > 0 {
		parts = append(parts, text.Count(others, "other objects"))
	}
	if len(unlisted) > 0 {
		parts = append(parts, "an unknown number of "+text.List(unlisted, 2))
	}
	return text.List(parts, len(parts))
}

func isWorkload(resource string) bool {
	return kube.ParseQualified(resource).Is(kube.Workload)
}

func everydayName(resource string) string {
	switch resource {
	case "persistentvolumes":
		return "volumes"
	case "persistentvolumeclaims":
		return "volume claims"
	case "customresourcedefinitions":
		return "CRDs"
	}
	// A capital shows that "Cluster" or "Application" is the name of a kind.
	if plural, _, isCustom := strings.Cut(resource, "."); isCustom {
		return wording.Capital(plural)
	}
	return resource
}

// whereLost names the namespaces in which things were lost. It leaves out where a GitOps object lived,
// and a namespace that the title names anyway.
func whereLost(objects []object) string {
	causes := map[incident.Ref]bool{}
	for _, ref := range origins(objects) {
		causes[ref] = true
	}
	var namespaces []string
	for _, o := range objects {
		if !causes[o.ref()] && len(namespaces) < maxListed {
			namespaces = appendNew(namespaces, o.affected())
		}
	}
	namespaces = slices.DeleteFunc(namespaces, func(name string) bool {
		return len(causes) == 1 && causes[incident.Ref{Resource: "namespaces", Name: name}]
	})
	return where(namespaces)
}

func where(namespaces []string) string {
	namespaces = slices.DeleteFunc(namespaces, func(name string) bool { return name == "" })
	if len(namespaces) == 0 {
		return ""
	}
	return " in " + text.List(namespaces, 3)
}

// shortRevision shortens "main@sha1:ee9eb455718554dc…" to "ee9eb45", as git does.
func shortRevision(revision string) string {
	const hashLength, shortLength = 40, 7
	first, _, _ := strings.Cut(revision, ",")
	if hash := first[strings.LastIndexAny(first, ":/")+1:]; len(hash) >= hashLength {
		return hash[:shortLength]
	}
	return first
}
