package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

var chart = filepath.Join(testenv.Root(), "deploy/helm/kubewitness")

const everyValue = `
replicas: 3
nats: {url: "nats://nats.nats.svc:4222", credentialsSecret: nats}
webhook: {caSecret: ca}
service: {type: NodePort, clusterIP: 127.96.0.80, nodePort: 30443, annotations: {a: b}}
clusterAccess: {cluster: prod}
envSecret: slack
mountSecrets: [forwarder]
config:
  clusters: {edge: {token: {file: /etc/kubewitness/secrets/forwarder/token}}}
  webhook: {maxRequests: 64, maxBody: 100MiB}
  rules: {grace: 5s}
ruleFiles:
  mine.yaml: |
    rules:
      - name: mine
        match: [{verbs: [delete], resources: [services]}]
        summary: "{{ alert.who }} deleted a Service"
imagePullSecrets: [{name: pull}]
priorityClassName: system-cluster-critical
nodeSelector: {disk: ssd}
tolerations: [{operator: Exists}]
podLabels: {team: security}
podAnnotations: {a: b}
networkPolicy: {webhookFrom: [{ipBlock: {cidr: 192.0.2.0/24}}], egress: [{ports: [{port: 443}]}]}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
prometheusRule: {enabled: true, labels: {release: monitoring}}
dashboards: {enabled: true}
image: {tag: ignored, digest: "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"}
ingress: {enabled: true, host: witness.example.com, className: nginx, tlsSecret: witness, annotations: {a: b}}
`

