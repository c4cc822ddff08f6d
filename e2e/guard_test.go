package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// shell runs command lines as the admin of a control plane, with kubectl and helm on its path.
type shell struct {
	testing.TB
	env []string
}

func newShell(t testing.TB, c *controlplane.ControlPlane) shell {
	folders := []string{filepath.Dir(testenv.Program(t, "kubectl")), filepath.Dir(testenv.Program(t, "helm")), filepath.Dir(testenv.Binary(t)), "/usr/bin:/bin"}
	return shell{t, []string{"PATH=" + strings.Join(folders, ":"), "HOME=" + t.TempDir(), "KUBECONFIG=" + c.Kubeconfig(t, controlplane.Admin)}}
}

func (s shell) in(t testing.TB) shell { return shell{t, s.env} }

func (s shell) try(line, stdin string) (string, error) {
	cmd := exec.CommandContext(s.Context(), "sh", "-ec", line)
	cmd.Env, cmd.Stdin = s.env, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", line, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

func (s shell) run(line string) string {
	s.Helper()
	out, err := s.try(line, "")
	must.OK(s, err)
	return out
}

func (s shell) apply(namespace string, objects ...string) {
	s.Helper()
	_, err := s.try("kubectl apply -n "+namespace+" -f -", strings.Join(objects, "\n---\n"))
	must.OK(s, err)
}

// await runs a line until what it prints holds a text.
func (s shell) await(line, want string) {
	s.Helper()
	testenv.Eventually(s, func() error {
		if out, _ := s.try(line, ""); !strings.Contains(out, want) {
			return fmt.Errorf("%s printed %q, want %q", line, out, want)
		}
		return nil
	})
}

// refused runs a line that the guard must refuse, and gives the command that the refusal offers.
func (s shell) refused(line, about string) (command string) {
	s.Helper()
	out, err := s.try(line, "")
	if err == nil || !strings.Contains(out, "kubewitness guards "+about) {
		s.Fatalf("%s: want a refusal about %q, got: %s", line, about, out)
	}
	command, _, _ = strings.Cut(out[strings.Index(out, ": kubectl ")+2:], "\n")
	return command
}

// namespace makes a namespace with the guard's label, and waits until it can have pods.
func (s shell) namespace(name, mode string) {
	s.Helper()
	s.apply(name, `{apiVersion: v1, kind: Namespace, metadata: {name: `+name+`, labels: {kubewitness/guard: "`+mode+`"}}}`)
	s.await("kubectl get serviceaccounts -o name -n "+name, "default")
}

// living lists the objects that nobody has deleted.
func (s shell) living(what string) string {
	s.Helper()
	return s.run(`kubectl get ` + what + ` -o go-template='{{range .items}}{{if not .metadata.deletionTimestamp}}{{.metadata.name}} {{end}}{{end}}'`)
}

const (
	containers = `containers: [{name: app, image: example.com/app}]`
	claimSpec  = `spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`
)

func claim(metadata string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {` + metadata + `}, ` + claimSpec + `}`
}

func workload(kind, name, spec string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s, selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {%[4]s}}}}`, kind, name, spec, containers)
}

func createDatabasePods(t testing.TB, admin controlplane.Client, namespace string, n int) {
	t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error {
			return admin.Pods(namespace).Create(t.Context(), &core.Pod{
				ObjectMeta: meta.ObjectMeta{Name: fmt.Sprint("db-", i)}, Spec: core.PodSpec{Containers: []core.Container{{Name: "db", Image: "example.com/db"}}},
			})
		})
	}
	must.OK(t, group.Wait())
}

func countPods(t testing.TB, admin controlplane.Client, namespace string) int {
	t.Helper()
	raw, err := admin.Get().Namespace(namespace).Resource("pods").SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(t.Context())
	must.OK(t, err)
	var list struct{ Items []struct{} }
	must.OK(t, json.Unmarshal(raw, &list))
	return len(list.Items)
}

