package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestRealPrometheus(t *testing.T) {
	program := testenv.Program(t, "prometheus")
	// The source's file never appears, so that the panel of errors has some to show.
	d := serve(t, controlplane.FreeAddress(t), "startHold: 0s\nrules: {grace: 2s}\nsources: {logs: {files: {paths: missing.log}}}",
		fakeslack.New(t).WebhookEnv()...)
	dir, address := t.TempDir(), controlplane.FreeAddress(t)
	config := write(t, filepath.Join(dir, "prometheus.yaml"), fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: kubewitness, static_configs: [{targets: [%q]}]}]
`, filepath.Join(testenv.Root(), "deploy/prometheus/rules.yaml"), d.admin))
	controlplane.Run(t, exec.Command(program, "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address))
	awaitData := func(t *testing.T, expr string) {
		t.Helper()
		testenv.Eventually(t, func() error { return hasData(address, expr) })
	}

	awaitData(t, "kubewitness_build_info")
	post(t, d, 10*time.Minute, "namespaces-stuck-on-pods")
	post(t, d, 0, "cascade-from-deployment", "operator-deletecollection")

	t.Run("a series' first burst shows", func(t *testing.T) {
		awaitData(t, `increase(kubewitness_deletions_total{user="operator-manager", resource="pods"}[5m]) >= 11`)
		awaitData(t, `increase(kubewitness_alerts_total{rule="bulk-delete"}[5m]) >= 1`)
	})
	t.Run("the alerting rules fire", func(t *testing.T) {
		awaitData(t, `ALERTS{alertname="KubewitnessAlert", alertstate="firing", rule="mass-pod-removal"}`)
		awaitData(t, `ALERTS{alertname="KubewitnessNamespaceStuck", alertstate="firing"}`)
	})
	grafana := strings.NewReplacer("$cluster", "default", "$namespace", ".*", "$user", ".*",
		"$__interval", "2m", "$__rate_interval", "1m", "$__range", "6h")
	for _, name := range []string{"deletions", "health"} {
		for title, expr := range dashboardQueries(t, name) {
			if !t.Run(name+"/"+title, func(t *testing.T) { awaitData(t, grafana.Replace(expr)) }) {
				t.FailNow() // each failure is a long wait
			}
		}
	}
	t.Run("the manual has every metric", func(t *testing.T) {
		metrics, err := get("http://" + d.admin + "/metrics")
		must.OK(t, err)
		manual := read(t, "docs/metrics.md")
		names := regexp.MustCompile(`(?:# TYPE |[ (])kubewitness_(\w+)`)
		for _, name := range names.FindAllStringSubmatch(metrics+read(t, "deploy/prometheus/rules.yaml"), -1) {
			if !strings.Contains(manual, "| `"+name[1]+"` |") {
				t.Errorf("docs/metrics.md has no row for %s", name[1])
			}
		}
	})
}

// dashboardQueries returns the PromQL of every panel, annotation and variable, by its title.
func dashboardQueries(t *testing.T, name string) map[string]string {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
		Annotations struct{ List []struct{ Name, Expr string } }
		Templating  struct {
			List []struct{ Name, Type, Query string }
		}
	}
	must.OK(t, json.Unmarshal([]byte(read(t, "deploy/grafana/dashboards/"+name+".json")), &dashboard))
	queries := map[string]string{}
	for _, panel := range dashboard.Panels {
		for i, target := range panel.Targets {
			queries[fmt.Sprint(panel.Title, " ", i)] = target.Expr
		}
	}
	if len(queries) == 0 {
		t.Fatalf("%s has no queries", name)
	}
	for _, annotation := range dashboard.Annotations.List {
		queries["annotation "+annotation.Name] = annotation.Expr
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" { // label_values is Grafana's; this asks for series that have the label
			queries["variable "+variable.Name] = labelValues.ReplaceAllString(variable.Query, `count by ($2) ($1) unless on ($2) vector(0)`)
		}
	}
	return queries
}

func hasData(prometheus, expr string) error {
	var reply struct {
		Data struct {
			Result []struct{ Value [2]any }
		}
	}
	if err := getJSON("http://"+prometheus+"/api/v1/query?query="+url.QueryEscape(expr), &reply); err != nil {
		return err
	}
	for _, sample := range reply.Data.Result {
		if sample.Value[1] != "NaN" {
			return nil
		}
	}
	return fmt.Errorf("no data for %s", expr)
}

// post sends recordings to the webhook, each moved in time so that it ended a while ago.
func post(t *testing.T, d *daemon, ago time.Duration, recordings ...string) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", d.kubeconfig())
	must.OK(t, err)
	client, err := rest.HTTPClientFor(config)
	must.OK(t, err)
	for _, name := range recordings {
		events := string(testenv.EndingAt(testenv.Recording(t, name), time.Now().Add(-ago)))
		response, err := client.Post(config.Host, "application/json", strings.NewReader(events))
		must.OK(t, err)
		response.Body.Close()
		if response.StatusCode >= 300 {
			t.Fatalf("%s: %s", name, response.Status)
		}
	}
}
