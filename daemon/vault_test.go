package daemon_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/restore"
)

const canary = "canary-7f3a9c1e5b"

// application makes and then deletes objects that each hold the canary, and enough Services for an incident.
func application(namespace string) (made, deleted []event) {
	type object struct{ group, resource, kind, name, rest string }
	objects := []object{
		{"apps", "deployments", "Deployment", "web", `"spec":{"replicas":2,"template":{"spec":{"containers":[{"env":[{"name":"PASSWORD","value":"env-` + canary + `"}]}]}}}`},
		{"", "configmaps", "ConfigMap", "settings", `"data":{"password":"map-` + canary + `"}`},
		{"example.com", "widgets", "Widget", "blue", `"spec":{"password":"widget-` + canary + `"}`},
		{"", "secrets", "Secret", "key", `"data":{"password":"` + base64.StdEncoding.EncodeToString([]byte(canary)) + `"},"stringData":{"password":"secret-` + canary + `"}`},
	}
	for i := range 60 {
		objects = append(objects, object{"", "services", "Service", fmt.Sprint("web-", i), `"spec":{"ports":[{"port":80}]}`})
	}
	for _, o := range objects {
		r := request{user: "deployer", verb: "create", group: o.group, resource: o.resource, ns: namespace, name: o.name}
		r.response = fmt.Sprintf(`{"kind":%q,"apiVersion":%q,"metadata":{"name":%q,"namespace":%q},%s}`, o.kind, strings.TrimPrefix(o.group+"/v1", "/"), o.name, namespace, o.rest)
		made = append(made, r.event())
	}
	for _, o := range objects {
		deleted = append(deleted, request{user: "ann", group: o.group, resource: o.resource, ns: namespace, name: o.name}.event())
	}
	return made, deleted
}

func (e *endpoint) getWith(token, path string) reply {
	return send(plainClient, http.MethodGet, e.admin+path, nil, "Authorization", "Bearer "+token)
}

func tokenIn(dataDir string) string {
	return strings.TrimSpace(string(must.Get(os.ReadFile(filepath.Join(dataDir, api.LocalTokenFile)))))
}

// restored gives the manifests for a query as one text, and the advice.
func (e *endpoint) restored(token, query string) (string, restore.Advice) {
	e.t.Helper()
	r := e.getWith(token, "/api/v1/restore?"+query)
	if err := r.is(http.StatusOK, ""); err != nil {
		e.t.Fatal(err)
	}
	var answer restore.Answer
	must.Do(json.Unmarshal([]byte(r.body), &answer))
	var all strings.Builder
	for _, m := range answer.Manifests {
		all.WriteString(m.YAML)
	}
	return all.String(), answer.Advice
}

