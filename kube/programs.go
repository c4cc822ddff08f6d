package kube

import (
	"slices"
	"strings"
)

// IsServiceAccount reports whether a caller is a service account.
func IsServiceAccount(user string) bool { return strings.HasPrefix(user, "system:serviceaccount:") }

// handTools start the user agents of tools that carry out someone's command, and never react to an object.
var handTools = []string{"kubectl", "oc/", "Helm/", "helm/", "k9s", "curl/", "Mozilla/", "HashiCorp/", "Terraform/"}

// MayBeOperator reports whether a caller that is no part of Kubernetes could be a program that reacts
// to changes in the cluster. The log does not say who is a person, so this is a guess from two signs:
// a user agent in handTools, or an @ in the name. A person with neither is taken for a program, but see IsPersonsScript.
func MayBeOperator(user, agent string) bool {
	for _, tool := range handTools {
		if strings.HasPrefix(agent, tool) {
			return false
		}
	}
	if IsServiceAccount(user) {
		return true
	}
	isMailAddress := strings.Contains(user, "@") && !strings.HasSuffix(user, ".gserviceaccount.com")
	return user != "" && user != Anonymous && !IsNode(user) && !isMailAddress
}

// scriptLibraries start the user agents of the libraries and tools in which people write scripts.
var scriptLibraries = []string{
	"OpenAPI-Generator/", "Swagger-Codegen/", "python-", "Python", "Go-http-client/", "node", "axios/", "Ruby", "rest-client/", "Wget/", "HTTPie/",
	"ansible-", "pulumi-", "PostmanRuntime/",
}

// IsPersonsScript reports whether a caller that MayBeOperator is most likely a person's script, which answers for
// itself. Operators are written with the same libraries, but they run in the cluster, under service accounts.
func IsPersonsScript(p Principal, agent string) bool {
	return IsPerson(p.User) &&
		(strings.Contains(p.Person, "@") || slices.ContainsFunc(scriptLibraries, func(library string) bool { return strings.HasPrefix(agent, library) }))
}

// The controllers that remove Kubernetes' own finalizers.
const (
	ClaimProtector  = "pvc-protection-controller"
	volumeProtector = "pv-protection-controller"
	jobController   = "job-controller"
)

var finalizerOwners = map[string]string{
	"kubernetes.io/pvc-protection":                ClaimProtector,
	"kubernetes.io/pv-protection":                 volumeProtector,
	"kubernetes.io/pv-controller":                 VolumeBinder,
	"batch.kubernetes.io/job-tracking":            jobController,
	"service.kubernetes.io/load-balancer-cleanup": "service-controller",
	"customresourcecleanup.apiextensions.k8s.io":  "apiserver",
	"resource.kubernetes.io/delete-protection":    "resource-claim-controller",
	"kubernetes.io/vac-protection":                "volumeattributesclass-protection-controller",
	"networking.k8s.io/service-cidr-finalizer":    "service-cidrs-controller",
}

// FinalizerOwner names the part of Kubernetes that removes a finalizer. It is empty for anyone else's.
func FinalizerOwner(finalizer string) string { return finalizerOwners[finalizer] }

// FinalizerRemover names the part of Kubernetes that removes finalizers from a resource's objects, if one does.
func FinalizerRemover(resource string) string {
	switch resource {
	case "persistentvolumeclaims":
		return ClaimProtector
	case "persistentvolumes":
		return volumeProtector
	case "pods":
		return jobController
	case "services":
		return "service-controller"
	case "customresourcedefinitions":
		return "apiserver"
	}
	return ""
}

// WaitsForDependents reports whether a finalizer is the garbage collector's. An object that only
// these hold is not stuck itself: it waits for its dependents.
func WaitsForDependents(finalizer string) bool {
	return finalizer == "foregroundDeletion" || finalizer == "orphan"
}

// IsBookkeeping reports whether a resource's objects only mirror other objects, so that losing one is no loss.
func IsBookkeeping(group, resource string) bool {
	return Resource{group, resource}.Is(Mirror) || OwnsNothing(group) && !strings.Contains(resource, "polic")
}
