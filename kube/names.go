package kube

import (
	"slices"
	"strings"
)

// This file has how Kubernetes' controllers name what they make. A log without bodies shows no owner
// references, and then a name is all that ties an object to its owner.

const (
	digits = "0123456789"
	// generatedAlphabet is the alphabet of random suffixes and template hashes.
	generatedAlphabet = "bcdfghjklmnpqrstvwxz2456789"
	randomLength      = 5
	// GeneratedBase is the length to which a name is cut before its random suffix is added.
	GeneratedBase = 58
)

// madeNames says what a controller adds to an owner's name to name a dependent. Each letter of a form
// is one part after a dash: r for five random characters, n for a number, h for a hash.
var madeNames = map[[2]string][]string{
	{"replicasets", "pods"}:                    {"r"},
	{"replicationcontrollers", "pods"}:         {"r"},
	{"daemonsets", "pods"}:                     {"r"},
	{"jobs", "pods"}:                           {"r", "nr"},
	{"statefulsets", "pods"}:                   {"n"},
	{"deployments", "pods"}:                    {"hr"},
	{"cronjobs", "pods"}:                       {"nr", "nnr"},
	{"deployments", "replicasets"}:             {"h"},
	{"cronjobs", "jobs"}:                       {"n"},
	{"statefulsets", "controllerrevisions"}:    {"h"},
	{"daemonsets", "controllerrevisions"}:      {"h"},
	{"services", "endpointslices"}:             {"r"},
	{"statefulsets", "persistentvolumeclaims"}: {"n"},
}

// Makes reports whether the controller of one resource makes objects of another.
func Makes(owner, dependent string) bool { return len(madeNames[[2]string{owner, dependent}]) > 0 }

// AddsEnding reports whether the controller of owner names a dependent by adding a dash and this ending.
func AddsEnding(owner, dependent, ending string) bool {
	return slices.ContainsFunc(madeNames[[2]string{owner, dependent}], func(form string) bool { return hasForm(ending, form) })
}

func hasForm(ending, form string) bool {
	for i := range len(form) {
		part, rest, more := strings.Cut(ending, "-")
		switch {
		case part == "", more != (i < len(form)-1), form[i] == 'n' && !IsNumber(part), form[i] == 'r' && len(part) != randomLength,
			form[i] == 'h' && (len(part) > 10 || !onlyOf(part, generatedAlphabet+digits)):
			return false
		}
		ending = rest
	}
	return true
}

// withoutEnding cuts off the end of a name if it has one of the forms in madeNames.
func withoutEnding(name, form string) string {
	cut := len(name)
	for range form {
		cut = strings.LastIndexByte(name[:cut], '-')
		if cut <= 0 {
			return name
		}
	}
	if hasForm(name[cut+1:], form) {
		return name[:cut]
	}
	return name
}

// DeploymentOf gives the name of the Deployment that would have made a ReplicaSet of this name.
func DeploymentOf(replicaSet string) string { return withoutEnding(replicaSet, "h") }

// WorkloadOf guesses a pod's Deployment or StatefulSet from the pod's name. It is empty if neither would give that name.
func WorkloadOf(pod string) string {
	if workload := withoutEnding(pod, "hr"); workload != pod && withoutEnding(pod, "nr") == pod {
		return workload
	}
	return StatefulSetOf(pod)
}

// StatefulSetOf gives the name of the set that a numbered pod belongs to, such as db for db-0, or else "".
func StatefulSetOf(pod string) string {
	if set := withoutEnding(pod, "n"); set != pod && withoutEnding(pod, "r") == pod {
		return set
	}
	return ""
}

// HasRandomSuffix reports whether a name ends as the apiserver ends one that it generates.
func HasRandomSuffix(name string) bool {
	stem := len(name) - randomLength
	return stem > 0 && (name[stem-1] == '-' || stem == GeneratedBase) && onlyOf(name[stem:], generatedAlphabet)
}

// LooksGenerated reports whether a pod's name ends as a controller would have ended it.
func LooksGenerated(pod string) bool { return HasRandomSuffix(pod) || withoutEnding(pod, "n") != pod }

// PodFamily gives what a pod's name has in common with the names of the pods that would replace it:
// web for web-5d9c8b6f7d-x7k2p, and db-0 for db-0.
func PodFamily(pod string) string {
	if !HasRandomSuffix(pod) {
		return pod
	}
	stem := strings.TrimSuffix(pod[:len(pod)-randomLength], "-")
	if deployment := DeploymentOf(stem); len(stem)-len(deployment) > randomLength {
		return deployment
	}
	return stem
}

// WordPattern turns a number, a hash or a random suffix into "*", and "build12" into "build*".
func WordPattern(word string) string {
	stem := strings.TrimRight(word, digits)
	switch {
	case word == "":
		return word
	case stem == "", // a number
		len(word) >= 4 && strings.ContainsAny(stem, digits), // letters and digits mixed
		len(word) >= 5 && onlyOf(word, generatedAlphabet+digits),
		len(word) >= 6 && onlyOf(word, digits+"abcdef"):
		return "*"
	case len(word)-len(stem) >= 2:
		return stem + "*"
	}
	return word
}

// SaysProduction reports whether a name has a word such as "prod" or "system" between its dashes.
func SaysProduction(name string) bool {
	for word := range strings.SplitSeq(name, "-") {
		switch strings.TrimRight(word, digits) {
		case "prod", "production", "prd", "live", "kube", "system":
			return true
		}
	}
	return false
}

// IsNumber reports whether a word has nothing but digits.
func IsNumber(word string) bool {
	return !strings.ContainsFunc(word, func(r rune) bool { return r < '0' || r > '9' })
}

func onlyOf(s, alphabet string) bool { return strings.Trim(s, alphabet) == "" }

// OwnerOfPod gives the name of the workload of some resource whose controller would have given a pod its name, or "".
func OwnerOfPod(resource, pod string) string {
	for _, form := range madeNames[[2]string{resource, "pods"}] {
		if owner := withoutEnding(pod, form); owner != pod {
			return owner
		}
	}
	return ""
}
