package daemon_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
)

const stuck = "namespace-stuck-terminating"

func stuckAfter(after string) string {
	return "rules: {grace: 1s, overrides: {" + stuck + ": {after: " + after + "}}}\n"
}

func TestStartNamesWhatIsInTheWay(t *testing.T) {
	first := start(t, configure(t.TempDir(), ""))
	taken := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	for want, change := range map[string]func(*config.Config){
		"another kubewitness is using the data directory": func(c *config.Config) { c.DataDir = first.cfg.DataDir },
		"another address with --listen":                   func(c *config.Config) { c.Webhook.Listen = taken.Addr().String() },
		"another address with --admin-listen":             func(c *config.Config) { c.Admin.Listen = taken.Addr().String() },
		"another address with --nats-listen":              func(c *config.Config) { c.NATS.Listen = taken.Addr().String() },
		"--insecure":                                      func(c *config.Config) { c.Webhook.Insecure, c.Webhook.Listen = true, ":0" },
		"admin.token":                                     func(c *config.Config) { c.Admin.Token.File = c.DataDir + "/missing" },
	} {
		cfg := configure(t.TempDir(), "")
		change(cfg)
		if got := startError(t, cfg); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRestartKeepsWindowsAndDeadlines(t *testing.T) {
	t.Parallel()
	cfg := configure(t.TempDir(), insecure+stuckAfter("3s")+"startHold: 0s")
	d := start(t, cfg)
	deletes := podDeletes("eve", 0, 10)
	d.post(deletes[:6]...)
	d.post(namespaceDeleted("shop", time.Now()))
	d.Stop()
	d = start(t, cfg)
	d.post(deletes[3:]...)
	d.awaitAlert("bulk-delete", `"count":10`)
	d.awaitAlert(stuck, `"user":"admin"`, `"status":"firing"`)
	d.awaitMetric(`kubewitness_deletions_total{cluster="default",namespace="eve"`, 4) // the first six were counted before
	d.post(namespaceFinalized("shop", time.Now()))
	d.awaitAlert(stuck, `"status":"resolved"`)
}

func TestDullEventsKeepAClusterFromBeingSilent(t *testing.T) {
	t.Parallel()
	d := start(t, configure(t.TempDir(), insecure+"rules: {grace: 1s, overrides: {audit-silent: {after: 2s}}}"))
	d.post(dull(1)...)
	d.awaitAlert("audit-silent", `"status":"firing"`)
	testenv.Eventually(t, func() error {
		d.post(dull(1)...)
		return d.get("/api/v1/alerts?status=resolved").is(200, "audit-silent")
	})
}

func TestRulesFollowTheirFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// As the kubelet updates a ConfigMap: a new folder, and one link swapped.
	publish := func(version, name string) {
		writeFile(dir, "rules/.."+version+"/own.yaml", "rules:\n- name: "+name+"\n  description: A test.\n  match: [{verbs: [get], resources: [configmaps]}]\n  summary: It was read\n")
		must.Do(os.Symlink(".."+version, dir+"/rules/..next"))
		must.Do(os.Rename(dir+"/rules/..next", dir+"/rules/..data"))
	}
	publish("1", "first")
	must.Do(os.Symlink("..data/own.yaml", dir+"/rules/own.yaml"))
	d := start(t, configure(dir, insecure+"rules: {files: [rules]}"))
	fires := func(rule string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			d.post(dull(1)...)
			return d.get("/api/v1/alerts").is(200, `"rule":"`+rule+`"`)
		})
	}
	d.post(podDeletes("eve", 0, 6)...)
	fires("first")

	publish("2", "[broken")
	d.awaitMetric("kubewitness_rules_reload_success", 0)
	d.awaitLog("own.yaml:")
	publish("3", "second")
	fires("second")
	d.awaitMetric("kubewitness_rules_reload_success", 1)
	d.post(podDeletes("eve", 6, 10)...)
	d.awaitAlert("bulk-delete", `"count":10`) // an unchanged rule kept its window

	loaded := d.metric("kubewitness_rules_loaded")
	writeFile(dir, "config.yaml", insecure)
	d.awaitMetric("kubewitness_rules_loaded", loaded-1)
}

// startCluster serves a list of namespaces, in which "old" is Terminating, unless it hangs or fails.
func startCluster(t *testing.T, dir, state string) {
	since := time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		items := ""
		switch state {
		case "hangs":
			<-r.Context().Done()
		case "fails":
			w.WriteHeader(http.StatusForbidden)
		case "terminating":
			items = `{"metadata":{"name":"old","deletionTimestamp":"` + since + `"},"status":{"phase":"Terminating"}}`
		}
		fmt.Fprintf(w, `{"kind":"NamespaceList","apiVersion":"v1","metadata":{},"items":[%s]}`, items)
	}))
	t.Cleanup(s.Close)
	writeFile(dir, "kubeconfig", "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '"+s.URL+"'}}]}")
}

const withAccess = insecure + "clusters: {default: {kubeconfig: kubeconfig}}\n"

