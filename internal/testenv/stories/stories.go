// Package stories holds made-up incidents for the tests of reports and pages. They are written out
// here, so that those tests do not change whenever the engine's wording does.
package stories

import (
	"fmt"
	"time"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// The IDs of the incidents.
const (
	Shop    = "5a0b11c2d3e4f506" // a person deletes an Argo CD Application, and a part is put back
	Stuck   = "57ac0000aa11bb22" // a namespace has been stuck for three days
	Hostile = "e1e1000011112222" // every name is Markup
	Huge    = "b16b000011112222" // as many pods as were asked for
)

// Markup would do harm in HTML, Markdown, a spreadsheet or a terminal if it were not escaped.
const Markup = `=1+1"'></script></title><img src=x onerror="document.title='ran'"><script>document.title='ran'</script>` +
	"[link](https://example.com) | *bold* `code`\n# heading\x1b[2J\u202e"

const (
	alice     = "alice@example.com"
	argo      = "system:serviceaccount:argocd:argocd-application-controller"
	collector = "system:serviceaccount:kube-system:generic-garbage-collector"
	kubectl   = "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
)

// builder gathers what a replay would have found.
type builder struct {
	rules.ReplayOptions
	result rules.Result
}

// Reader answers about the incidents, which all began before now. Huge is among them if pods is above 0.
func Reader(now time.Time, pods int) lookup.Reader {
	log := lookup.NewLog("prod", history.Query{})
	b := &builder{ReplayOptions: log.Options(), result: rules.Result{Objects: map[string][]incident.Object{}}}
	b.stuck(now.Add(-75 * time.Hour))
	b.hostile(now.Add(-30 * time.Hour))
	b.shop(now.Add(-time.Hour))
	if pods > 0 {
		b.huge(now.Add(-10*time.Hour), pods)
	}
	return log.Finish(b.result)
}

// add completes an incident from its objects, which are worst first, and puts them in history.
func (b *builder) add(in incident.Incident, objects []incident.Object) {
	in.Schema, in.Cluster, in.Revision = incident.Schema, "prod", 1
	in.StartsAt, in.Losses = objects[0].DeletedAt, objects[:min(len(objects), incident.MaxLosses)]
	in.Removed, in.StillGone = map[string]int{}, map[string]int{}
	for i := range objects {
		o := &objects[i]
		o.AuditID = fmt.Sprintf("%s-%d", in.ID, i)
		in.Removed[o.Resource]++
		if o.Fate == incident.Gone || o.Fate == incident.Emptied {
			in.StillGone[o.Resource]++
		}
		if o.DeletedAt.Before(in.StartsAt) {
			in.StartsAt = o.DeletedAt
		}
		p := in.Responsible
		b.OnDeletion(rules.Deletion{
			Time: o.DeletedAt, AuditID: o.AuditID, Actor: alert.Actor{User: o.DeletedBy, UserAgent: p.UserAgent}, Verb: "delete",
			Resource: o.Resource, Namespace: o.Namespace, Outcome: alert.Done, Objects: []rules.Deleted{{Namespace: o.Namespace, Name: o.Name}},
			Party: &alert.Cause{User: p.User, Impersonated: p.Impersonated, UserAgent: p.UserAgent, SourceIP: p.SourceIP, Certainty: p.Certainty}, PartyExtra: p.Extra,
		})
	}
	in.UpdatedAt = in.StartsAt.Add(30 * time.Minute)
	b.result.Incidents, b.result.Objects[in.ID] = append(b.result.Incidents, in), objects
}

func (b *builder) shop(start time.Time) {
	after := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	ref := func(resource, name string) incident.Ref {
		return incident.Ref{Resource: resource, Namespace: "shop", Name: name}
	}
	app := incident.Ref{Resource: "applications.argoproj.io", Namespace: "argocd", Name: "shop"}
	objects := []incident.Object{
		{Ref: ref("persistentvolumeclaims", "data"), Fate: incident.Terminating, DeletedAt: after(2), DeletedBy: argo, Cause: &app, Finalizers: []string{"kubernetes.io/pvc-protection"}},
		{Ref: ref("deployments", "cart"), Fate: incident.Gone, DeletedAt: after(1), DeletedBy: argo, Cause: &app},
		{Ref: ref("deployments", "search"), Fate: incident.Gone, DeletedAt: after(1), DeletedBy: argo, Cause: &app},
		{Ref: ref("deployments", "web"), Fate: incident.Back, DeletedAt: after(1), DeletedBy: argo, Cause: &app, BackAt: after(1200)},
		{Ref: app, Fate: incident.Gone, DeletedAt: start, DeletedBy: alice},
	}
	for _, name := range []string{"cart", "search", "web"} {
		deployment, set := ref("deployments", name), ref("replicasets", name+"-57c65")
		objects = append(objects, incident.Object{Ref: set, Fate: incident.Managed, DeletedAt: after(3), DeletedBy: collector, Cause: &deployment})
		for i := range 20 {
			pod := ref("pods", fmt.Sprintf("%s-%02d", set.Name, i))
			objects = append(objects, incident.Object{Ref: pod, Fate: incident.Managed, DeletedAt: after(4 + i/5), DeletedBy: collector, Cause: &set})
		}
	}
	caller := alert.Actor{User: alice, UserAgent: kubectl, SourceIP: "10.0.0.7"}
	b.OnWrite(rules.Write{Time: after(-90), Actor: caller, Verb: "patch", Resource: "configmaps", Namespace: "argocd", Name: "argocd-cm"})
	b.OnWrite(rules.Write{Time: after(300), Actor: caller, Verb: "create", Resource: "secrets", Namespace: "shop", Name: "registry"})
	b.OnWrite(rules.Write{Time: after(-200), Actor: alert.Actor{User: "dana@example.com", UserAgent: kubectl}, Verb: "patch", Group: "apps", Resource: "deployments", Namespace: "shop", Name: "cart"})
	b.result.Alerts = append(b.result.Alerts, alert.Alert{
		ID: "a1", Incident: Shop, Cluster: "prod", Rule: "mass-pod-removal", Severity: alert.Critical, StartsAt: after(4), Summary: "60 pods removed in shop",
	})
	b.add(incident.Incident{
		ID: Shop, Severity: alert.Critical, State: incident.Stopped, EndsAt: after(67),
		Title:       alice + " deleted Application shop, and Argo CD removed 1 claim, 3 workloads and 60 pods in shop",
		Responsible: &incident.Party{User: alice, UserAgent: kubectl, SourceIP: "10.0.0.7", Certainty: alert.Likely},
		Chain: []incident.Link{
			{User: alice, Label: alice, Verb: "delete", Resource: app.Resource, Name: "shop"},
			{User: argo, Label: "Argo CD", Verb: "delete", Resource: "deployments"},
			{User: collector, Label: "the garbage collector", Verb: "delete", Resource: "pods"},
		},
		Namespaces: []string{"shop"}, Alerts: []string{"a1"}, Rules: []string{"mass-pod-removal"},
		NextSteps:    []alert.Step{{Text: "See whether the pods have come back", Command: "kubectl get pods -n shop -o wide"}},
		Acknowledged: &incident.Mark{By: "on-call", Claimed: "bob", Via: "cli", Time: after(240), Note: "restoring"},
	}, objects)
}

func (b *builder) stuck(start time.Time) {
	namespace, finalizers := incident.Ref{Resource: "namespaces", Name: "staging"}, []string{"example.com/backup"}
	b.add(incident.Incident{
		ID: Stuck, Severity: alert.Warning, State: incident.Ongoing, Title: "Namespace staging is stuck",
		Responsible: &incident.Party{User: "kubernetes-admin", UserAgent: kubectl, Extra: map[string]string{"sessionName": "carol"}, Certainty: alert.Certain},
		Stuck:       []incident.Stuck{{Resource: "namespaces", Name: "staging", Since: start, Finalizers: finalizers}},
		Namespaces:  []string{"staging"}, Rules: []string{"namespace-stuck-terminating"},
	}, []incident.Object{{Ref: namespace, Fate: incident.Terminating, DeletedAt: start, DeletedBy: "kubernetes-admin", Finalizers: finalizers}})
}

func (b *builder) hostile(start time.Time) {
	ref := incident.Ref{Resource: "clusterroles", Name: Markup}
	b.OnWrite(rules.Write{Time: start.Add(-time.Second), Actor: alert.Actor{User: Markup, UserAgent: Markup}, Verb: "create", Resource: "roles", Name: Markup})
	b.add(incident.Incident{
		ID: Hostile, Severity: alert.Warning, State: incident.Stopped, Title: Markup,
		Responsible: &incident.Party{User: Markup, UserAgent: Markup, SourceIP: Markup, Certainty: alert.Certain},
		Chain:       []incident.Link{{User: Markup, Label: Markup, Verb: "delete", Resource: ref.Resource, Name: Markup}},
		Namespaces:  []string{Markup}, Rules: []string{"bulk-delete"}, Details: map[string]string{"release": Markup},
		NextSteps: []alert.Step{{Text: Markup, Command: "echo '```'"}},
		Silenced:  &alert.Silenced{Author: Markup, Reason: Markup, Until: start.Add(time.Hour)},
	}, []incident.Object{{Ref: ref, Fate: incident.Gone, DeletedAt: start, DeletedBy: Markup}})
}

func (b *builder) huge(start time.Time, pods int) {
	const runner = "system:serviceaccount:ci:runner"
	objects := make([]incident.Object, pods)
	for i := range objects {
		ref := incident.Ref{Resource: "pods", Namespace: fmt.Sprintf("ci-%d", i%500), Name: fmt.Sprintf("job-%06d", i)}
		objects[i] = incident.Object{Ref: ref, Fate: incident.Gone, DeletedAt: start.Add(time.Duration(i) * 10 * time.Millisecond), DeletedBy: runner}
	}
	b.add(incident.Incident{
		ID: Huge, Severity: alert.Info, State: incident.Stopped, Routine: true, Title: fmt.Sprintf("%s deleted %d pods", runner, pods),
		Responsible: &incident.Party{User: runner, UserAgent: "runner/v1", Certainty: alert.Certain}, Rules: []string{"bulk-delete"},
	}, objects)
}
