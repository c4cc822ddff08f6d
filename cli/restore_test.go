package cli

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// serviceDeleted is the event of a Service's deletion in the namespace shop, with its body.
func serviceDeleted(user, name string) string {
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"RequestResponse","auditID":%[2]q,"stage":"ResponseComplete",`+
		`"verb":"delete","user":{"username":%[1]q},"userAgent":%[1]q,"responseStatus":{"code":200},`+
		`"objectRef":{"resource":"services","namespace":"shop","name":%[2]q,"apiVersion":"v1"},"requestReceivedTimestamp":%[3]q,"stageTimestamp":%[3]q,`+
		`"responseObject":{"kind":"Service","apiVersion":"v1","metadata":{"name":%[2]q,"namespace":"shop"},"spec":{"ports":[{"port":80}]}}}`,
		user, name, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))
}

// The daemon knows the cluster as prod and the log does not, so the log gives the incident another ID.
func TestRestoreAsksTheDaemonForAnIncidentThatTheLogsDoNotName(t *testing.T) {
	cfg := must.Get(config.Load(""))
	cfg.DataDir, cfg.NATS.Listen, cfg.Admin = t.TempDir(), "off", config.Admin{Listen: "127.0.0.1:0"}
	cfg.Webhook.Listen, cfg.Webhook.Insecure = "127.0.0.1:0", true
	d := must.Get(daemon.Start(t.Context(), cfg, slog.New(slog.DiscardHandler)))
	t.Cleanup(d.Stop)
	t.Setenv("KUBEWITNESS_SERVER", d.AdminURL())

	const lost = 60
	events := []string{serviceDeleted("bob", "bobs-own")}
	for i := range lost {
		events = append(events, serviceDeleted("alice", fmt.Sprint("web-", i)))
	}
	log := filepath.Join(t.TempDir(), "audit.log")
	must.Do(os.WriteFile(log, []byte(strings.Join(events, "\n")), 0o600))
	batch := `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","items":[` + strings.Join(events, ",") + "]}"
	response, err := http.Post(d.WebhookURL()+"/prod", "application/json", strings.NewReader(batch))
	must.OK(t, err)
	must.OK(t, response.Body.Close())

	var list lookup.IncidentList
	testenv.Eventually(t, func() error {
		must.OK(t, json.Unmarshal([]byte(output(t, "incidents", "--user", "alice", "-o", "json")), &list))
		if len(list.Incidents) != 1 || list.Incidents[0].Removed["services"] != lost {
			return fmt.Errorf("the post gave %s, and the incidents are %+v", response.Status, list)
		}
		return nil
	})
	id := list.Incidents[0].ID
	must.OK(t, match("no incident has the ID", failure(t, "incidents", id, "--file", log)))

	manifests := output(t, "restore", "--incident", id[:8], "--file", log)
	if got := strings.Count(manifests, "kind: Service\n"); got != lost || strings.Contains(manifests, "bobs-own") {
		t.Errorf("want only alice's %d Services, and got %d:\n%s", lost, got, manifests)
	}
	must.OK(t, match("the logs hold no incident ffff.*the daemon did not give it: .*no incident has the ID",
		failure(t, "restore", "--incident", "ffff", "--file", log)))
}