const guardConfig = `
startHold: 0s
rules: {grace: 2s}
slack: {apiURL: %q, channel: "#alerts", botToken: {file: %q}, appToken: {file: %q}}
`

// incident waits for an incident whose title holds a text.
func (s shell) incident(d *daemon, title string) (found incident.Incident) {
	s.Helper()
	testenv.Eventually(s, func() error {
		var list struct{ Incidents []incident.Incident }
		err := getJSON("http://"+d.admin+"/api/v1/incidents", &list)
		var titles []string
		for _, found = range list.Incidents {
			if titles = append(titles, found.Title); strings.Contains(found.Title, title) {
				return nil
			}
		}
		return errors.Join(err, fmt.Errorf("no title has %q among %q", title, titles))
	})
	return found
}

// follow runs the command that ends a piece of advice.
func (s shell) follow(advice string) {
	s.Helper()
	_, command, found := strings.Cut(advice, ": kubectl ")
	if !found {
		s.Fatalf("no command in %q", advice)
	}
	s.run("kubectl " + command)
}

func TestTheGuard(t *testing.T) {
	chat, dir := fakeslack.New(t), t.TempDir()
	d := serve(t, controlplane.FreeAddress(t), fmt.Sprintf(guardConfig, chat.APIURL(),
		write(t, filepath.Join(dir, "bot"), fakeslack.BotToken), write(t, filepath.Join(dir, "app"), fakeslack.AppToken)))
	c := startCluster(t, d)
	all := newShell(t, c.ControlPlane)
	all.env = append(all.env, "KUBEWITNESS_SERVER="+d.admin)
	all.run("kubewitness guard | kubectl apply -f -")
	all.namespace("first", "enforce")
	all.await("kubectl delete namespace first --dry-run=server", "kubewitness guards")

	if warnings := all.run("kubectl get validatingadmissionpolicies -o jsonpath={..expressionWarnings}"); warnings != "" {
		t.Errorf("the policies do not type-check: %s", warnings)
	}
	t.Run("a hold stops a purge and nobody else", func(t *testing.T) { testHolds(t, all.TB, c, d, chat, all.in(t)) })
	t.Run("with the daemon up", func(t *testing.T) { testRefusals(t, c, d, all) })
	for _, a := range d.alerts(t) {
		if strings.HasPrefix(a.Rule, "guard-") && slices.Contains(a.Namespaces, "work") {
			t.Errorf("ordinary work is reported: %s", a.Summary)
		}
	}

	d.Stop(t)
	all.refused("kubectl delete namespace orders", "namespace orders")
	deleteDatabasePods(t, c)
	must.OK(t, c.operator.Pods("orders").Delete(t.Context(), "db-0"))
}

// deleteDatabasePods has the operator ask for all pods in a namespace to go, and wants all to stay.
func deleteDatabasePods(t *testing.T, c *cluster) {
	t.Helper()
	err := c.operator.Pods("orders").DeleteCollection(t.Context())
	if left := countPods(t, c.admin, "orders"); left != 2010 || !strings.Contains(fmt.Sprint(err), "guards the running pods of orders") {
		t.Errorf("%d pods are left, after: %v", left, err)
	}
}

