package rules

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

// Needs lists, rule by rule, the requests that the audit policy must log. Policy writes a policy
// from them, and `check --policy` holds somebody else's policy against them.
func (s *Set) Needs() []policy.Need {
	var all []policy.Need
	add := func(name string, needs []policy.Need) {
		for _, need := range needs {
			need.Rule = name
			need.Least = max(need.Least, policy.Metadata)
			all = append(all, need)
		}
	}
	for _, rule := range s.rules {
		add(rule.Name, needsOf(rule))
	}
	add("who", whoNeeds)
	add("incidents", incidentNeeds(s.controllerBodies))
	add("activity", activityNeeds)
	add("namespace-labels", namespaceLabelNeeds)
	return all
}

func needsOf(rule *lang.Rule) []policy.Need {
	switch rule.Source {
	case facts.Requests:
		return requestNeeds(rule)
	case facts.Deletions:
		return slices.Concat(deletionNeeds(resourcesOf(rule.Targets...)), garbageCollectorNeeds(rule), objectLabelNeeds(rule))
	case facts.Namespaces:
		return namespaceNeeds(rule)
	case facts.Guard:
		return guardNeeds(rule)
	case facts.Terminations:
		return terminationNeeds(rule)
	case facts.Outages:
		return outageNeeds(rule)
	}
	return sourceNeeds[rule.Source]
}

// resourcesOf gives the resources that targets name, or nil if they take every resource.
func resourcesOf(targets ...lang.Target) []kube.Resource {
	var resources []kube.Resource
	for _, t := range targets {
		if t.Resource == "" {
			return nil
		}
		resources = append(resources, kube.Resource{Group: t.Group, Name: strings.TrimSuffix(t.Resource+"/"+t.Subresource, "/")})
	}
	return resources
}

// builtInResources finds the groups of Kubernetes' own resources, which may have a subresource.
func builtInResources(names ...string) []kube.Resource {
	var targets []lang.Target
	for _, name := range names {
		t, _ := lang.ParseResource(name) // A misspelt name fails the policy's tests.
		targets = append(targets, t)
	}
	return resourcesOf(targets...)
}

// requestNeeds follow from a rule's `match`, and from the bodies that its expressions read.
func requestNeeds(rule *lang.Rule) []policy.Need {
	least := policy.Metadata
	if rule.ReadsResponse && !rule.ReadsWritten {
		least = policy.RequestResponse
	} else if rule.ReadsRequest {
		least = policy.Request
	}
	needs := selectedRequests(rule)
	var ofPatches []policy.Need
	for i := range needs {
		need := &needs[i]
		need.Level, need.Least = least, least
		switch {
		case rule.ReadsResponse:
			need.Level, need.Loss = policy.RequestResponse, "it cannot read the response"
		case rule.ReadsWritten && (need.Verbs == nil || slices.Contains(need.Verbs, "patch")):
			// What a JSON patch wrote shows only in its response.
			patches := *need
			patches.Verbs, patches.Aside = []string{"patch"}, true
			patches.Level, patches.Loss = policy.RequestResponse, "a JSON patch gets past it"
			ofPatches = append(ofPatches, patches)
		}
	}
	return slices.Concat(needs, ofPatches, generatedNameNeeds(rule, needs))
}

// generatedNameNeeds ask for the response to a create of a pod or a Job. These are often made with
// generateName, and then only the response has the name. That doubles their events, which is not
// worth it for a rule that reads no body or only informs.
func generatedNameNeeds(rule *lang.Rule, needs []policy.Need) []policy.Need {
	if !rule.ReadsRequest || rule.ReadsResponse || !rule.Reads("event.name") || rule.Severity == string(alert.Info) {
		return nil
	}
	var extra []policy.Need
	for _, need := range needs {
		need.Resources = slices.DeleteFunc(builtInResources("pods", "jobs"), func(r kube.Resource) bool { return !slices.Contains(need.Resources, r) })
		if len(need.Resources) > 0 && slices.Contains(need.Verbs, "create") {
			need.Verbs, need.Aside = []string{"create"}, true
			need.Level, need.Loss = policy.RequestResponse, "only the start of a generated name is known"
			extra = append(extra, need)
		}
	}
	return extra
}

// garbageCollectorNeeds name the garbage collector for a rule that is about its deletes and not about
// people's. Many policies leave it out, and a need for everyone's deletes would not show that.
func garbageCollectorNeeds(rule *lang.Rule) []policy.Need {
	rulesOut := func(controller string) bool { return rule.RulesOut(map[string]string{"event.controller": controller}) }
	resources := resourcesOf(rule.Targets...)
	if rulesOut(kube.GarbageCollector) || !rulesOut("") || slices.Equal(resources, builtInResources("pods")) {
		return nil // deletionNeeds has already named it for a rule on pods.
	}
	return []policy.Need{{Verbs: deletes, Resources: resources, Users: usersOf(kube.GarbageCollector), Level: policy.Metadata}}
}

