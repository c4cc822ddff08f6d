package restore_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// The paths of the objects in these tests.
const (
	shop   = "/api/v1/namespaces/shop"
	web    = "/apis/apps/v1/namespaces/shop/deployments/web"
	db     = "/apis/apps/v1/namespaces/shop/statefulsets/db"
	claim  = shop + "/persistentvolumeclaims/data-db-0"
	volume = "/api/v1/persistentvolumes/pv-1"

	ann       = "ann@example.com"
	system    = "system:serviceaccount:kube-system:"
	collector = system + "generic-garbage-collector"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// auditLog is a log under construction. Each request comes a second after the one before.
type auditLog struct {
	lines []string
	clock time.Duration
}

// by adds a request that succeeded. An empty reply stands for level Metadata.
func (l *auditLog) by(user, verb, uri, reply string) *auditLog {
	l.clock += time.Second
	if reply != "" {
		reply = `"responseObject":` + reply + ","
	}
	l.lines = append(l.lines, fmt.Sprintf(`{"verb":%q,"requestURI":%q,"user":{"username":%q},"responseStatus":{"code":200},%s"stageTimestamp":%q}`,
		verb, uri, user, reply, start.Add(l.clock).Format(time.RFC3339)))
	return l
}

func (l *auditLog) do(verb, uri, reply string) *auditLog { return l.by(ann, verb, uri, reply) }

func (l *auditLog) wait(d time.Duration) *auditLog {
	l.clock += d
	return l
}

func (l *auditLog) plan(t *testing.T, scope *restore.Scope) *restore.Plan {
	t.Helper()
	cluster := restore.NewCluster(scope)
	summary, err := unwrap.Read(strings.NewReader(strings.Join(l.lines, "\n")), decode.Options{
		Want: scope.Wants, MaxBody: restore.MaxBody,
		Emit: func(e *audit.Event) {
			for _, change := range scope.Changes(e) {
				cluster.Add(change)
			}
		},
	})
	if err != nil || summary.Skipped > 0 {
		t.Fatal(err, summary.FirstSkip)
	}
	return cluster.Plan()
}

// body writes an object, given as YAML, with what the apiserver adds. metadata holds further members.
func body(kind, name, metadata, rest string) string {
	version := "v1"
	if group, plain, ok := strings.Cut(kind, "/"); ok {
		version, kind = group+"/v1", plain
	}
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, "apiVersion: %s\nkind: %s\nmetadata: {name: %s, resourceVersion: '7', %s}\n%s", version, kind, name, metadata, rest))
	if err != nil {
		panic(err)
	}
	return string(data)
}

func deployment(replicas int, image string) string {
	return body("apps/Deployment", "web", "uid: d1", fmt.Sprintf("spec: {replicas: %d, image: %s}", replicas, image))
}

func scale(to, running int) string {
	return body("autoscaling/Scale", "web", "", fmt.Sprintf("spec: {replicas: %d}\nstatus: {replicas: %d}", to, running))
}

func boundClaim(metadata, volume string) string {
	return body("PersistentVolumeClaim", "data-db-0", metadata, "spec: {volumeName: '"+volume+"'}")
}

func boundVolume(policy, claimName string) string {
	return body("PersistentVolume", "pv-1", "", "spec: {persistentVolumeReclaimPolicy: "+policy+", capacity: {storage: 1Gi}, "+
		"claimRef: {namespace: shop, name: "+claimName+", uid: c1, resourceVersion: '5'}}\nstatus: {phase: Bound}")
}

func ownedBy(kind, name string) string {
	group, kind, _ := strings.Cut(kind, "/")
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s/v1, kind: %s, name: %s, controller: true}]", group, kind, name)
}

const (
	terminating = "deletionTimestamp: '2026-03-01T12:00:00Z'"
	heldClaim   = terminating + ", finalizers: [kubernetes.io/pvc-protection]"
	heldVolume  = `"name":"pv-1","deletionTimestamp":"2026-03-01T12:00:00Z","finalizers":["kubernetes.io/pv-protection"]`
	ofRelease   = "annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: shop}"
)

