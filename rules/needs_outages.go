package rules

import (
	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// outageNeeds are those of each symptom that a rule's conditions do not rule out.
func outageNeeds(rule *lang.Rule) (needs []policy.Need) {
	for _, symptom := range symptomNeeds {
		if !rule.RulesOut(map[string]string{"outage.symptom": string(symptom.Symptom)}) {
			needs = append(needs, symptom.needs...)
		}
	}
	return needs
}

// changesTo asks for the writes that can cause an outage. Only their bodies show what changed.
func changesTo(resources ...string) policy.Need {
	return policy.Need{
		Verbs: allWrites, Resources: builtInResources(resources...), Except: usersOf(workloadControllers...), Level: policy.RequestResponse, Aside: true,
		Loss: "a write that changed nothing cannot be told from one that did",
	}
}

var kubelets = []string{"system:nodes"}

// nodeReports come every five minutes from each kubelet.
var nodeReports = policy.Need{
	Verbs: []string{"patch"}, Resources: builtInResources("nodes/status"), Groups: kubelets, Level: policy.Metadata, Aside: true,
	Loss: "how many nodes there are, and which are let in, is unknown",
}

var symptomNeeds = []struct {
	record.Symptom
	needs []policy.Need
}{
	{record.NoEndpoints, []policy.Need{
		// A slice holds at most 100 pods. The older Endpoints hold all of a Service's, so that a rollout costs its size squared.
		{
			Verbs: []string{"create", "update"}, Resources: builtInResources("endpointslices"), Users: usersOf("endpointslice-controller"),
			Level: policy.Request, Least: policy.Request,
			Instead: &policy.Need{Verbs: []string{"create", "update"}, Resources: builtInResources("endpoints"), Users: usersOf("endpoint-controller")},
		},
		changesTo("services"),
	}},
	{record.NoReadyPods, []policy.Need{
		{
			Verbs: []string{"update"}, Resources: builtInResources("deployments/status", "statefulsets/status", "daemonsets/status"),
			Users: usersOf("deployment-controller", "statefulset-controller", "daemon-set-controller"), Level: policy.Request, Least: policy.Request,
		},
		changesTo("deployments", "statefulsets", "daemonsets"),
	}},
	{record.PodsRefused, []policy.Need{
		{Verbs: []string{"create"}, Resources: builtInResources("pods"), Users: usersOf("replicaset-controller", "statefulset-controller"), Level: policy.Metadata},
		changesTo("validatingwebhookconfigurations", "mutatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings", "resourcequotas"),
	}},
	{record.NodesCordoned, []policy.Need{
		{Verbs: changes, Resources: builtInResources("nodes"), Level: policy.Request, Least: policy.Request},
		{Verbs: []string{"create"}, Resources: builtInResources("nodes"), Groups: kubelets, Level: policy.Metadata, Aside: true, Loss: "an upgrade of most nodes at once fires it"},
		nodeReports,
	}},
	{record.NodesShutOut, []policy.Need{
		// A kubelet that is turned away has no user. A cap leaves out those that are let in.
		{Verbs: []string{"update"}, Resources: builtInResources("leases"), Namespaces: []string{kube.NodeLeases}, Level: policy.Metadata},
		nodeReports,
	}},
}