func TestManifestsOnARealApiserver(t *testing.T) {
	helm := testenv.Program(t, "helm")
	c := controlplane.Start(t)
	admin, kubeconfig := must.Get(controlplane.NewClient(c.Config(controlplane.Admin))), c.Kubeconfig(t, controlplane.Admin)

	// install returns the config of a release as the daemon in its pod would load it.
	install := func(t *testing.T, namespace, values string) *config.Config {
		t.Helper()
		create(t, admin, "/api/v1/namespaces", `{metadata: {name: `+namespace+`, labels: {pod-security.kubernetes.io/enforce: restricted}}}`)
		run(t, helm, "install", "kubewitness", chart, "--kubeconfig", kubeconfig, "--namespace", namespace,
			"--values", write(t, filepath.Join(t.TempDir(), "values.yaml"), values))
		raw, err := admin.Get().AbsPath("/apis/apps/v1/namespaces", namespace, "deployments/kubewitness").DoRaw(t.Context())
		must.OK(t, err)
		var deployment apps.Deployment
		must.OK(t, json.Unmarshal(raw, &deployment))
		// The restricted profile is enforced on pods only.
		pod := &core.Pod{ObjectMeta: meta.ObjectMeta{Name: "kubewitness"}, Spec: deployment.Spec.Template.Spec}
		must.OK(t, admin.Pods(namespace).Create(t.Context(), pod))
		return loadAsMounted(t, admin, namespace, &pod.Spec)
	}

	t.Run("chart with its defaults", func(t *testing.T) {
		cfg := install(t, "plain", "")
		if _, err := cfg.LoadRules(); err != nil || cfg.NATS.URL != "" || !cfg.Clusters["default"].InCluster {
			t.Errorf("%+v: %v", cfg.Server, err)
		}
		_, err := admin.PersistentVolumeClaims("plain").Get(t.Context(), "kubewitness")
		must.OK(t, err)

		account := c.Config(controlplane.Admin)
		account.Impersonate.UserName = "system:serviceaccount:plain:kubewitness"
		client := must.Get(controlplane.NewClient(account))
		testenv.Eventually(t, func() error {
			return client.Namespaces().List(t.Context())
		})
		holds, hold := cfg.Clusters["default"].HoldsAt(), guard.Hold{Incident: "3f2a", Accounts: []string{"eve"}, Namespaces: []string{"shop"}}
		patch := func(p guard.Patch) *rest.Request {
			return client.Patch(types.MergePatchType).Namespace(holds.Namespace).Resource("configmaps").Name(holds.Name).Body(must.Get(json.Marshal(p)))
		}
		testenv.Eventually(t, func() error {
			err := cmp.Or(patch(hold.Place()).Do(t.Context()).Error(), patch(hold.Probe()).Param("dryRun", "All").Do(t.Context()).Error())
			if !strings.Contains(fmt.Sprint(err), guard.InForce) {
				return fmt.Errorf("the release's account cannot put a hold in force: %w", err)
			}
			return nil
		})
		if err := client.Secrets("plain").List(t.Context()); !apierrors.IsForbidden(err) {
			t.Errorf("listing Secrets: %v, want it forbidden", err)
		}
	})

	t.Run("chart with each cloud's values", func(t *testing.T) {
		// The config is only loaded. Running one of these sources would look for a cloud's credentials.
		for _, cloud := range []string{"eks", "gke", "aks"} {
			cfg := install(t, cloud, read(t, "deploy/helm/values/"+cloud+".yaml"))
			if _, found := cfg.Sources[cloud]; !found || !cfg.Clusters["prod"].InCluster {
				t.Errorf("%s: the sources are %+v, and the clusters %+v", cloud, cfg.Sources, cfg.Clusters)
			}
		}
		// The Terraform modules grant their roles to an account of this name.
		account, err := admin.ServiceAccounts("aks").Get(t.Context(), "kubewitness")
		must.OK(t, err)
		if account.Annotations["azure.workload.identity/client-id"] == "" {
			t.Errorf("the service account's annotations are %v", account.Annotations)
		}
	})

	t.Run("chart with every value", func(t *testing.T) {
		for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} { // stand-ins that accept any spec
			plural := strings.ToLower(kind) + "s"
			create(t, admin, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`
metadata: {name: %[1]s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {plural: %[1]s, kind: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, plural, kind))
			testenv.Eventually(t, func() error {
				return admin.Get().AbsPath("/apis/monitoring.coreos.com/v1", plural).Do(t.Context()).Error()
			})
		}
		cfg := install(t, "full", everyValue)
		set, err := cfg.LoadRules()
		must.OK(t, err)
		if cfg.Webhook.URL != "https://127.96.0.80:9443" || cfg.Webhook.MaxRequests != 64 || cfg.Webhook.TLS.CAFile == "" ||
			!cfg.Clusters["prod"].InCluster || !cfg.Clusters["edge"].Token.IsSet() || !strings.Contains(fmt.Sprint(set.Names()), "mine") {
			t.Errorf("values were lost: %+v, rules %v", cfg.Server, set.Names())
		}

		for path, want := range map[string]string{
			"/apis/apps/v1/namespaces/full/deployments/kubewitness":            `"image":"kubewitness@sha256:9f86d081`,
			"/apis/networking.k8s.io/v1/namespaces/full/ingresses/kubewitness": `"service":{"name":"kubewitness-admin","port":{"name":"admin"}}`,
		} {
			if got := string(must.Get(admin.Get().AbsPath(path).DoRaw(t.Context()))); !strings.Contains(got, want) {
				t.Errorf("want %s in %s", want, got)
			}
		}
		if cfg.Admin.PublicURL != "https://witness.example.com" {
			t.Errorf("notifications link to %q", cfg.Admin.PublicURL)
		}

		// Prometheus gets a token that is good only for metrics, and an upgrade keeps it.
		monitor := must.Get(admin.Get().AbsPath("/apis/monitoring.coreos.com/v1/namespaces/full/servicemonitors/kubewitness").DoRaw(t.Context()))
		token := func() string {
			return string(must.Get(admin.Secrets("full").Get(t.Context(), "kubewitness-metrics")).Data["token"])
		}
		first := token()
		run(t, helm, "upgrade", "kubewitness", chart, "--kubeconfig", kubeconfig, "--namespace", "full", "--reuse-values")
		if len(first) < 32 || token() != first || cfg.Admin.Tokens["service-monitor"].Access != config.MetricsAccess ||
			!strings.Contains(string(monitor), `"credentials":{"key":"token","name":"kubewitness-metrics"}`) {
			t.Errorf("the token has %d bytes, the daemon has %v, and the monitor is %s", len(first), cfg.Admin.Tokens, monitor)
		}

		dashboard, err := admin.ConfigMaps("full").Get(t.Context(), "kubewitness-deletions")
		must.OK(t, err)
		if dashboard.Data["kubewitness-deletions.json"] != read(t, "deploy/grafana/dashboards/deletions.json") {
			t.Error("the dashboard changed on its way into the ConfigMap")
		}
		raw, err := admin.Get().AbsPath("/apis/monitoring.coreos.com/v1/namespaces/full/prometheusrules/kubewitness").DoRaw(t.Context())
		must.OK(t, err)
		var rule struct{ Spec json.RawMessage }
		must.OK(t, json.Unmarshal(raw, &rule))
		checked := run(t, testenv.Program(t, "promtool"), "check", "rules", write(t, filepath.Join(t.TempDir(), "rules.yaml"), string(rule.Spec)))
		if want := strings.Count(read(t, "deploy/prometheus/rules.yaml"), "- alert:"); !strings.Contains(checked, fmt.Sprintf(" %d rules found", want)) {
			t.Errorf("want %d rules: %s", want, checked)
		}
	})

	t.Run("static pod", func(t *testing.T) {
		create(t, admin, "/api/v1/namespaces/kube-system/serviceaccounts", "metadata: {name: default}")
		create(t, admin, "/api/v1/namespaces/kube-system/pods", read(t, "deploy/static-pod.yaml"))
	})
}

