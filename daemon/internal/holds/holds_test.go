package holds

import (
	"fmt"
	"testing"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/kube"
)

func TestAHoldCoversThoseWhoDeleteAndNeverKubernetes(t *testing.T) {
	hold := covering("3f2a", []history.Row{
		{User: "system:serviceaccount:flux-system:kustomize-controller", Impersonated: "system:serviceaccount:shop:tenant", Namespace: "shop"},
		{User: "ann", Resource: "namespaces", Name: "front"},
		{User: kube.ControllerAccount + "karpenter", Namespace: "shop"},
		{User: kube.ControllerAccount + kube.GarbageCollector, Namespace: "elsewhere"},
		{User: kube.ControllerAccount + "ebs-csi-controller-sa", Resource: "persistentvolumes"},
		{User: "system:node:node-1", Namespace: "shop"},
		{User: kube.AKSService, UserAgent: "cluster-autoscaler", Namespace: "shop"},
	})
	const want = "[ann system:serviceaccount:kube-system:karpenter system:serviceaccount:shop:tenant] [front shop]"
	if got := fmt.Sprint(hold.Accounts, hold.Namespaces); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