func testRefusals(t *testing.T, c *cluster, d *daemon, all shell) {
	t.Run("a deletecollection removes no database pod", func(t *testing.T) {
		t.Parallel()
		s := all.in(t)
		s.namespace("orders", "enforce")
		createDatabasePods(t, c.admin, "orders", 2010)
		deleteDatabasePods(t, c)
		s.incident(d, "The guard stopped operator-manager from deleting all pods in orders")
	})

	t.Run("the advice turns the guard on, and back on", func(t *testing.T) {
		t.Parallel()
		s := all.in(t)
		const asAnn = "kubectl --as ann@example.com --as-group system:masters "
		s.namespace("open", "")
		s.apply("open", claim("name: lost"), claim("name: kept"))
		s.run("kubectl --as bob@example.com --as-group system:masters delete pvc lost -n open")
		s.follow(s.incident(d, "volume claim lost").Details[incident.DetailPrevention])
		s.await("kubectl delete pvc kept -n open --dry-run=server", "kubewitness guards")

		s.run(asAnn + "label namespace open kubewitness/guard-")
		s.follow(s.incident(d, "(as ann@example.com) took the guard off namespace open").NextSteps[0].Text)
		s.await("kubectl delete pvc kept -n open --dry-run=server", "kubewitness guards")
	})

	t.Run("the namespace, an uninstall and a prune lose no volume", func(t *testing.T) {
		t.Parallel()
		s, dir := all.in(t), t.TempDir()
		s.namespace("shop", "enforce")
		write(t, filepath.Join(dir, "Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")
		write(t, filepath.Join(dir, "templates/claim.yaml"), "# A claim\n"+claim("name: of-helm"))
		write(t, filepath.Join(dir, "templates/db.yaml"), "# A database\n"+workload("StatefulSet", "db",
			`persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}, volumeClaimTemplates: [{metadata: {name: data}, `+claimSpec+`}]`))
		s.run("helm install shop -n shop " + dir)
		s.await("kubectl get pvc -n shop", "data-db-0")
		s.apply("shop", claim("name: pruned, labels: {app: shop}"), `{apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}`)
		s.apply("shop", claim("name: owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "+
			s.run("kubectl get configmap owner -n shop -o jsonpath={.metadata.uid}")+"}]"))

		s.run("kubectl delete configmap owner -n shop; kubectl scale statefulset db -n shop --replicas 0")
		letNamespaceGo := s.refused("kubectl delete namespace shop", "namespace shop")
		_, _ = s.try("helm uninstall shop -n shop", "") // Helm's versions differ in whether a refusal is an error.
		letClaimGo := s.refused(`echo '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"kept","labels":{"app":"shop"}}}' |
			kubectl --as system:serviceaccount:flux-system:kustomize-controller --as-group system:masters apply -n shop --prune -l app=shop --prune-allowlist core/v1/PersistentVolumeClaim -f -`, "claim shop/pruned")
		// The garbage collector has been refused both the claim whose owner went, and the one that was scaled away.
		s.await(`kubectl get --raw /metrics | awk '/^apiserver_request_total.*code="403".*persistentvolumeclaims.*DELETE/ && $2 > 10 {print "retried"}'`, "retried")
		if got := s.living("pvc,statefulsets -n shop"); got != "data-db-0 of-helm owned pruned db" {
			t.Fatalf("what is left: %s", got)
		}

		testenv.Eventually(t, func() error {
			var list struct{ Incidents []incident.Incident }
			err := getJSON("http://"+d.admin+"/api/v1/incidents?namespace=shop", &list)
			for _, in := range list.Incidents {
				if len(in.NextSteps) > 0 && strings.Contains(in.NextSteps[0].Text, "persistentvolumeclaims/owned") {
					s.follow(in.NextSteps[0].Text)
					return nil
				}
			}
			return errors.Join(err, errors.New("no incident's first step is about the claim that lost its owner"))
		})
		if owners := s.run("kubectl get pvc owned -n shop -o jsonpath={.metadata.ownerReferences}"); owners != "" {
			t.Errorf("after the first step, the claim has the owners %s", owners)
		}

		s.run(letClaimGo + "; kubectl delete pvc pruned -n shop")
		s.run(letNamespaceGo + "; kubectl delete namespace shop --timeout 80s")
	})

	t.Run("ordinary work goes on", func(t *testing.T) {
		t.Parallel()
		s := all.in(t)
		s.namespace("work", "enforce")
		s.apply("work", workload("Deployment", "web", "replicas: 2, strategy: {type: Recreate}"), workload("StatefulSet", "db", "replicas: 1"),
			`{apiVersion: batch/v1, kind: Job, metadata: {name: report}, spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, `+containers+`}}}}`,
			`{apiVersion: v1, kind: Pod, metadata: {name: cache}, spec: {`+containers+`, volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {`+claimSpec+`}}}]}}`,
			`{apiVersion: v1, kind: Pod, metadata: {name: build, labels: {ci: build}}, spec: {restartPolicy: Never, `+containers+`}}`,
			`{apiVersion: v1, kind: Node, metadata: {name: old}}`,
			`{apiVersion: v1, kind: Pod, metadata: {name: drained}, spec: {nodeName: old, terminationGracePeriodSeconds: 0, `+containers+`}}`,
			claim("name: backup-copy, labels: {volsync.backube/cleanup: x}"))
		// There is no kubelet, so the test says how the pods are doing.
		const setStatus = "kubectl patch -n work --subresource status "
		s.await(setStatus+`pod/db-0 -p '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}'`, "patched")
		s.await(setStatus+`$(kubectl get pods -n work -l job-name -o name) -p '{"status":{"phase":"Succeeded"}}'`, "patched")
		s.await("kubectl get pvc -n work", "cache-scratch")

		s.run(`kubectl set image -n work deployment/web statefulset/db app=example.com/new
			kubectl drain old --force
			kubectl delete -n work pod/cache pvc/backup-copy
			kubectl delete --raw '/api/v1/namespaces/work/pods?labelSelector=ci'`)
		s.await(`echo "[$(kubectl get pods,pvc,jobs -n work -o jsonpath='{range .items[*]}{.kind}:{..image} {end}')]"`,
			"["+strings.Repeat("Pod:example.com/new ", 3)+"]")
	})

	t.Run("warn and no label refuse nothing", func(t *testing.T) {
		t.Parallel()
		s := all.in(t)
		for mode, warns := range map[string]bool{"warn": true, "": false} {
			s.namespace("try"+mode, mode)
			s.apply("try"+mode, claim("name: data"))
			if out := s.run("kubectl delete pvc data -n try" + mode); strings.Contains(out, "kubewitness guards claim") != warns {
				t.Errorf("with the label %q: %s", mode, out)
			}
		}
		s.await("kubewitness incidents -n trywarn --output markdown | grep -A5 '^## The guard would have refused'", "trywarn")
	})

	t.Run("a volume and a definition have the label themselves", func(t *testing.T) {
		t.Parallel()
		s := all.in(t)
		const labels = "labels: {kubewitness/guard: enforce}"
		s.apply("default",
			`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk, `+labels+`}, spec: {accessModes: [ReadWriteMany], capacity: {storage: 1Mi}, hostPath: {path: /data}}}`,
			`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com, `+labels+`}, spec: {group: example.com,
  scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
		for _, line := range []string{"kubectl delete pv disk", "kubectl delete crd widgets.example.com"} {
			s.run(s.refused(line, "") + "; " + line)
		}
	})
}

func TestTheChartHasTheCommandsPolicies(t *testing.T) {
	helm := testenv.Program(t, "helm")
	const api = "--api-versions=admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy"
	rendered := strings.ReplaceAll(run(t, helm, "template", "kubewitness", chart, "--namespace", "audit", api), ".audit.kubewitness", "")
	for document := range strings.SplitSeq(run(t, testenv.Binary(t), "guard", "--holds", "audit/kubewitness-holds"), "---\n") {
		if !strings.Contains(rendered, strings.TrimSpace(document)) {
			t.Errorf("the chart lacks:\n%s", document)
		}
	}
	for _, args := range [][]string{{"template", chart}, {"template", chart, api, "--set", "guard.enabled=false"}} {
		if strings.Contains(run(t, helm, args...), "kind: ValidatingAdmissionPolicy") {
			t.Errorf("helm %q gives policies", args)
		}
	}
}