// loadAsMounted lays out a pod's ConfigMap volumes under a folder and loads the file that its arguments name.
func loadAsMounted(t *testing.T, admin controlplane.Client, namespace string, pod *core.PodSpec) *config.Config {
	t.Helper()
	root, container := t.TempDir(), pod.Containers[0]
	paths := map[string]string{}
	for _, mount := range container.VolumeMounts {
		paths[mount.Name] = filepath.Join(root, mount.MountPath)
	}
	for _, volume := range pod.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		files, err := admin.ConfigMaps(namespace).Get(t.Context(), volume.ConfigMap.Name)
		must.OK(t, err)
		write(t, filepath.Join(paths[volume.Name], "..data", "unused"), "") // the kubelet's own folder
		for name, content := range files.Data {
			write(t, filepath.Join(paths[volume.Name], name), strings.ReplaceAll(content, "/etc/", root+"/etc/"))
		}
	}
	cfg, err := config.Load(filepath.Join(root, container.Args[len(container.Args)-1]))
	must.OK(t, err)
	return cfg
}

func TestTheChartRefusesValuesThatCannotWork(t *testing.T) {
	helm := testenv.Program(t, "helm")
	run(t, helm, "lint", "--strict", chart)
	for values, want := range map[string]string{
		"replicas=2":                "need nats.url",
		"nats.url=nats://nats:4222": "needs webhook.caSecret",
		"nats.url=nats://user:password@nats,webhook.caSecret=ca": "goes into a ConfigMap",
		"clusterAccess.apiGroups={*}":                            "apiGroups",
		"ingress.enabled=true":                                   "needs ingress.host",
		"image.digest=latest":                                    "digest",
		"replica=2":                                              "replica",
		"webhook.url=http://host":                                "url",
	} {
		out, err := exec.Command(helm, "template", chart, "--set", values).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("--set %s: want an error with %q, got %v: %.500s", values, want, err, out)
		}
	}
}

func TestTheChartLeavesHeadroomAboveGosMemoryLimit(t *testing.T) {
	helm := testenv.Program(t, "helm")
	for values, want := range map[string]string{
		"{}":                                        "460MiB",
		"resources: {limits: {memory: 1.5Gi}}":      "1382MiB",
		"resources: {limits: {memory: 500M}}":       "429MiB",
		"resources: {limits: {memory: 1073741824}}": "921MiB",
		"resources: {limits: null}":                 "",
	} {
		file := write(t, filepath.Join(t.TempDir(), "values.yaml"), values)
		var deployment apps.Deployment
		must.OK(t, yaml.Unmarshal([]byte(run(t, helm, "template", chart, "--values", file, "--show-only", "templates/deployment.yaml")), &deployment))
		var got string
		for _, variable := range deployment.Spec.Template.Spec.Containers[0].Env {
			if variable.Name == "GOMEMLIMIT" {
				got = variable.Value
			}
		}
		if got != want {
			t.Errorf("with %s, GOMEMLIMIT is %q; want %q", values, got, want)
		}
	}
}
