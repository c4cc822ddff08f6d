package kube

import (
	"maps"
	"slices"
	"strings"
)

var builtIn = map[string]string{
	"": `bindings configmaps endpoints events limitranges namespaces nodes persistentvolumeclaims persistentvolumes
		pods podtemplates replicationcontrollers resourcequotas secrets serviceaccounts services`,
	"admissionregistration.k8s.io": `mutatingadmissionpolicies mutatingadmissionpolicybindings mutatingwebhookconfigurations
		validatingadmissionpolicies validatingadmissionpolicybindings validatingwebhookconfigurations`,
	"apiextensions.k8s.io":         "customresourcedefinitions",
	"apiregistration.k8s.io":       "apiservices",
	"apps":                         "controllerrevisions daemonsets deployments replicasets statefulsets",
	"authentication.k8s.io":        "selfsubjectreviews tokenreviews",
	"authorization.k8s.io":         "localsubjectaccessreviews selfsubjectaccessreviews selfsubjectrulesreviews subjectaccessreviews",
	"autoscaling":                  "horizontalpodautoscalers",
	"batch":                        "cronjobs jobs",
	"certificates.k8s.io":          "certificatesigningrequests clustertrustbundles",
	"coordination.k8s.io":          "leases",
	"discovery.k8s.io":             "endpointslices",
	"events.k8s.io":                "",
	"extensions":                   "",
	"flowcontrol.apiserver.k8s.io": "flowschemas prioritylevelconfigurations",
	"networking.k8s.io":            "ingressclasses ingresses ipaddresses networkpolicies servicecidrs",
	"node.k8s.io":                  "runtimeclasses",
	"policy":                       "poddisruptionbudgets",
	"rbac.authorization.k8s.io":    "clusterrolebindings clusterroles rolebindings roles",
	"resource.k8s.io":              "deviceclasses resourceclaims resourceclaimtemplates resourceslices",
	"scheduling.k8s.io":            "priorityclasses",
	"storage.k8s.io":               "csidrivers csinodes csistoragecapacities storageclasses volumeattachments volumeattributesclasses",
}

var groups = func() map[string]string {
	m := map[string]string{}
	for group, resources := range builtIn {
		for _, r := range strings.Fields(resources) {
			m[r] = group
		}
	}
	return m
}()

// GroupOf gives the API group of one of Kubernetes' own resources.
func GroupOf(resource string) (string, bool) {
	group, ok := groups[resource]
	return group, ok
}

// BuiltInGroups lists Kubernetes' own API groups, in order.
func BuiltInGroups() []string { return slices.Sorted(maps.Keys(builtIn)) }

// Custom reports whether an API group is not one of Kubernetes' own.
func Custom(group string) bool {
	_, ok := builtIn[group]
	return !ok
}

// Qualified is the resource's name with its group, if it is a custom one: a custom resource may
// be called "pods" or "nodes" too.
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
