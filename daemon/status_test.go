package daemon_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// steadyLog has an event that no rule wants every ten seconds.
func steadyLog(from, to time.Time) (events []event) {
	for at := from; !at.After(to); at = at.Add(10 * time.Second) {
		events = append(events, request{user: "system:apiserver", verb: "get", resource: "endpoints", at: at}.event())
	}
	return events
}

func (e *endpoint) status() (status api.Status) {
	must.Do(e.getJSON("/api/v1/status", &status))
	return status
}

func (e *endpoint) await(path string, texts ...string) {
	e.t.Helper()
	testenv.Eventually(e.t, func() error {
		if body := e.get(path).body; !testenv.ContainsAll(body, texts...) {
			return fmt.Errorf("want %q in %s", texts, body)
		}
		return nil
	})
}

func TestEveryAnswerNamesAGapUntilItIsFilled(t *testing.T) {
	t.Parallel()
	cfg := configure(t.TempDir(), insecure)
	d := start(t, cfg)
	if front := d.get("/").body; !strings.Contains(front, "Connect a cluster") || len(d.status().Clusters) > 0 {
		t.Errorf("with no cluster, the front page is %s", front)
	}
	now := time.Now().Truncate(time.Second)
	from, to := now.Add(-5*time.Hour), now.Add(-4*time.Hour)
	d.post(steadyLog(from.Add(-2*time.Minute), from)...)
	d.post(steadyLog(to, to.Add(20*time.Second))...)
	// A hole is final after a minute, or as soon as many quiet times have followed it.
	for i := range 40 {
		d.post(steadyLog(to.Add(time.Duration(i+1)*time.Minute), to.Add(time.Duration(i+1)*time.Minute))...)
	}
	d.Stop()
	d = start(t, cfg)
	if c := d.status().Clusters; len(c) != 1 || len(c[0].Gaps) != 1 || !c[0].Gaps[0].From.Equal(from) || !c[0].Gaps[0].To.Equal(to) {
		t.Fatalf("got %+v", c)
	}
	answers := map[string]string{"/": `id="gaps"`, "/deletions?name=shop": `id="gaps"`, "/status": "has a gap of 1h"}
	for _, list := range []string{"incidents", "deletions", "deletions/chart", "activity", "alerts"} {
		answers["/api/v1/"+list+"?since=6h"] = `"gaps":[{"cluster":"default"`
		if recent := d.get("/api/v1/" + list + "?since=1h").body; strings.Contains(recent, `"gaps"`) {
			t.Errorf("the last hour has no gap, but %s gives %s", list, recent)
		}
	}
	for path, want := range answers {
		d.await(path, want)
	}
	if r := d.getWith(tokenIn(cfg.DataDir), "/api/v1/restore?namespace=shop"); !strings.Contains(r.body, "the audit log has a gap from") {
		t.Errorf("restore gives %s", r.body)
	}
	d.await("/api/v1/incidents", `"rules":["audit-gap"]`, `"state":"ongoing"`, "kubewitness fill --since")
	d.awaitMetric(`kubewitness_log_gaps{cluster="default"}`, 1)

	if err := d.try("?covers=yesterday", batch()).is(http.StatusBadRequest, "two times in order"); err != nil {
		t.Error(err)
	}
	d.post(namespaceDeleted("shop", from.Add(time.Minute)))
	must.Do(d.try("?covers="+from.UTC().Format(time.RFC3339)+"/"+to.UTC().Format(time.RFC3339), batch()).is(http.StatusOK, ""))
	for path, gone := range answers {
		if body := d.get(path).body; strings.Contains(body, gone) && path != "/status" {
			t.Errorf("%s still names it: %s", path, body)
		}
	}
	d.await("/api/v1/deletions", `"name":"shop"`)
	d.await("/api/v1/incidents?state=recovered", "has been filled", `"revision":2`)
}

func TestAForgottenClusterIsSilentNoMore(t *testing.T) {
	t.Parallel()
	cfg := configure(t.TempDir(), insecure+"startHold: 0s\nrules: {grace: 1s, overrides: {audit-silent: {after: 1s}}}")
	d := start(t, cfg)
	forget := func(name string) reply {
		return send(plainClient, http.MethodPost, d.admin+"/api/v1/clusters/"+name+"/forget", nil, "Content-Type", "application/json")
	}
	d.post(podDeletes("eve", 0, 1)...)
	d.awaitAlert("audit-silent", `"status":"firing"`)
	must.Do(forget("defalt").is(http.StatusNotFound, "default"))
	must.Do(forget("default").is(http.StatusNoContent, ""))
	d.awaitAlert("audit-silent", `"status":"resolved"`)
	d.await("/api/v1/incidents?state=closed", "the cluster was retired")
	d.await("/api/v1/actions", "cluster-forgotten")
	if metrics := d.get("/metrics").body; strings.Contains(metrics, "kubewitness_last_event_timestamp_seconds{") {
		t.Error("Prometheus would go on finding it silent")
	}

	d.Stop()
	d = start(t, cfg)
	if clusters, rows := d.status().Clusters, must.Get(d.deletions("")); len(clusters) > 0 || len(rows) != 1 {
		t.Errorf("got the clusters %+v, and %d deletions", clusters, len(rows))
	}
	d.post(podDeletes("eve", 1, 2)...)
	if clusters := d.status().Clusters; len(clusters) != 1 || clusters[0].LastEvent.IsZero() {
		t.Errorf("after its return, got %+v", clusters)
	}
	d.awaitAlert("audit-silent", `"status":"firing"`)
}

func TestAnyReplicaGivesTheWholeStatus(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	yaml := insecure + "nats: {url: 'nats://" + address + "'}"
	a, b := start(t, configure(t.TempDir(), yaml)), start(t, configure(t.TempDir(), yaml))
	a.post(podDeletes("eve", 0, 1)...)
	// Only one of them has had the batch, and only one runs the sinks.
	for _, replica := range []*running{a, b} {
		replica.await("/api/v1/status", `"name":"default","lastEvent"`, `"sinks":[{"name":"log"`)
	}
	must.Do(send(plainClient, http.MethodPost, b.admin+"/api/v1/clusters/default/forget", nil, "Content-Type", "application/json").is(http.StatusNoContent, ""))
	a.await("/api/v1/status", `"clusters":[]`)
	if strings.Contains(a.get("/metrics").body, "kubewitness_last_event_timestamp_seconds{") {
		t.Error("the other replica still has the cluster's last event")
	}
}

func TestStatusTellsOfAChangedPolicyUntilTheOldOneIsDeleted(t *testing.T) {
	t.Parallel()
	cfg := configure(t.TempDir(), insecure)
	first := start(t, cfg)
	if status := first.get("/api/v1/status").body; strings.Contains(status, "policyChanged") {
		t.Errorf("at the first start: %s", status)
	}
	first.Stop()
	writeFile(cfg.DataDir, "audit-policy.yaml", "an earlier release's")
	d := start(t, cfg)
	d.await("/api/v1/status", "policyChanged")
	must.OK(t, os.Remove(filepath.Join(cfg.DataDir, "audit-policy.previous.yaml")))
	if status := d.get("/api/v1/status").body; strings.Contains(status, "policyChanged") {
		t.Errorf("afterwards: %s", status)
	}
}
