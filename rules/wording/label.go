package wording

import "github.com/kubewitness/kubewitness/kube"

// labels gives the everyday names of well-known programs, by the name of their service account. It
// only improves the wording: nothing else depends on a program being listed here.
var labels = map[string]string{
	"argocd-application-controller":    "Argo CD",
	"argocd-applicationset-controller": "Argo CD's ApplicationSet controller",
	"argocd-server":                    "Argo CD's server",
	"kustomize-controller":             "Flux",
	"helm-controller":                  "Flux's Helm controller",
	"karpenter":                        "Karpenter",
	"cluster-autoscaler":               "the cluster autoscaler",
	"cloud-controller-manager":         "the cloud controller",
	"generic-garbage-collector":        "the garbage collector",
	"pod-garbage-collector":            "the pod garbage collector",
	"namespace-controller":             "the namespace controller",
	"node-controller":                  "the node controller",
	"replicaset-controller":            "the ReplicaSet controller",
	"statefulset-controller":           "the StatefulSet controller",
	"daemon-set-controller":            "the DaemonSet controller",
	"horizontal-pod-autoscaler":        "the pod autoscaler",
	"persistent-volume-binder":         "the volume controller",
}

// Label names a user as a colleague would: "Argo CD", "the garbage collector" or "ci/runner". Anyone
// who may make a service account can choose its name, so the full user should stay in view somewhere.
func Label(user string) string {
	switch user {
	case "":
		return "an unnamed user"
	case "system:kube-scheduler":
		return "the scheduler"
	case kube.ControllerManager:
		return "the controller manager"
	}
	if _, name, isAccount := kube.ServiceAccount(user); isAccount && labels[name] != "" {
		return labels[name]
	}
	return Account(user)
}

// Account writes a service account as namespace/name, and any other user as it is.
func Account(user string) string {
	if namespace, name, isAccount := kube.ServiceAccount(user); isAccount {
		return namespace + "/" + name
	}
	return user
}
