package kube

import "strings"

// This file names the programs that are known by their accounts. Each list only adds to what a program's
// own requests show, so one that is missing here is still recognized once it has been seen at work.

var autoscalers = set(`keda:keda-operator kube-system:keda-operator openshift-keda:keda-operator knative-serving:controller
	kube-system:horizontal-pod-autoscaler kube-system:kube-dns-autoscaler kube-system:dns-autoscaler kube-system:coredns-autoscaler`)

// IsAutoscaler reports whether a user is exactly the service account of a well-known autoscaler.
func IsAutoscaler(user string) bool {
	namespace, name, ok := ServiceAccount(user)
	return ok && autoscalers[namespace+":"+name] != ""
}

var deployers = set(`argocd-application-controller argocd-applicationset-controller argocd-server argocd-manager kustomize-controller
	helm-controller fleet-agent kapp-controller-sa root-reconciler ns-reconciler`)

// IsDeployer reports whether a user is the service account of a well-known GitOps tool, in any namespace.
func IsDeployer(user string) bool {
	_, name, ok := ServiceAccount(user)
	return ok && deployers[name] != ""
}

var addOnManagers = set(`system:addon-manager k3s-cloud-controller-manager rke2-cloud-controller-manager system:k3s-controller
	system:k3s-supervisor system:rke2-controller system:rke2-supervisor`)

// ManagesAddOns reports whether a user is a provider's or a distribution's, which replaces its own objects in kube-system.
func ManagesAddOns(user string) bool { return addOnManagers[user] != "" || IsProvider(user) }

// IsRoute reports whether a resource's objects let requests from outside reach a Service. It takes the qualified name.
func IsRoute(resource string) bool {
	switch resource {
	case "ingresses", "httproutes.gateway.networking.k8s.io", "grpcroutes.gateway.networking.k8s.io", "routes.route.openshift.io":
		return true
	}
	return false
}

// ServiceAccount takes a service account's user name apart.
func ServiceAccount(user string) (namespace, name string, ok bool) {
	account, ok := strings.CutPrefix(user, "system:serviceaccount:")
	if ok {
		namespace, name, _ = strings.Cut(account, ":")
	}
	return namespace, name, ok
}

// IsNodeAutoscaler reports whether a user is the service account of a well-known program that adds and removes nodes.
func IsNodeAutoscaler(user string) bool {
	_, name, _ := ServiceAccount(user)
	return strings.HasSuffix(name, "cluster-autoscaler") || name == "karpenter" || user == "system:cluster-autoscaler"
}