func TestClusterIsAskedBeforeADeadlineFires(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	startCluster(t, dir, "terminating")
	d := start(t, configure(dir, withAccess+stuckAfter("2s")))
	d.awaitAlert(stuck, "Namespace old", `"confirmed":"yes`)
	// The cluster does not list this one, so it is gone, though no event says so.
	d.post(namespaceDeleted("vanished", time.Now()))
	time.Sleep(4 * time.Second) // past its deadline
	d.post(podDeletes("eve", 0, 10)...)
	d.awaitMetric(`kubewitness_alerts_firing{cluster="default",rule="bulk-delete"`, 1)
	d.awaitMetric(`kubewitness_namespaces_terminating`, 1)
	for _, a := range must.Get(d.alerts()) {
		if a.Rule == stuck && strings.Contains(a.Summary, "vanished") {
			t.Errorf("got %q", a.Summary)
		}
	}
}

func TestBrokenClusterAccessStopsNoDeadline(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"fails", "hangs"} {
		dir := t.TempDir()
		startCluster(t, dir, state)
		d := start(t, configure(dir, withAccess+stuckAfter("1s")))
		d.post(namespaceDeleted("shop", time.Now()))
		d.awaitAlert(stuck, "unconfirmed")
		if state == "fails" && d.metric("kubewitness_cluster_access_errors_total") == 0 {
			t.Error("the failure was not counted")
		}
		d.Stop()
	}
}

func TestOutsideNATSWithCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), freeAddress()
	cert, key := localhostCertificate()
	writeFile(dir, "password", "hunter2")
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}\nauthorization {user: kw, password: hunter2}\ntls {cert_file: %q, key_file: %q}",
		address, filepath.Join(dir, "nats"), writeFile(dir, "nats.crt", cert), writeFile(dir, "nats.key", key)), address)

	wrong := configure(dir, insecure+"nats: {url: 'tls://kw:hunter3@"+address+"', tls: {caFile: nats.crt}}")
	if got := startError(t, wrong); !strings.Contains(got, address) || !strings.Contains(got, "Authorization") || strings.Contains(got, "hunter") {
		t.Errorf("with a wrong password: %s", got)
	}
	for user, nats := range map[string]string{
		"in-url":  "url: 'tls://kw:hunter2@" + address + "'",
		"in-file": "url: 'tls://" + address + "', user: kw, password: {file: password}",
	} {
		d := start(t, configure(dir, insecure+"nats: {"+nats+", tls: {caFile: nats.crt}}"))
		d.post(podDeletes(user, 0, 10)...)
		d.awaitAlert("bulk-delete", user)
		if d.Stop(); strings.Contains(d.NATSURL()+d.log.String(), "hunter") {
			t.Error("the password shows")
		}
	}
}

func TestEntriesThatCannotBeRead(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	d := start(t, configure(t.TempDir(), insecure+"nats: {url: 'nats://"+address+"'}"))
	conn := must.Get(nats.Connect(address))
	defer conn.Close()
	journal := func(cluster string, entry []byte) {
		must.Get(conn.Request("kubewitness.journal."+cluster, entry, time.Minute))
	}
	entry := rules.Arrival{Arrived: time.Now()}.Heartbeat()
	journal("default", entry[:len(entry)-1])
	entry[0]++
	journal("upgraded", entry)
	d.post(podDeletes("eve", 0, 10)...)

	// Damage is passed over. What a newer replica wrote waits for one that can read it.
	d.awaitAlert("bulk-delete", "eve")
	d.awaitMetric(`kubewitness_damaged_records_total{cluster="default"}`, 1)
	d.awaitLog(fmt.Sprint("format version ", entry[0]))
	d.Stop()
	stream := must.Get(must.Get(jetstream.New(conn)).Stream(t.Context(), "KUBEWITNESS_JOURNAL"))
	if m, err := stream.GetMsg(t.Context(), 1, jetstream.WithGetMsgSubject("kubewitness.journal.upgraded")); err != nil || m.Data[0] != entry[0] {
		t.Errorf("the newer entry is gone: %v", err)
	}
}

func TestOutageHoldsDeadlines(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	node := startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q, sync_interval: always}", address, t.TempDir()), address)
	d := start(t, configure(t.TempDir(), insecure+stuckAfter("8s")+"startHold: 1h\nnats: {url: 'nats://"+address+"'}"))
	d.post(dull(1)...)
	d.awaitMetric("kubewitness_correlator_active", 1)
	deleted := time.Now()
	d.post(namespaceDeleted("shop", deleted))
	node.kill()
	if err := d.try("", batch(namespaceFinalized("shop", time.Now()))).is(503, ""); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, func() error { return d.get("/api/v1/alerts").is(503, "not connected to NATS") })
	node.start()
	time.Sleep(time.Until(deleted.Add(11 * time.Second)))
	// Alerts that wait for no deadline go on, and so do their later revisions.
	deletes := podDeletes("eve", 0, 11)
	for _, count := range []int{10, 11} {
		testenv.Eventually(t, func() error { return d.try("", batch(deletes[:count]...)).is(200, "") })
		d.awaitAlert("bulk-delete", fmt.Sprintf(`"count":%d`, count))
	}
	if d.get("/api/v1/alerts").is(200, stuck) == nil {
		t.Error("the deadline fired while the batch that closes it was still being retried")
	}
}