var statefulSet = body("apps/StatefulSet", "db", "", "spec: {replicas: 1, volumeClaimTemplates: [{metadata: {name: data}}]}")

func asJSON(t *testing.T, manifest string) string {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(manifest))
	must.OK(t, err)
	return string(data)
}

func TestPlans(t *testing.T) {
	log := func() *auditLog { return new(auditLog) }
	namespace := body("Namespace", "shop", "", "")
	const widget = "/apis/example.com/v1/namespaces/shop/widgets/w"
	const definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com"
	operated := body("apps/Deployment", "web", ownedBy("example.com/Widget", "w"), "")
	for name, c := range map[string]struct {
		log   *auditLog
		query restore.Query
		// printed are the manifests, in order. says and lacks are looked for in them and in all the advice.
		printed     string
		missing     int
		says, lacks []string
	}{
		"the last body wins, and its namespace comes first": {
			log:     log().do("create", web, deployment(3, "old")).do("patch", web, deployment(3, "new")).do("delete", shop, namespace),
			query:   restore.Query{Resource: "deploy", Name: "web"},
			printed: "namespace shop, deployment shop/web", says: []string{`"image":"new"`}, lacks: []string{"uid", "resourceVersion", "is old"},
		},
		"a dry run changes nothing": {
			log:     log().do("create", web, deployment(3, "old")).do("patch", web+"?dryRun=All", deployment(3, "new")).do("delete", web, ""),
			printed: "deployment shop/web", says: []string{`"image":"old"`},
		},
		"a later change without a body is warned of": {
			log:     log().do("create", web, deployment(3, "old")).wait(time.Minute).do("patch", web, "").do("delete", web, ""),
			printed: "deployment shop/web", says: []string{"from 1m2s before the deletion, and the log has no body of the change"},
		},
		"an old body has its age": {
			log:     log().do("create", web, deployment(3, "old")).wait(72*time.Hour).do("delete", web, ""),
			printed: "deployment shop/web", says: []string{"from 3d before"},
		},
		"what has come back is left out": {
			log:  log().do("create", web, deployment(3, "old")).do("delete", web, "").do("create", web, ""),
			says: []string{"already back, and left out: deployment shop/web"},
		},
		"a Secret is never printed, even if the log has its data": {
			log:     log().do("create", shop+"/secrets/key", body("Secret", "key", "", "data: {a: c2VjcmV0}")).do("delete", shop+"/secrets/key", ""),
			missing: 1, lacks: []string{"c2VjcmV0"},
		},
		"a namespace comes back as it was": {
			log: log().do("create", shop+"/services/old", body("Service", "old", "", "")).do("delete", shop+"/services/old", "").wait(time.Hour).
				do("create", shop+"/services/new", body("Service", "new", "", "")).do("get", shop+"/configmaps/settings", "").
				do("create", shop+"/configmaps/kube-root-ca.crt", "").do("create", web, deployment(3, "a")).do("delete", web, "").do("delete", shop, ""),
			query:   restore.Query{Resource: "ns", Name: "shop"},
			printed: "namespace shop, service shop/new, deployment shop/web", missing: 1,
			says: []string{"configmap shop/settings: the log has no body", "--since reaches back to them: service shop/old"},
		},
		"a sweep's reply has the bodies": {
			log: log().do("deletecollection", shop+"/services",
				`{"kind":"ServiceList","apiVersion":"v1","items":[{"metadata":{"name":"a"}},{"metadata":{"name":"b"}}]}`),
			printed: "service shop/a, service shop/b", says: []string{`"kind":"Service"`, `"apiVersion":"v1"`},
		},
		"a sweep without a reply goes by its selector": {
			log: log().do("create", shop+"/services/a", body("Service", "a", "labels: {app: a}", "")).do("create", shop+"/services/b", body("Service", "b", "", "")).
				do("deletecollection", shop+"/services?labelSelector=app%3Da", ""),
			printed: "service shop/a", says: []string{"does not list the services in namespace shop"},
		},
		"a definition takes its objects with it": {
			log: log().do("create", widget, body("example.com/Widget", "w", "", "")).do("create", web, operated).
				do("delete", definition, body("apiextensions.k8s.io/CustomResourceDefinition", "widgets.example.com", "", "")).by(collector, "delete", web, ""),
			query:   restore.Query{Namespace: "shop"},
			printed: "customresourcedefinition widgets.example.com, widget shop/w", says: []string{"definitions first: true", "make again: deployment shop/web"},
		},
		"what an owner without a body had made is printed": {
			log:     log().do("create", web, operated).do("delete", widget, "").by(collector, "delete", web, ""),
			printed: "deployment shop/web", missing: 1, lacks: []string{"ownerReferences"},
		},
		"pods show that their workload existed": {
			log:     log().do("delete", shop, namespace).do("delete", shop+"/pods/db-0", body("Pod", "db-0", ownedBy("apps/StatefulSet", "db"), "")),
			printed: "namespace shop", missing: 1, says: []string{"statefulset shop/db: the log has no body"},
		},
		"a finished Job does not run again": {
			log:  log().do("delete", "/apis/batch/v1/namespaces/shop/jobs/j", body("batch/Job", "j", "", "status: {conditions: [{type: Complete, status: 'True'}]}")),
			says: []string{"it had finished"},
		},

		"steps down are one scale-down": {
			log:     log().do("create", web, deployment(10, "a")).do("patch", web+"/scale", scale(5, 10)).do("patch", web+"/scale", scale(0, 5)),
			printed: "deployment shop/web", says: []string{`"replicas":10`},
		},
		"a scale-down without a body gives a command": {
			log: log().do("patch", web+"/scale", scale(0, 8)), missing: 1, says: []string{"kubectl scale deployments web -n shop --replicas=8"},
		},
		"scaled to zero and then deleted": {
			log:     log().do("create", web, deployment(4, "a")).do("patch", web+"/scale", scale(0, 4)).do("delete", web, ""),
			printed: "deployment shop/web", says: []string{`"replicas":4`},
		},
		"the autoscaler's count stays": {
			log:     log().do("create", web, deployment(4, "a")).by(system+"horizontal-pod-autoscaler", "update", web+"/scale", scale(2, 4)).do("delete", web, ""),
			printed: "deployment shop/web", says: []string{`"replicas":2`},
		},

		"a retained volume is freed for its claim": {
			log:     log().do("update", volume, boundVolume("Retain", "data-db-0")).do("delete", claim, boundClaim("uid: c1", "pv-1")),
			query:   restore.Query{Namespace: "shop"},
			printed: "persistentvolume pv-1, persistentvolumeclaim shop/data-db-0", says: []string{`"claimRef":null`, `"volumeName":"pv-1"`},
		},
		"a retained volume that was deleted is made again, reserved": {
			log:     log().do("delete", claim, boundClaim("uid: c1", "pv-1")).do("delete", volume, boundVolume("Retain", "data-db-0")),
			printed: "persistentvolume pv-1, persistentvolumeclaim shop/data-db-0", says: []string{`"name":"data-db-0","namespace":"shop"},"persistentVolumeReclaimPolicy"`},
		},
		"a claim without a body is made to fit its volume": {
			log:     log().do("update", volume, boundVolume("Retain", "data-db-0")).do("delete", shop, namespace),
			query:   restore.Query{Namespace: "shop"},
			printed: "namespace shop, persistentvolume pv-1, persistentvolumeclaim shop/data-db-0", says: []string{`"requests":{"storage":"1Gi"}`},
		},
		"a lost volume gives no claim, and the StatefulSet a warning": {
			log: log().do("update", volume, boundVolume("Delete", "data-db-0")).do("delete", claim, boundClaim("", "pv-1")).do("delete", volume, "").
				do("create", db, statefulSet).do("delete", db, ""),
			query:   restore.Query{Resource: "sts", Name: "db"},
			printed: "statefulset shop/db", missing: 1, says: []string{"EMPTY claims in place of data-db-0", "pv-1 was deleted"},
		},
		"a claim whose binding is not in the log": {
			log: log().do("create", claim, boundClaim("", "")).do("delete", claim, ""), missing: 1, says: []string{"a new claim would be empty"},
		},
		"a claim that was never bound": {
			log: log().do("delete", claim, boundClaim("", "")), printed: "persistentvolumeclaim shop/data-db-0",
		},
		"a volume that is not in the log": {
			log: log().do("delete", claim, boundClaim("", "pv-1")), printed: "persistentvolumeclaim shop/data-db-0", says: []string{"stays Pending until"},
		},
		"a volume that another claim has taken": {
			log:     log().do("delete", claim, boundClaim("", "pv-1")).do("update", volume, boundVolume("Retain", "other")),
			missing: 1, says: []string{"given to another claim"},
		},
		"a claim that is still terminating": {
			log:     log().do("delete", claim, boundClaim(heldClaim, "pv-1")),
			missing: 1, says: []string{`kubectl patch pv pv-1 -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`},
		},
		"a claim that came back empty": {
			log:     log().do("update", volume, boundVolume("Retain", "data-db-0")).do("delete", claim, boundClaim("uid: c1", "pv-1")).do("create", claim, boundClaim("uid: c2", "")),
			missing: 1, says: []string{"still in the retained volume pv-1"},
		},

		"a claim that was last seen terminating, and whose volume has been destroyed since": {
			log: log().do("delete", claim, boundClaim(heldClaim, "pv-1")).
				by(system+"ebs-csi", "delete", volume, strings.Replace(boundVolume("Delete", "data-db-0"), "Bound", "Released", 1)),
			missing: 2, says: []string{"pv-1 was deleted with its data"}, lacks: []string{"Retain", "may still"},
		},
		"a deleted volume that is still in use": {
			log: log().do("update", claim, boundClaim("uid: c1", "pv-1")).
				do("delete", volume, strings.Replace(boundVolume("Delete", "data-db-0"), `"name":"pv-1"`, heldVolume, 1)),
			missing: 1, says: []string{"volume pv-1 is about to lose its data", "remove no finalizer", `"Retain"`},
		},
		"a load balancer's old address": {
			log: log().do("delete", shop+"/services/front", body("Service", "front", "",
				"spec: {type: LoadBalancer, clusterIP: 10.0.0.9}\nstatus: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}")),
			printed: "service shop/front", says: []string{"old address, 192.0.2.7", "shop/front was at 10.0.0.9"}, lacks: []string{`"clusterIP"`},
		},
		"a cloud's database": {
			log: log().do("delete", "/apis/rds.aws.upbound.io/v1/instances/lost", body("rds.aws.upbound.io/Instance", "lost", "", "")).
				do("delete", "/apis/rds.aws.upbound.io/v1/instances/kept", body("rds.aws.upbound.io/Instance", "kept", "", "spec: {deletionPolicy: Orphan}")),
			printed: "instance kept, instance lost", says: []string{"a backup: instance lost\n", "instance kept was set to leave"},
		},
		"a Secret that only a workload tells of": {
			log:     log().do("create", web, body("apps/Deployment", "web", "", "spec: {volumes: [{secret: {secretName: tls}}]}")).do("delete", shop, namespace),
			printed: "namespace shop, deployment shop/web", says: []string{"must make again: shop/tls"},
		},

		"an object as it was": {
			log: log().do("create", web, operated).do("patch", web, body("apps/Deployment", "web", ownedBy("example.com/Widget", "w"), "spec: {image: good}")).
				do("patch", web, deployment(3, "bad")),
			query:   restore.Query{Name: "web", At: start.Add(2 * time.Second)},
			printed: "deployment shop/web", says: []string{`"image":"good"`, "ownerReferences", "kubectl replace"}, lacks: []string{"resourceVersion"},
		},
		"no other version stands in for one that was not logged": {
			log:   log().do("create", web, deployment(3, "a")).do("patch", web, "").do("patch", web, deployment(3, "c")).do("patch", db, statefulSet),
			query: restore.Query{Namespace: "shop", At: start.Add(2 * time.Second)}, missing: 2, says: []string{"no body of the change", "has no version of it from before"},
		},

		"an upgrade has put one claim in place of another": {
			log: log().do("create", shop+"/secrets/sh.helm.release.v1.shop.v2", "").
				do("create", shop+"/persistentvolumeclaims/new", body("PersistentVolumeClaim", "new", ofRelease, "")).do("delete", claim, boundClaim(ofRelease, "pv-1")).
				do("delete", shop+"/secrets/sh.helm.release.v1.shop.v1", ""),
			printed: "persistentvolumeclaim shop/data-db-0", says: []string{"Do not roll it back", "it now has new"}, lacks: []string{"helm rollback", "gone too"},
		},
		"a release that was uninstalled": {
			log:     log().do("delete", web, body("apps/Deployment", "web", ofRelease, "")).do("delete", shop+"/secrets/sh.helm.release.v1.shop.v1", ""),
			printed: "deployment shop/web", says: []string{"release shop, which is gone too"},
		},
		"a Helm release includes what it made outside the namespace": {
			log: log().do("delete", "/apis/rbac.authorization.k8s.io/v1/clusterroles/r", body("rbac.authorization.k8s.io/ClusterRole", "r",
				"annotations: {meta.helm.sh/release-name: 'a;b', meta.helm.sh/release-namespace: shop}", "")),
			query: restore.Query{Namespace: "shop"}, printed: "clusterrole r", says: []string{"helm upgrade --install 'a;b' CHART -n shop"},
		},
		"Flux comes before the Helm that it drives": {
			log: log().do("delete", web, body("apps/Deployment", "web",
				"labels: {helm.toolkit.fluxcd.io/name: a, helm.toolkit.fluxcd.io/namespace: f}, annotations: {meta.helm.sh/release-name: a}", "")),
			printed: "deployment shop/web", says: []string{"flux reconcile helmrelease a -n f"}, lacks: []string{"helm upgrade"},
		},
		"Argo CD": {
			log:     log().do("delete", web, body("apps/Deployment", "web", "annotations: {argocd.argoproj.io/tracking-id: 'team_shop:apps/Deployment:shop/web'}", "")),
			printed: "deployment shop/web", says: []string{"argocd app sync team/shop"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := c.log.plan(t, restore.NewScope(c.query))
			all := strings.Join(slices.Concat(plan.Urgent, plan.Tools, plan.Warnings, plan.Notes), "\n") + fmt.Sprint(plan.Missing, "definitions first: ", plan.DefinitionsFirst)
			for _, m := range plan.Manifests {
				all += "\n" + asJSON(t, m.Printed().YAML)
			}
			if got := printed(plan); got != c.printed || len(plan.Missing) != c.missing {
				t.Errorf("printed %q with %d missing, want %q with %d", got, len(plan.Missing), c.printed, c.missing)
			}
			for _, want := range c.says {
				if !strings.Contains(all, want) {
					t.Errorf("it does not say %q", want)
				}
			}
			for _, unwanted := range c.lacks {
				if strings.Contains(all, unwanted) {
					t.Errorf("it says %q", unwanted)
				}
			}
			if t.Failed() {
				t.Log(all)
			}
		})
	}
}

