package restore

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/kube"
)

// serverAnnotations are written by kubectl and by Kubernetes' controllers, and describe the old object.
var serverAnnotations = []string{
	audit.LastApplied, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node",
	"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner",
}

// serverFinalizers are added by Kubernetes itself. Any other may be someone's wish, as Argo CD's is, and stays.
var serverFinalizers = []string{
	"foregroundDeletion", "orphan", "kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "kubernetes.io/pv-controller",
	"service.kubernetes.io/load-balancer-cleanup", "customresourcecleanup.apiextensions.k8s.io", "batch.kubernetes.io/job-tracking",
}

// manifestOf returns an object's last body without what the apiserver and controllers had set.
func manifestOf(o *object) document {
	doc := parseDocument(o.whole.body())
	doc["apiVersion"], doc["kind"] = o.whole.apiVersion, o.whole.Kind
	doc.remove("status", "@type") // GKE adds the second.
	old := doc.child("metadata")
	if o.Resource == kube.Services {
		ports, address := choicesOf(o, doc)
		cleanService(doc.child("spec"), ports, address)
	}

	// Owner references go too. They name UIDs that no longer exist, so the garbage collector would delete the object again.
	metadata := document{"name": o.Name, "labels": old["labels"], "annotations": old["annotations"], "finalizers": old["finalizers"]}
	if o.Namespace != "" {
		metadata["namespace"] = o.Namespace
	}
	metadata.removeWithin("labels")
	metadata.removeWithin("annotations", serverAnnotations...)
	metadata.removeNamed("finalizers", func(name string) bool { return slices.Contains(serverFinalizers, name) })
	doc["metadata"] = map[string]any(metadata)

	switch spec := doc.child("spec"); o.Resource {
	case kube.Namespaces:
		doc.remove("spec")
	case kube.Pods:
		cleanPod(spec)
	case kube.Jobs:
		cleanJob(metadata, spec)
	case kube.ServiceAccounts:
		doc.removeNamed("secrets", func(name string) bool { return strings.HasPrefix(name, o.Name+"-token-") })
	case kube.ClusterRoles:
		if doc["aggregationRule"] != nil {
			doc.remove("rules")
		}
	}
	return doc
}

// cleanService removes the addresses and ports that were allocated, which others may have by now.
// What the Service's author chose stays.
func cleanService(spec document, chosenPorts []int64, keepsAddress bool) {
	if !keepsAddress && spec.text("clusterIP") != "None" {
		spec.remove("clusterIP", "clusterIPs")
	}
	spec.remove("healthCheckNodePort")
	for _, port := range spec.list("ports") {
		if !slices.ContainsFunc(chosenPorts, func(chosen int64) bool { return port["nodePort"] == json.Number(strconv.FormatInt(chosen, 10)) }) {
			port.remove("nodePort")
		}
	}
}

// choicesOf returns the node ports that a Service's author chose, and whether they chose its address.
// The cluster's DNS must have its old one in any case, since every pod looks for it there.
func choicesOf(service *object, body document) (ports []int64, address bool) {
	lastApplied := body.child("metadata").child("annotations").text(audit.LastApplied)
	ports, address = choicesIn(jsonview.Parse([]byte(lastApplied)))
	if !service.wasMade && lastApplied == "" {
		// Nothing says which were chosen. To keep a port that was not can at worst be refused, in plain words.
		ports, _ = choicesIn(jsonview.Parse(service.whole.body()))
	}
	isDNS := service.whole.inDetail().Metadata.Labels["k8s-app"] == "kube-dns" || service.Namespace == "kube-system" && service.Name == "kube-dns"
	return append(ports, service.chosenPorts...), address || service.choseAddress || isDNS
}

// cleanPod removes what the scheduler and admission added.
func cleanPod(spec document) {
	spec.remove("nodeName", "priority", "ephemeralContainers")
	isToken := func(name string) bool { return strings.HasPrefix(name, "kube-api-access-") }
	spec.removeNamed("volumes", isToken)
	for _, container := range slices.Concat(spec.list("containers"), spec.list("initContainers")) {
		container.removeNamed("volumeMounts", isToken)
	}
}

// cleanJob removes the selector that was made from the old Job's UID, which the apiserver would refuse.
func cleanJob(metadata, spec document) {
	if spec["manualSelector"] == true {
		return
	}
	spec.remove("selector")
	for _, m := range []document{metadata, spec.child("template").child("metadata")} {
		m.removeWithin("labels", "controller-uid", "batch.kubernetes.io/controller-uid")
	}
}

func bareNamespace(name string) document {
	return document{"apiVersion": "v1", "kind": "Namespace", "metadata": document{"name": name}}
}

// claimFor makes a claim that fits a volume.
func claimFor(claim Key, volume document) document {
	has := volume.child("spec")
	return document{
		"apiVersion": "v1", "kind": "PersistentVolumeClaim",
		"metadata": document{"name": claim.Name, "namespace": claim.Namespace},
		"spec": document{
			"accessModes": has["accessModes"], "resources": document{"requests": has["capacity"]}, "volumeMode": has["volumeMode"],
			"storageClassName": has.text("storageClassName"), "volumeName": volume.child("metadata").text("name"),
		},
	}
}

// hasFinished reports whether an object is a pod or a Job that had run to its end.
func hasFinished(o *object) bool {
	if phase := o.whole.Status.Phase; o.Resource == kube.Pods {
		return phase == "Succeeded" || phase == "Failed"
	}
	return o.Resource == kube.Jobs && slices.ContainsFunc(o.whole.inDetail().Status.Conditions, func(c audit.Condition) bool {
		return (c.Type == "Complete" || c.Type == "Failed") && c.Status == "True"
	})
}

// isCustomisedAccount reports whether a ServiceAccount has more than Kubernetes gives the default one.
func isCustomisedAccount(s *snapshot) bool {
	doc, metadata := parseDocument(s.body()), s.inDetail().Metadata
	return len(metadata.Labels)+len(metadata.Annotations) > 0 || doc["imagePullSecrets"] != nil || doc["automountServiceAccountToken"] != nil
}

func hasSelector(service *snapshot) bool {
	doc := parseDocument(service.body())
	return len(doc.child("spec").child("selector")) > 0
}
