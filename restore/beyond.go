package restore

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
)

// This file warns of what a manifest does not bring back: an address, the data behind a custom resource, a Secret.

// warnOfAddresses is for an object that has just got its manifest.
func (p *planner) warnOfAddresses(o *object) {
	if o.Resource != kube.Services && o.Resource != kube.BuiltIn("ingresses") {
		return
	}
	body := parseDocument(o.whole.body())
	spec := body.child("spec")
	var addresses []string
	for _, ingress := range body.child("status").child("loadBalancer").list("ingress") {
		addresses = append(addresses, cmp.Or(ingress.text("ip"), ingress.text("hostname")))
	}
	switch asked := spec.text("loadBalancerIP"); {
	case asked != "":
		p.warn(o, "its load balancer asks for %s again, which works only if that address was reserved", asked)
	case len(addresses) > 0:
		p.warn(o, "its load balancer may not get its old address, %s. Check DNS records and firewall rules that name it", text.List(addresses, 3))
	case spec.text("type") == "LoadBalancer":
		p.warn(o, "it gets a new load balancer, with a new address unless one was reserved. Check DNS records and firewall rules that name the old one")
	}
	// Where its create was not seen, nothing says whether the address was chosen.
	address := spec.text("clusterIP")
	if address == "" || address == "None" || o.wasMade || body.child("metadata").child("annotations").text(audit.LastApplied) != "" {
		return
	}
	if _, kept := choicesOf(o, body); !kept {
		p.newAddresses = append(p.newAddresses, o.Namespace+"/"+o.Name+" was at "+address)
	}
}

// dataGroups are the ends of the API groups whose objects stand for something in a cloud, or for a database.
var dataGroups = []string{
	"upbound.io", "crossplane.io", "services.k8s.aws", "cnrm.cloud.google.com", "azure.com", "atlas.mongodb.com", "aiven.io",
	"postgresql.cnpg.io", "acid.zalan.do", "postgres-operator.crunchydata.com", "percona.com", "kafka.strimzi.io", "k8s.elastic.co",
}

// keepsWhatItMade reports whether a custom resource tells its controller to leave the real thing alone.
func keepsWhatItMade(o *object) bool {
	annotations, spec := o.whole.inDetail().Metadata.Annotations, parseDocument(o.whole.body()).child("spec")
	policies, _ := spec["managementPolicies"].([]any)
	return spec.text("deletionPolicy") == "Orphan" || len(policies) > 0 && !slices.Contains(policies, "*") && !slices.Contains(policies, "Delete") ||
		annotations["services.k8s.aws/deletion-policy"] == "retain" || annotations["cnrm.cloud.google.com/deletion-policy"] == "abandon" ||
		annotations["serviceoperator.azure.com/reconcile-policy"] == "detach-on-delete"
}

// warnOfOutsideData is for a lost custom resource, whether a manifest, a controller or a person makes it again.
func (p *planner) warnOfOutsideData(o *object) {
	isKnown := slices.ContainsFunc(dataGroups, func(end string) bool { return strings.HasSuffix("."+o.Group, "."+end) }) &&
		o.Group != "apiextensions.crossplane.io" && o.Group != "pkg.crossplane.io"
	cleansUp := o.whole != nil && slices.ContainsFunc(o.whole.Metadata.Finalizers, func(name string) bool { return !slices.Contains(serverFinalizers, name) })
	switch _, isTool := toolCalled(o.Key); {
	case isTool, !isKnown && (!cleansUp || !p.decided[o.Key]):
	case o.whole != nil && keepsWhatItMade(o):
		p.Notes = append(p.Notes, o.String()+" was set to leave what it stood for, so its controller should find that again")
	case isKnown:
		p.emptied = append(p.emptied, o.String())
	default:
		p.cleanedUp = append(p.cleanedUp, o.String())
	}
}

// warnOfNeededSecrets names the Secrets that went with a namespace unseen, and that its workloads need.
func (p *planner) warnOfNeededSecrets() {
	needed := map[string]bool{}
	for _, m := range p.Manifests {
		o, namespace := p.find(m.Key), p.find(namespaceKey(m.Namespace))
		if !m.Is(kube.Workload|kube.Managed) && m.Resource != kube.CronJobs || namespace == nil || namespace.deletion == nil && namespace.former == nil {
			continue
		}
		for _, name := range secretReference.FindAllSubmatch(o.whole.body(), -1) {
			if key := (Key{kube.Secrets, m.Namespace, string(name[1])}); p.find(key) == nil {
				needed[m.Namespace+"/"+key.Name] = true
			}
		}
	}
	if len(needed) > 0 {
		p.Warnings = append(p.Warnings, "the workloads need Secrets that went with their namespace, and that you must make again: "+text.List(slices.Sorted(maps.Keys(needed)), 20))
	}
}

// secretReference finds a Secret's name in a pod's template, as an apiserver writes it.
var secretReference = regexp.MustCompile(`"(?:secretName":|secret(?:Key)?Ref":\{"name":|imagePullSecrets":\[\{"name":)"([a-z0-9.-]+)"`)
