package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/controlplane"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
)

// daemon is a running `kubewitness serve`.
type daemon struct {
	*controlplane.Process
	config, dataDir      string
	webhook, admin, nats string
}

// serve starts a daemon with an empty data directory, its webhook at the given address.
func serve(t *testing.T, webhook, config string, env ...string) *daemon {
	t.Helper()
	d := &daemon{
		config: write(t, filepath.Join(t.TempDir(), "config.yaml"), config), dataDir: t.TempDir(),
		webhook: webhook, admin: controlplane.FreeAddress(t), nats: controlplane.FreeAddress(t),
	}
	cmd := exec.Command(testenv.Binary(t), "serve", "--config", d.config, "--data-dir", d.dataDir,
		"--listen", d.webhook, "--admin-listen", d.admin, "--nats-listen", d.nats)
	cmd.Env = append([]string{}, env...) // not the developer's own, which may name a real Slack
	d.Process = controlplane.Run(t, cmd)
	testenv.Eventually(t, func() error {
		d.MustRun(t)
		_, err := get("http://" + d.admin + "/readyz")
		return err
	})
	return d
}

func (d *daemon) kubeconfig() string { return filepath.Join(d.dataDir, "webhook.kubeconfig") }

func (d *daemon) alerts(t *testing.T) []alert.Alert {
	t.Helper()
	var reply struct{ Alerts []alert.Alert }
	if err := getJSON("http://"+d.admin+"/api/v1/alerts", &reply); err != nil {
		t.Fatal(err)
	}
	return reply.Alerts
}

// awaitMetric waits for a line of /metrics that holds all the parts.
func (d *daemon) awaitMetric(t *testing.T, parts ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		metrics, err := get("http://" + d.admin + "/metrics")
		if err != nil {
			return err
		}
		for line := range strings.Lines(metrics) {
			if testenv.ContainsAll(line, parts...) {
				return nil
			}
		}
		return fmt.Errorf("no metric with %q in:\n%s", parts, metrics)
	})
}

func get(url string) (string, error) {
	client := http.Client{Timeout: time.Minute}
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

func getJSON(url string, v any) error {
	body, err := get(url)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(body), v)
}

// run returns what a program prints, and ends the test if it fails.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", filepath.Base(program), args, err, out, &stderr)
	}
	return string(out)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// read returns a file of the checkout.
func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	must.OK(t, err)
	return string(data)
}