func TestBodiesAreNowhereInTheClear(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(dir, "reader", "reading-token")
	writeFile(dir, "changer", "changing-token")
	d := start(t, configure(dir, insecure+"admin: {tokens: {reader: {file: reader, access: read}, changer: {file: changer, access: change}}}"))
	subscriber := subscribe(t, d.NATSURL())
	made, _ := application("shop")
	var changed []event
	for _, r := range []request{
		{group: "apps", resource: "deployments", name: "web", response: `{"kind":"Deployment","apiVersion":"apps/v1","metadata":{"name":"web"},` +
			`"spec":{"replicas":3,"template":{"spec":{"containers":[{"env":[{"name":"PASSWORD","value":"env-` + canary + `-2"}]}]}}}}`},
		{resource: "configmaps", name: "settings", response: `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"settings"},"data":{"image":"map-` + canary + `"}}`},
		{group: "example.com", resource: "widgets", name: "blue", response: `{"kind":"Widget","apiVersion":"example.com/v1","metadata":{"name":"blue"},"spec":{"name":"widget-` + canary + `"}}`},
	} {
		r.user, r.verb, r.ns = "bob", "patch", "shop"
		changed = append(changed, r.event())
	}
	_, deleted := application("shop")
	d.post(slices.Concat(made, changed)...)
	d.post(deleted...)
	_, fired := nextAlert(t, subscriber)
	testenv.Eventually(t, func() error {
		return errors.Join(d.getWith("changing-token", "/api/v1/activity/diff").is(http.StatusOK, "env-"+canary+"-2"),
			d.getWith("reading-token", "/incidents/"+fired.Incident).is(http.StatusOK, "env[PASSWORD].value"))
	})
	must.OK(t, d.get("/api/v1/activity/diff").is(http.StatusUnauthorized, "local.token"))
	must.OK(t, d.getWith("reading-token", "/api/v1/activity/diff").is(http.StatusForbidden, "may only read"))

	local := tokenIn(d.cfg.DataDir)
	for _, token := range []string{local, "changing-token"} {
		manifests, advice := d.restored(token, "namespace=shop")
		for _, kept := range []string{"env-", "map-", "widget-"} {
			if !strings.Contains(manifests, kept+canary) {
				t.Errorf("the manifests lack %s:\n%s", kept+canary, manifests)
			}
		}
		if strings.Contains(manifests, "Secret") || len(advice.Missing) != 1 || advice.Missing[0].Resource != "secrets" {
			t.Errorf("want only the Secret missing, and got %v", advice.Missing)
		}
	}
	must.OK(t, d.get("/api/v1/restore?namespace=shop").is(http.StatusUnauthorized, "local.token"))
	must.OK(t, d.getWith("reading-token", "/api/v1/restore?namespace=shop").is(http.StatusForbidden, "may only read"))
	must.OK(t, d.getWith(local, "/api/v1/incidents").is(http.StatusUnauthorized, ""))

	seen := map[string][]byte{"the alert": must.Get(json.Marshal(fired))}
	for _, path := range []string{"/metrics", "/api/v1/incidents", "/api/v1/incidents/" + fired.Incident, "/api/v1/alerts", "/api/v1/deletions", "/api/v1/activity",
		"/changes", "/incidents/" + fired.Incident, "/incidents/" + fired.Incident + "/post-mortem.md"} {
		r := d.getWith("reading-token", path)
		must.OK(t, r.is(http.StatusOK, ""))
		seen[path] = []byte(r.body)
	}
	d.Stop()
	seen["the log"] = []byte(d.log.String())
	must.OK(t, filepath.WalkDir(d.cfg.DataDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			seen[path], err = os.ReadFile(path)
		}
		return err
	}))
	key := bytes.TrimSpace(seen[filepath.Join(d.cfg.DataDir, "vault.key")])
	for where, data := range seen {
		// Compression alone would leave the first of each whole.
		if bytes.Contains(data, []byte("7f3a9c1e")) || bytes.Contains(data, []byte(base64.StdEncoding.EncodeToString([]byte(canary))[:16])) {
			t.Errorf("%s has the canary", where)
		}
		if bytes.Contains(data, key) && filepath.Base(where) != "vault.key" {
			t.Errorf("%s has the key", where)
		}
	}
	for _, name := range []string{"vault.key", api.LocalTokenFile} {
		if mode := must.Get(os.Stat(filepath.Join(d.cfg.DataDir, name))).Mode(); mode != 0o600 {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
}

func TestALostKeyIsToldOfAndCanBePutBack(t *testing.T) {
	t.Parallel()
	cfg := configure(t.TempDir(), insecure)
	d := start(t, cfg)
	made, deleted := application("shop")
	d.post(append(made, deleted...)...)
	// With no token in the config, loopback alone opens every other route.
	must.OK(t, d.get("/api/v1/restore?namespace=shop").is(http.StatusUnauthorized, "local.token"))
	d.Stop()

	file, token := filepath.Join(cfg.DataDir, "vault.key"), tokenIn(cfg.DataDir)
	must.OK(t, os.Rename(file, file+".kept"))
	d = start(t, cfg)
	d.awaitLog("sealed with another key")
	must.OK(t, d.getWith(token, "/api/v1/restore?cluster=default&namespace=shop").is(http.StatusServiceUnavailable, "Put back the earlier vault.key"))
	made, deleted = application("blog")
	d.post(append(made, deleted...)...)
	if manifests, advice := d.restored(token, "cluster=default&namespace=blog"); !strings.Contains(manifests, canary) || len(advice.Gaps) != 1 {
		t.Errorf("the gaps are %q, and the manifests:\n%s", advice.Gaps, manifests)
	}
	d.Stop()

	must.OK(t, os.WriteFile(file, []byte("cut sh"), 0o600))
	d = start(t, cfg)
	if status := d.VaultStatus(); status.State != api.VaultOff || !strings.Contains(status.Problem, file) {
		t.Errorf("with a damaged key, the status is %+v", status)
	}
	d.Stop()

	must.OK(t, os.Rename(file+".kept", file))
	d = start(t, cfg)
	if manifests, _ := d.restored(token, "cluster=default&namespace=shop"); !strings.Contains(manifests, canary) {
		t.Errorf("with the key back, the manifests are:\n%s", manifests)
	}
}

func TestAcknowledgedBodiesSurviveAKill(t *testing.T) {
	t.Parallel()
	d := serve(t, t.TempDir(), "{}", "")
	for round := range 2 {
		namespace := fmt.Sprint("shop-", round)
		made, deleted := application(namespace)
		d.post(made...)
		d.kill()
		d.start()
		d.awaitReady()
		d.post(deleted...)
		if manifests, _ := d.restored(tokenIn(d.data), "cluster=default&namespace="+namespace); strings.Count(manifests, canary) != 3 {
			t.Errorf("after kill %d:\n%s", round, manifests)
		}
	}
}

func TestAcknowledgedBodiesSurviveAFailover(t *testing.T) {
	t.Parallel()
	nodes, url := startNATSCluster(t)
	const key = config.VaultKeyVariable + "=0123456789abcdef0123456789abcdef"
	first, second := serve(t, t.TempDir(), "{}", url, key), serve(t, t.TempDir(), "{}", url, key)
	conn := must.Get(nats.Connect(url))
	defer conn.Close()
	var leader *process
	testenv.Eventually(t, func() error {
		stream, err := must.Get(jetstream.New(conn)).Stream(t.Context(), "KUBEWITNESS_VAULT_INBOX")
		if err != nil || len(stream.CachedInfo().Cluster.Replicas) != 2 || stream.CachedInfo().Cluster.Leader == "" {
			return errors.Join(errors.New("the inbox has no leader with two followers"), err)
		}
		leader = nodes[stream.CachedInfo().Cluster.Leader[1]-'0']
		return nil
	})
	made, deleted := application("shop")
	first.post(made[:2]...)
	leader.kill()
	// This batch comes while the inbox has no leader.
	testenv.Eventually(t, func() error { return first.try("", batch(append(made[2:], deleted...)...)).is(http.StatusOK, "") })
	first.kill()
	testenv.Eventually(t, func() error {
		r := second.getWith(tokenIn(second.data), "/api/v1/restore?cluster=default&namespace=shop")
		return errors.Join(r.is(http.StatusOK, "env-"+canary), r.is(http.StatusOK, "widget-"+canary))
	})
}

func TestAlertsGoOnWithoutTheVault(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	dir := t.TempDir()
	cfg := configure(dir, insecure+"nats: {url: 'nats://"+address+"'}")
	alerts := func(d *running, namespace string) {
		t.Helper()
		made, _ := application(namespace)
		d.post(append(made, podDeletes(namespace, 0, 10)...)...)
		d.awaitAlert("mass-pod-removal", namespace)
	}

	d := start(t, cfg)
	d.awaitLog("the vault is off")
	alerts(d, "no-key")
	must.OK(t, d.getWith(tokenIn(cfg.DataDir), "/api/v1/restore?namespace=no-key").is(http.StatusServiceUnavailable, "must share a key"))
	d.Stop()

	cfg.Vault.Key.File = writeFile(dir, "key", "short")
	if got := startError(t, cfg); !strings.Contains(got, "vault.key: want at least 32") {
		t.Errorf("with a short key: %s", got)
	}
	writeFile(dir, "key", strings.Repeat("k", 32))
	d = start(t, cfg)
	conn := must.Get(nats.Connect("nats://" + address))
	defer conn.Close()
	js := must.Get(jetstream.New(conn))
	inbox := must.Get(js.Stream(t.Context(), "KUBEWITNESS_VAULT_INBOX")).CachedInfo().Config
	inbox.MaxBytes = 100
	must.Get(js.UpdateStream(t.Context(), inbox))
	alerts(d, "full")
	if status := d.VaultStatus(); status.State != api.VaultFailing || d.metric("kubewitness_vault_versions_lost_total") == 0 {
		t.Errorf("with a full inbox, the status is %+v", status)
	}
}

func TestAnIncidentSaysHowMuchCanBePutBack(t *testing.T) {
	t.Parallel()
	slack := fakeslack.New(t)
	dir := t.TempDir()
	writeFile(dir, "hook", slack.WebhookURL())
	var posted sync.Map // by path
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body := string(must.Get(io.ReadAll(r.Body))); strings.Contains(body, `"undo"`) {
			posted.Store(r.URL.Path, body)
		}
	}))
	t.Cleanup(receiver.Close)
	writeFile(dir, "pager", receiver.URL+"/pager")
	d := start(t, configure(dir, insecure+"slack: {webhookURL: {file: hook}}\nwebhooks: [{name: pager, url: {file: pager}}]\n"+
		"alertmanager: {urls: ['"+receiver.URL+"'], resendInterval: 1s}"))
	conn := must.Get(nats.Connect(d.NATSURL()))
	defer conn.Close()
	must.Get(conn.Subscribe("kubewitness.undo.default.*", func(m *nats.Msg) { posted.Store("NATS", string(m.Data)) }))
	must.OK(t, conn.Flush())
	made, deleted := application("shop")
	volume := request{user: "ann", resource: "persistentvolumes", name: "disk"}
	volume.response = `{"kind":"PersistentVolume","apiVersion":"v1","metadata":{"name":"disk","deletionTimestamp":"2026-03-01T12:00:00Z",` +
		`"finalizers":["kubernetes.io/pv-protection"]},"spec":{"persistentVolumeReclaimPolicy":"Delete","claimRef":{"namespace":"shop","name":"data"}},"status":{"phase":"Bound"}}`
	d.post(made...)
	d.post(append(deleted, volume.event())...)

	const sentence = "63 objects can be put back, but not 1 persistentvolume and 1 secret"
	id := d.awaitAlert("bulk-delete").Incident
	testenv.Eventually(t, func() error {
		page, lost := d.get("/incidents/"+id), d.get("/incidents/"+id+"?q=cannot")
		return errors.Join(page.is(http.StatusOK, sentence), lost.is(http.StatusOK, "cannot be put back: the data of a Secret"), page.is(http.StatusOK, ">can be put back<"))
	})
	testenv.Eventually(t, func() error {
		if messages := slack.Messages(); len(messages) == 0 || !testenv.ContainsAll(messages[0].String(), sentence, "1. Keep the data first", "kubewitness restore") {
			return fmt.Errorf("the messages are %v", messages)
		}
		return nil
	})
	for _, to := range []string{"/pager", "/api/v2/alerts", "NATS"} {
		testenv.Eventually(t, func() error {
			body, _ := posted.Load(to)
			if told, _ := body.(string); !strings.Contains(told, sentence) || strings.Contains(told, canary) {
				return fmt.Errorf("%s has %q", to, told)
			}
			return nil
		})
	}
	if message := slack.Messages()[0].String(); strings.Contains(message, "\n4. ") || strings.Contains(message+d.get("/incidents/"+id).body, canary) {
		t.Errorf("Slack has:\n%s", message)
	}
}
