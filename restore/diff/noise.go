package diff

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
)

var (
	// GKE adds the @type.
	noisyMembers  = []string{"status", "apiVersion", "kind", "@type"}
	noisyMetadata = []string{
		"name", "namespace", "uid", "resourceVersion", "generation", "managedFields", "selfLink",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	}
	// toolAnnotations are the starts of the annotations in which tools keep their own state. Some hold a copy of the object.
	toolAnnotations = []string{
		"kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/", "deprecated.daemonset.template.generation",
		"pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner",
		"autoscaling.alpha.kubernetes.io/conditions", "autoscaling.alpha.kubernetes.io/current-metrics",
		"control-plane.alpha.kubernetes.io/leader", "endpoints.kubernetes.io/last-change-trigger-time",
		"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/refresh", "reconcile.fluxcd.io/", "rollout.argoproj.io/revision",
		"kapp.k14s.io/original", "kapp.k14s.io/identity", "objectset.rio.cattle.io/", "field.cattle.io/publicEndpoints",
		"banzaicloud.com/last-applied", "kopf.zalando.org/last-handled-configuration", "crossplane.io/external-create-",
		"cloud.google.com/neg-status", "ingress.kubernetes.io/backends", "cluster-autoscaler.kubernetes.io/last-updated",
	}
	// nodesOwn are the starts of the labels and annotations that a node and its agents write through its status.
	// Audit policies leave those writes out, so they would pass for the work of the next writer.
	nodesOwn = []string{
		"kubernetes.io/", "beta.kubernetes.io/", "alpha.kubernetes.io/", "node.kubernetes.io/instance-type", "node.alpha.kubernetes.io/",
		"topology.", "failure-domain.", "csi.volume.kubernetes.io/", "volumes.kubernetes.io/", "projectcalico.org/", "flannel.alpha.coreos.com/",
	}
)

func hasPrefixIn(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func isNoise(resource kube.Resource, keys []string) bool {
	switch {
	case len(keys) == 0:
		return false
	case keys[0] != "metadata" || len(keys) == 1:
		return slices.Contains(noisyMembers, keys[0]) || keys[len(keys)-1] == "creationTimestamp" // Clients send a null one in templates.
	case len(keys) == 2 || keys[1] != "annotations" && keys[1] != "labels":
		return slices.Contains(noisyMetadata, keys[1])
	}
	return keys[1] == "annotations" && hasPrefixIn(keys[2], toolAnnotations...) || resource == kube.Nodes && IsNodesOwn(keys[2])
}

// IsNodesOwn reports whether a node's label or annotation is one that the node writes itself.
func IsNodesOwn(key string) bool { return hasPrefixIn(key, nodesOwn...) }

func isTaints(resource kube.Resource, keys []string) bool {
	return resource == kube.Nodes && slices.Equal(keys, []string{"spec", "taints"})
}

// IsConditionTaint reports whether a node's taint is one by which Kubernetes mirrors the node's condition.
func IsConditionTaint(taint any) bool {
	members, _ := taint.(map[string]any)
	key, _ := members["key"].(string)
	return key != "node.kubernetes.io/out-of-service" && hasPrefixIn(key, "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
}