// objectLabelNeeds are those of a rule that reads `object.labels`. Where a delete's response does not
// hold the object, its labels come from its last write.
func objectLabelNeeds(rule *lang.Rule) []policy.Need {
	resources := slices.DeleteFunc(resourcesOf(rule.Targets...), func(r kube.Resource) bool { return kube.DeleteReturnsObject(r.Group, r.Name) })
	if !rule.Reads("object.labels") || len(resources) == 0 {
		return nil
	}
	const loss = "a deleted object's labels are unknown"
	return []policy.Need{
		{Verbs: []string{"create", "update"}, Resources: resources, Level: policy.Request, Aside: true, Loss: loss},
		{Verbs: []string{"patch"}, Resources: resources, Level: policy.RequestResponse, Aside: true, Loss: loss},
	}
}

// selectedRequests gives a rule's targets as needs without a level. Neighbours that differ only in
// their resource are joined.
func selectedRequests(rule *lang.Rule) []policy.Need {
	ignored := ignoredControllers(rule)
	var needs []policy.Need
	for _, t := range rule.Targets {
		need := policy.Need{Verbs: t.Verbs, Users: t.Users, Resources: resourcesOf(t), Except: ignored}
		if len(needs) > 0 {
			last := &needs[len(needs)-1]
			if need.Resources != nil && last.Resources != nil && slices.Equal(last.Verbs, need.Verbs) && slices.Equal(last.Users, need.Users) {
				last.Resources = append(last.Resources, need.Resources...)
				continue
			}
		}
		needs = append(needs, need)
	}
	return needs
}

// ignoredControllers gives the users of the workload controllers whose requests a rule's conditions rule out.
func ignoredControllers(rule *lang.Rule) []string {
	var users []string
	for _, controller := range workloadControllers {
		user := kube.ControllerAccount + controller
		if rule.RulesOut(map[string]string{"event.controller": controller, "event.user": user}) {
			users = append(users, user)
		}
	}
	return users
}

var (
	deletes   = []string{"delete", "deletecollection"}
	changes   = []string{"update", "patch"}
	allWrites = []string{"create", "update", "patch"}
	// worthDescribing are the resources for which a delete's response tells an owner, a node or a state.
	worthDescribing = builtInResources("pods", "persistentvolumeclaims", "persistentvolumes", "namespaces", "customresourcedefinitions",
		"deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs")
)

// deletionNeeds are those of a rule on deletions of some resources, or of all if that is nil.
func deletionNeeds(resources []kube.Resource) []policy.Need {
	var described []kube.Resource
	for _, resource := range worthDescribing {
		if resources == nil || slices.Contains(resources, resource) {
			described = append(described, resource)
		}
	}
	needs := []policy.Need{
		{Verbs: deletes, Resources: resources, Level: policy.Request, Loss: "dry runs count as deletions"},
	}
	if resources == nil {
		needs = append(needs, policy.Need{
			Verbs: []string{"deletecollection"}, Level: policy.RequestResponse, Aside: true, Loss: "one of any size fires it",
		})
	}
	if len(described) > 0 {
		needs = append(needs, policy.Need{
			Verbs: deletes, Resources: described, Level: policy.RequestResponse, Aside: true,
			Loss: "a deletecollection has no count, finished pods count, and causes go by names alone",
		})
	}
	// A rule on pods alone is about cascades too. It needs the controllers that remove pods, and
	// the deletions and taints that make them do so.
	if slices.Equal(resources, builtInResources("pods")) {
		needs = append(needs,
			policy.Need{Verbs: []string{"create"}, Resources: builtInResources("pods/eviction"), Level: policy.Request, Loss: "dry runs count as evictions"},
			policy.Need{
				Verbs: deletes, Resources: resources, Level: policy.Metadata,
				Users: usersOf(kube.GarbageCollector, kube.PodGarbageCollector, kube.NamespaceController, kube.NodeController),
			},
			policy.Need{Verbs: deletes, Level: policy.Metadata, Aside: true},
			policy.Need{Verbs: changes, Resources: builtInResources("nodes"), Level: policy.Request, Aside: true, Loss: "who tainted a node is a guess"},
		)
	}
	return needs
}

