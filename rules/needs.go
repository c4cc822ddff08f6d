package rules

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/product/policy"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
	"github.com/kubewitness/kubewitness/rules/internal/kube"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
)

// Needs lists, rule by rule, the requests that the audit policy must log.
func (s *Set) Needs() []policy.Need {
	var all []policy.Need
	add := func(rule string, needs []policy.Need) {
		for _, n := range needs {
			n.Rule, n.Least = rule, max(n.Least, policy.Metadata)
			all = append(all, n)
		}
	}
	for _, r := range s.rules {
		switch r.Source {
		case facts.Requests:
			add(r.Name, requestNeeds(r))
		case facts.Deletions:
			add(r.Name, deletionNeeds(resourcesOf(r.Targets...)))
		case facts.Namespaces:
			add(r.Name, namespaceNeeds(r))
		default:
			add(r.Name, sourceNeeds[r.Source])
		}
	}
	add("who", whoNeeds)
	return all
}

// resourcesOf is nil for all resources.
func resourcesOf(targets ...lang.Target) []policy.Resource {
	var list []policy.Resource
	for _, t := range targets {
		if t.Resource == "" {
			return nil
		}
		list = append(list, policy.Resource{Group: t.Group, Name: strings.TrimSuffix(t.Resource+"/"+t.Subresource, "/")})
	}
	return list
}

func requestNeeds(r *lang.Rule) []policy.Need {
	level := policy.Metadata
	if r.ReadsResponse && !r.ReadsWritten {
		level = policy.RequestResponse
	} else if r.ReadsRequest {
		level = policy.Request
	}
	var needs []policy.Need
	for _, t := range r.Targets {
		n := policy.Need{Verbs: t.Verbs, Users: t.Users, Resources: resourcesOf(t), Level: level, Least: level}
		if passesOverControllers(r) {
			n.Except = workloadControllers
		}
		if last := len(needs) - 1; last >= 0 && n.Resources != nil && needs[last].Resources != nil &&
			slices.Equal(needs[last].Verbs, n.Verbs) && slices.Equal(needs[last].Users, n.Users) {
			needs[last].Resources = append(needs[last].Resources, n.Resources...)
		} else {
			needs = append(needs, n)
		}
	}
	for i, n := range needs {
		n.Level, n.Aside = policy.RequestResponse, true
		if r.ReadsResponse {
			needs[i].Level, needs[i].Loss = policy.RequestResponse, "it cannot read the response"
		} else if r.ReadsWritten && (n.Verbs == nil || slices.Contains(n.Verbs, "patch")) {
			n.Verbs, n.Loss = []string{"patch"}, "a JSON patch gets past it"
			needs = append(needs, n)
		}
	}
	return needs
}

func builtInResources(names ...string) []policy.Resource {
	var targets []lang.Target
	for _, name := range names {
		t, _ := lang.ParseResource(name) // a misspelt one fails the policy's test
		targets = append(targets, t)
	}
	return resourcesOf(targets...)
}

func controllerUsers(names ...string) []string {
	users := []string{kube.ControllerManager}
	for _, name := range names {
		users = append(users, kube.ControllerAccount+name)
	}
	return users
}

var (
	deletes = []string{"delete", "deletecollection"}
	writes  = []string{"update", "patch"}
	// described are the resources whose deleted objects tell an owner, a node or a state.
	described = builtInResources("pods", "persistentvolumeclaims", "persistentvolumes", "namespaces", "customresourcedefinitions",
		"deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs")
)

func deletionNeeds(resources []policy.Resource) []policy.Need {
	rich := slices.DeleteFunc(slices.Clone(described), func(r policy.Resource) bool { return resources != nil && !slices.Contains(resources, r) })
	needs := []policy.Need{
		{Verbs: deletes, Resources: resources, Level: policy.Request, Loss: "dry runs count as deletions"},
	}
	if resources == nil {
		needs = append(needs, policy.Need{
			Verbs: []string{"deletecollection"}, Level: policy.RequestResponse, Aside: true, Loss: "one of any size fires it",
		})
	}
	if len(rich) > 0 {
		needs = append(needs, policy.Need{
			Verbs: deletes, Resources: rich, Level: policy.RequestResponse, Aside: true,
			Loss: "a deletecollection has no count, finished pods count, and causes go by names alone",
		})
	}
	if slices.Equal(resources, builtInResources("pods")) {
		needs = append(needs,
			policy.Need{Verbs: []string{"create"}, Resources: builtInResources("pods/eviction"), Level: policy.Request, Loss: "dry runs count as evictions"},
			policy.Need{
				Verbs: deletes, Resources: resources, Level: policy.Metadata,
				Users: controllerUsers(kube.GarbageCollector, kube.PodGarbageCollector, kube.NamespaceController, kube.NodeController),
			},
			policy.Need{Verbs: deletes, Level: policy.Metadata, Aside: true},
			policy.Need{Verbs: writes, Resources: builtInResources("nodes"), Level: policy.Request, Aside: true, Loss: "who tainted a node is a guess"},
		)
	}
	return needs
}

var whoNeeds = []policy.Need{
	{Verbs: deletes, Level: policy.Metadata},
	{Verbs: []string{"create"}, Resources: builtInResources("pods/eviction"), Level: policy.Metadata},
	{
		Verbs: writes, Level: policy.Metadata, Aside: true,
		Resources: builtInResources("deployments", "deployments/scale", "statefulsets", "statefulsets/scale", "daemonsets"),
	},
}

var sourceNeeds = map[facts.Source][]policy.Need{
	facts.Probes: {{
		Verbs: []string{"create", "update", "patch"}, Resources: builtInResources("events"), Groups: []string{"system:nodes"},
		Level: policy.Request, Least: policy.Request,
	}},
	// Every ten seconds an apiserver renews its lease and, in older releases too, reads its own endpoints.
	facts.Heartbeats: {
		{Verbs: []string{"update"}, Resources: builtInResources("leases"), Users: []string{kube.Apiserver}, Level: policy.Metadata},
		{Verbs: []string{"get"}, Resources: builtInResources("endpoints"), Users: []string{kube.Apiserver}, Level: policy.Metadata},
	},
}

// namespaceNeeds goes by the steps that a rule's conditions name. One that names none needs all.
func namespaceNeeds(r *lang.Rule) []policy.Need {
	deleted := policy.Need{Verbs: []string{"delete"}, Resources: builtInResources("namespaces"), Level: policy.Request, Loss: "dry runs count as deletions"}
	finalized := policy.Need{Verbs: []string{"update"}, Resources: builtInResources("namespaces/finalize"), Level: policy.Metadata}
	switch {
	case slices.Contains(r.When, "ns.step == 'deleted'"):
		finalized.Aside = true
		return []policy.Need{deleted, finalized}
	case slices.Contains(r.When, "ns.step == 'finalized'"):
		return []policy.Need{finalized}
	}
	controller := controllerUsers(kube.NamespaceController)
	return []policy.Need{
		deleted,
		{
			Verbs: writes, Resources: builtInResources("namespaces", "namespaces/finalize"), Aside: true,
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
