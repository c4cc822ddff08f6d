// Package kube holds what we know about Kubernetes itself: its controllers and its resources.
package kube

import (
	"cmp"
	"strings"
)

// The controllers whose requests mean something of their own.
const (
	GarbageCollector    = "generic-garbage-collector"
	PodGarbageCollector = "pod-garbage-collector"
	NamespaceController = "namespace-controller"
	NodeController      = "node-controller" // taint eviction acts under this name
	VolumeBinder        = "persistent-volume-binder"
	Scheduler           = "scheduler"
	Autoscaler          = "horizontal-pod-autoscaler"
)

// Users with a meaning of their own.
const (
	Anonymous         = "system:anonymous"
	Apiserver         = "system:apiserver"
	ControllerManager = "system:kube-controller-manager"
	AKSService        = "aksService"
	ControllerAccount = "system:serviceaccount:kube-system:"
)

// NodeLeases is the namespace in which each kubelet renews a lease of its node's name.
const NodeLeases = "kube-node-lease"

// controllers are named one by one: add-ons have service accounts in kube-system too.
var controllers = set(`attachdetach-controller bootstrap-signer certificate-controller
	clusterrole-aggregation-controller cronjob-controller daemon-set-controller deployment-controller
	device-taint-eviction-controller disruption-controller endpoint-controller endpointslice-controller
	endpointslicemirroring-controller ephemeral-volume-controller expand-controller
	generic-garbage-collector horizontal-pod-autoscaler job-controller
	kube-apiserver-serving-clustertrustbundle-publisher legacy-service-account-token-cleaner
	namespace-controller node-controller persistent-volume-binder pod-garbage-collector
	podcertificaterequestcleaner pv-protection-controller pvc-protection-controller replicaset-controller
	replication-controller resource-claim-controller resourcequota-controller root-ca-cert-publisher
	route-controller selinux-warning-controller service-account-controller service-cidrs-controller
	service-controller statefulset-controller storage-version-garbage-collector
	storage-version-migrator-controller token-cleaner tokens-controller ttl-after-finished-controller
	ttl-controller validatingadmissionpolicy-status-controller volumeattributesclass-protection-controller`)

// Controller names the part of Kubernetes that a caller is, or is empty for anyone else.
func Controller(user, agent string) string {
	switch user {
	case Apiserver:
		return "apiserver"
	case "system:kube-scheduler":
		return Scheduler
	case ControllerManager:
		// The agent is believed only for users that several controllers share.
		return cmp.Or(controllerInAgent(agent), "controller-manager")
	case AKSService:
		// AKS runs many programs as this user, and has run Kubernetes' controllers so too.
		return controllerInAgent(agent)
	}
	if name, ok := strings.CutPrefix(user, ControllerAccount); ok {
		return controllers[name]
	}
	return ""
}

// controllerInAgent returns the controller with whose name a user agent ends, or "".
func controllerInAgent(agent string) string {
	return controllers[agent[strings.LastIndexAny(agent, "/:")+1:]]
}

// IsNode reports whether a caller is a kubelet. Old AKS clusters have one user for all of them.
func IsNode(user string) bool { return strings.HasPrefix(user, "system:node:") || user == "nodeclient" }

// IsPerson reports whether a caller is neither a service account, nor a part of the system or of
// a cloud provider's service.
func IsPerson(user string) bool {
	if strings.HasPrefix(user, "system:") {
		return user == "system:admin"
	}
	return !IsProvider(user) && !IsNode(user) && !strings.HasSuffix(user, ".gserviceaccount.com")
}

// providerUsers are the users of AKS and GKE whose names have no common mark. AKS's masterclient is
// not among them, because it is the certificate that `az aks get-credentials --admin` gives a person.
var providerUsers = set(`aksService hcpService acsService aksProblemDetector readinessChecker kubelet-bootstrap`)

// IsProvider reports whether a caller is a program that EKS, GKE or AKS itself runs.
func IsProvider(user string) bool {
	return providerUsers[user] != "" ||
		strings.HasPrefix(user, "eks:") ||
		strings.HasPrefix(user, "arn:") && strings.Contains(user, ":assumed-role/AWSServiceRoleFor") ||
		strings.HasSuffix(user, "@container-engine-robot.iam.gserviceaccount.com")
}

// Cascades reports whether a controller deletes things only because something else happened.
func Cascades(controller string) bool {
	switch controller {
	case GarbageCollector, PodGarbageCollector, NamespaceController, NodeController:
		return true
	}
	return false
}

// ScalesPods reports whether a controller removes pods in rollouts and scale-downs.
func ScalesPods(controller string) bool {
	switch controller {
	case "replicaset-controller", "replication-controller", "statefulset-controller", "daemon-set-controller":
		return true
	}
	return false
}

// set maps each word to itself, so that a look-up gives a string that is safe to keep.
func set(words string) map[string]string {
	m := map[string]string{}
	for _, w := range strings.Fields(words) {
		m[w] = w
	}
	return m
}
