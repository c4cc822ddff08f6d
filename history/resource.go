package history

import (
	"regexp"
	"strings"
)

// shortNames are those of Kubernetes' own resources. A custom resource's are known only to its cluster.
var shortNames = map[string]string{
	"cj": "cronjobs", "cm": "configmaps", "crd": "customresourcedefinitions", "crds": "customresourcedefinitions",
	"csr": "certificatesigningrequests", "deploy": "deployments", "ds": "daemonsets", "ep": "endpoints",
	"ev": "events", "hpa": "horizontalpodautoscalers", "ing": "ingresses", "ip": "ipaddresses", "limits": "limitranges",
	"netpol": "networkpolicies", "no": "nodes", "ns": "namespaces", "pc": "priorityclasses",
	"pdb": "poddisruptionbudgets", "po": "pods", "pv": "persistentvolumes", "pvc": "persistentvolumeclaims",
	"quota": "resourcequotas", "rc": "replicationcontrollers", "rs": "replicasets", "sa": "serviceaccounts",
	"sc": "storageclasses", "sts": "statefulsets", "svc": "services", "vac": "volumeattributesclasses",
}

var versionPrefix = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// resourceName is a resource as a person names it to kubectl.
type resourceName struct {
	plurals []string // what the word may stand for; none matches every resource
	group   string
}

func parseResource(name string) resourceName {
	word, group, _ := strings.Cut(strings.ToLower(name), ".")
	if word == "" {
		return resourceName{}
	}
	plurals := []string{word, word + "s", word + "es"}
	if stem, ok := strings.CutSuffix(word, "y"); ok {
		plurals = append(plurals, stem+"ies")
	}
	if long := shortNames[word]; long != "" {
		plurals = append(plurals, long)
	}
	return resourceName{plurals, versionPrefix.ReplaceAllString(group, "")}
}

// matches takes the first labels of a group for the whole, as kubectl does: "ingresses.networking".
func (r resourceName) matches(group, resource string) bool {
	if rest, ok := strings.CutPrefix(group, r.group); r.group != "" && (!ok || rest != "" && rest[0] != '.') {
		return false
	}
	for _, plural := range r.plurals {
		if plural == resource {
			return true
		}
	}
	return r.plurals == nil
}

// ResourceMatcher returns a test for the resource that a person names as to kubectl, such as "deploy"
// or "ingresses.networking". An empty name matches every resource.
func ResourceMatcher(name string) func(group, resource string) bool {
	return parseResource(name).matches
}