func printed(plan *restore.Plan) string {
	var names []string
	for _, m := range plan.Manifests {
		names = append(names, m.String())
	}
	return strings.Join(names, ", ")
}

func TestWhatTheServerSetIsRemoved(t *testing.T) {
	lastApplied, _ := json.Marshal(`{"spec":{"ports":[{"nodePort":30001}]}}`)
	for uri, c := range map[string]struct{ body, want string }{
		shop + "/services/x": {
			body("Service", "x", "finalizers: [service.kubernetes.io/load-balancer-cleanup, example.com/mine], annotations: {"+audit.LastApplied+": "+string(lastApplied)+"}",
				"spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ports: [{nodePort: 30001}, {port: 2, nodePort: 30002}]}\nstatus: {a: b}"),
			`{"apiVersion":"v1","kind":"Service","metadata":{"finalizers":["example.com/mine"],"name":"x","namespace":"shop"},"spec":{"ports":[{"nodePort":30001},{"port":2}]}}`,
		},
		shop + "/pods/x": {
			body("Pod", "x", terminating, "spec: {nodeName: a, priority: 0, volumes: [{name: kube-api-access-x}], containers: [{volumeMounts: [{name: kube-api-access-x}, {name: b}]}]}"),
			`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"x","namespace":"shop"},"spec":{"containers":[{"volumeMounts":[{"name":"b"}]}]}}`,
		},
		"/apis/batch/v1/namespaces/shop/jobs/x": {
			body("batch/Job", "x", "labels: {controller-uid: u}", "spec: {selector: {}, template: {metadata: {labels: {app: a, batch.kubernetes.io/controller-uid: u}}}}"),
			`{"apiVersion":"batch/v1","kind":"Job","metadata":{"name":"x","namespace":"shop"},"spec":{"template":{"metadata":{"labels":{"app":"a"}}}}}`,
		},
		shop + "/configmaps/x": {
			`{"@type":"core.k8s.io/v1.ConfigMap","apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"x"},"big":9007199254740993,"data":{"a":"yes","b":"010","c":" a\n\tb\n","d":"\u001b[2J"}}`,
			`{"apiVersion":"v1","big":9007199254740993,"data":{"a":"yes","b":"010","c":" a\n\tb\n","d":"\u001b[2J"},"kind":"ConfigMap","metadata":{"name":"x","namespace":"shop"}}`,
		},
	} {
		plan := new(auditLog).do("delete", uri, c.body).plan(t, restore.NewScope(restore.Query{}))
		if len(plan.Manifests) != 1 {
			t.Fatalf("%s: %+v", uri, plan)
		}
		if got := asJSON(t, plan.Manifests[0].Printed().YAML); got != c.want || strings.Contains(plan.Manifests[0].Printed().YAML, "\x1b") {
			t.Errorf("%s:\n got %s\nwant %s", uri, got, c.want)
		}
	}
}