// sourceNeeds are for the sources whose rules all need the same.
var sourceNeeds = map[facts.Source][]policy.Need{
	facts.Probes: {{
		Verbs: allWrites, Resources: builtInResources("events"), Groups: []string{"system:nodes"},
		Level: policy.Request, Least: policy.Request,
	}},
	// Every ten seconds an apiserver renews its lease and, in older releases too, reads its own endpoints.
	facts.Heartbeats: {
		{Verbs: []string{"update"}, Resources: builtInResources("leases"), Users: []string{kube.Apiserver}, Level: policy.Metadata},
		{Verbs: []string{"get"}, Resources: builtInResources("endpoints"), Users: []string{kube.Apiserver}, Level: policy.Metadata},
	},
}

// guardNeeds are the deletes, whose events hold the policies' verdicts, or else the writes that may weaken the guard.
func guardNeeds(rule *lang.Rule) (needs []policy.Need) {
	sees := func(steps ...string) bool {
		return slices.ContainsFunc(steps, func(step string) bool { return !rule.RulesOut(map[string]string{"guard.step": step}) })
	}
	if sees("refused", "held", "warned") {
		needs = append(needs, policy.Need{Verbs: deletes, Level: policy.Metadata})
	}
	if sees("unlabelled", "relaxed", "annotated") {
		needs = append(needs,
			policy.Need{Verbs: changes, Resources: builtInResources("namespaces"), Level: policy.RequestResponse, Least: policy.RequestResponse},
			policy.Need{
				Verbs: changes, Resources: builtInResources("persistentvolumes", "customresourcedefinitions"), Aside: true,
				Level: policy.RequestResponse, Loss: "a volume's or a definition's label comes off unseen",
			},
		)
	}
	return needs
}

// onlyAtStep reports whether a rule's conditions rule out every value of `ns.step` but one.
func onlyAtStep(rule *lang.Rule, only string) bool {
	for _, step := range []string{"deleted", "deleted-again", "found", "progress", "finalized", "gone"} {
		if step != only && !rule.RulesOut(map[string]string{"ns.step": step}) {
			return false
		}
	}
	return true
}

// namespaceNeeds are few for a rule that looks only at a deletion's start or at its finalizing. Any
// other rule must follow the whole deletion.
func namespaceNeeds(rule *lang.Rule) []policy.Need {
	deleted := policy.Need{Verbs: []string{"delete"}, Resources: builtInResources("namespaces"), Level: policy.Request, Loss: "dry runs count as deletions"}
	finalized := policy.Need{Verbs: []string{"update"}, Resources: builtInResources("namespaces/finalize"), Level: policy.Metadata}
	switch {
	case onlyAtStep(rule, "deleted"):
		finalized.Aside = true
		return []policy.Need{deleted, finalized}
	case onlyAtStep(rule, "finalized"):
		return []policy.Need{finalized}
	}
	controller := usersOf(kube.NamespaceController)
	return []policy.Need{
		deleted,
		{
			Verbs: changes, Resources: builtInResources("namespaces", "namespaces/finalize"), Aside: true,
			Level: policy.RequestResponse, Loss: "a namespace's own finalizers go unseen",
		},
		{
			Verbs: []string{"update"}, Resources: builtInResources("namespaces/finalize", "namespaces/status"), Aside: true,
			Users: controller, Level: policy.Request, Loss: "what blocks a namespace is unknown",
		},
		{
			Verbs: []string{"deletecollection"}, Resources: builtInResources("pods"),
			Users: controller, Level: policy.RequestResponse, Loss: "pods that will not stop go unseen",
		},
		{Verbs: []string{"create"}, Resources: builtInResources("namespaces"), Level: policy.Metadata, Aside: true},
	}
}

// terminationNeeds are the response to a delete, which shows the object's finalizers, and the writes
// that remove them. Any resource may have finalizers. Those that usually do stand in for all here,
// and incidentNeeds ask for the rest.
func terminationNeeds(rule *lang.Rule) []policy.Need {
	resources := builtInResources("pods", "persistentvolumeclaims", "persistentvolumes", "services", "customresourcedefinitions")
	resources = slices.DeleteFunc(resources, func(r kube.Resource) bool { return rule.RulesOut(map[string]string{"event.resource": r.Name}) })
	if len(resources) == 0 {
		return []policy.Need{{Verbs: deletes, Custom: true, Level: policy.RequestResponse, Least: policy.RequestResponse}}
	}
	return []policy.Need{
		{Verbs: deletes, Resources: resources, Level: policy.RequestResponse, Least: policy.RequestResponse},
		{Verbs: changes, Resources: resources, Level: policy.Metadata, Aside: true, Background: true, Loss: "it stays silent about them"},
	}
}