func TestALargeObjectComesBackWhole(t *testing.T) {
	data := strings.Repeat("x", 900<<10)
	plan := new(auditLog).do("delete", shop+"/configmaps/x", body("ConfigMap", "x", "", "data: {a: "+data+"}")).plan(t, restore.NewScope(restore.Query{}))
	if len(plan.Manifests) != 1 || !strings.Contains(plan.Manifests[0].Printed().YAML, data) || !strings.Contains(fmt.Sprint(plan.Warnings), "--server-side") {
		t.Errorf("%d manifests; missing %v; warnings %v", len(plan.Manifests), plan.Missing, plan.Warnings)
	}
}

func TestAnIncidentLimitsWhatIsRestored(t *testing.T) {
	service := func(name string) string { return body("Service", name, "", "") }
	log := new(auditLog).do("create", web, deployment(9, "a")).wait(time.Hour).
		do("delete", shop+"/services/ours", service("ours")).by("bob", "delete", shop+"/services/theirs", service("theirs")).do("patch", web+"/scale", scale(0, 9))
	scope := restore.NewScope(restore.Query{})
	scope.LimitToIncident(&incident.Incident{StartsAt: start.Add(time.Hour)}, []incident.Object{
		{Ref: incident.Ref{Resource: "services", Namespace: "shop", Name: "ours"}},
		{Ref: incident.Ref{Resource: "pods", Namespace: "shop", Name: "web-1"}, Cause: &incident.Ref{Resource: "deployments", Namespace: "shop", Name: "web"}},
	})
	if got := printed(log.plan(t, scope)); got != "service shop/ours, deployment shop/web" {
		t.Errorf("printed %s", got)
	}
}
