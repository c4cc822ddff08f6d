package daemon_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	internal "k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	k8saudit "k8s.io/apiserver/pkg/audit"
	plugin "k8s.io/apiserver/plugin/pkg/audit/webhook"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// apiserverSends posts events as an apiserver does, with its own webhook plugin.
func apiserverSends(kubeconfig string, events ...event) bool {
	backend := must.Get(plugin.NewBackend(kubeconfig, auditv1.SchemeGroupVersion, wait.Backoff{Steps: 1}, nil))
	var decoded []*internal.Event
	for _, e := range events {
		decoded = append(decoded, &internal.Event{})
		must.Do(runtime.DecodeInto(k8saudit.Codecs.UniversalDecoder(), []byte(e), decoded[len(decoded)-1]))
	}
	return backend.ProcessEvents(decoded...)
}

func TestApiserversPluginOverTheGeneratedKubeconfig(t *testing.T) {
	d := start(t, configure(t.TempDir(), ""))
	sub := subscribe(t, d.NATSURL())
	log := testenv.EndingAt(testenv.Recording(t, "operator-one-by-one"), time.Now())
	events := strings.Split(strings.TrimSpace(string(log)), "\n")
	if !apiserverSends(d.Kubeconfig(), events...) {
		t.Fatal("the plugin reports a failure")
	}
	subjects := map[string]bool{}
	for range 2 {
		subject, a := nextAlert(t, sub)
		if subjects[subject] = true; a.Actors[0].User != "operator-manager" || *a.Count != 60 {
			t.Errorf("got %+v", a)
		}
	}
	if !subjects["kubewitness.alerts.default.critical.bulk-delete"] || !subjects["kubewitness.alerts.default.critical.mass-pod-removal"] {
		t.Errorf("got %v", subjects)
	}
	if firing := d.metric("kubewitness_alerts_firing"); firing != 2 {
		t.Errorf("the gauge trails the alerts: %v", firing)
	}
	d.awaitMetric(`kubewitness_events_received_total{cluster="default"}`, float64(len(events)))
	d.awaitMetric(`kubewitness_alerts_total{cluster="default",rule="bulk-delete"`, 1)
	d.awaitLog("operator-manager deleted 60 pods")
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must.Get(w.Write(data))
	must.Do(w.Close())
	return out.Bytes()
}

func TestBadInput(t *testing.T) {
	d := start(t, configure(t.TempDir(), "webhook: {insecure: true, maxBody: 1MiB}"))
	good, big := batch(dull(1)...), batch(dull(3000)...)
	unsized := func(data []byte) io.Reader { return io.MultiReader(bytes.NewReader(data)) }
	post := func(path string, body io.Reader, headers ...string) reply {
		return send(plainClient, http.MethodPost, d.webhook+path, body, headers...)
	}
	for name, err := range map[string]error{
		"not JSON":        d.try("", []byte("hello")).is(400, "JSON"),
		"empty":           d.try("", nil).is(400, ""),
		"no events":       d.try("", []byte(`{"a":1}`)).is(400, "audit events"),
		"cut short":       d.try("", good[:len(good)/2]).is(400, ""),
		"nested":          d.try("", bytes.Repeat([]byte("["), 100_000)).is(400, ""),
		"too large":       d.try("", big).is(413, "webhook.maxBody"),
		"too large later": post("", unsized(big)).is(413, "webhook.maxBody"),
		"inflates":        d.try("", gzipped(big)).is(413, "webhook.maxBody"),
		"inflates twice":  d.try("", gzipped(gzipped(big))).is(413, "webhook.maxBody"),
		"gzip":            post("", unsized(gzipped(good)), "Content-Encoding", "gzip").is(200, ""),
		"damaged gzip":    d.try("", gzipped(good)[:60]).is(400, ""),
		"other encoding":  post("", unsized(good), "Content-Encoding", "br").is(415, "gzip"),
		"cluster name":    d.try("/a.b", good).is(404, "a cluster's name"),
		"lease name":      d.try("/_delivery", good).is(404, "a cluster's name"),
		"other path":      d.try("s", good).is(404, "/audit/CLUSTER"),
		"other method":    send(plainClient, http.MethodGet, d.webhook, nil).is(405, "POST"),
		"web page":        post("", unsized(good), "Origin", "https://page.example", "Content-Type", "text/plain").is(403, "web pages"),
		"sandboxed page":  post("", unsized(good), "Origin", "null").is(403, "web pages"),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}

	bad := strings.Replace(dull(1)[0], `"verb":"get"`, `"verb":{}`, 1)
	if err := d.try("", batch(append(append(podDeletes("eve", 0, 5), bad), podDeletes("eve", 5, 10)...)...)).is(200, "skipped 1 event"); err != nil {
		t.Error(err)
	}
	d.awaitAlert("bulk-delete", `"count":10`)
	d.awaitMetric("kubewitness_events_skipped_total", 1)
	d.awaitMetric(`kubewitness_batches_total{cluster="default",code="413"}`, 4)
}

func TestSlowSendersStarveOnlyThemselves(t *testing.T) {
	t.Parallel()
	d := start(t, configure(t.TempDir(), "webhook: {insecure: true, maxRequests: 4}"))
	stall := func(sent int) net.Conn {
		conn := must.Get(net.Dial("tcp", must.Get(url.Parse(d.webhook)).Host))
		t.Cleanup(func() { conn.Close() })
		fmt.Fprintf(conn, "POST /audit/slow HTTP/1.1\r\nHost: x\r\nContent-Length: 900000\r\n\r\n%s", batch(dull(200)...)[:sent])
		return conn
	}
	for range 8 {
		stall(100)
	}
	if err := d.try("/slow", batch(dull(1)...)).is(200, ""); err != nil {
		t.Errorf("beside requests that stalled at their start: %v", err)
	}
	slow := stall(50_000) // far enough to take the cluster's one slot
	testenv.Eventually(t, func() error {
		refused := d.try("/slow", batch(dull(1)...))
		if refused.header.Get("Retry-After") == "" {
			return fmt.Errorf("got %d with no Retry-After", refused.code)
		}
		return refused.is(429, "too many requests")
	})
	d.post(dull(1)...)
	if status := must.Get(bufio.NewReader(slow).ReadString('\n')); !strings.Contains(status, "408") {
		t.Errorf("the stalled request got %s", status)
	}
	if err := d.try("/slow", batch(dull(1)...)).is(200, ""); err != nil {
		t.Error(err)
	}
}

func TestNATSClientsCanOnlyReadAlerts(t *testing.T) {
	d := start(t, configure(t.TempDir(), insecure))
	refusals := make(chan error, 10)
	conn := must.Get(nats.Connect(d.NATSURL(), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))
	defer conn.Close()
	for _, subject := range []string{">", "kubewitness.>", "kubewitness.*.>", "kubewitness.feed.*", "_INBOX.>"} {
		must.Get(conn.SubscribeSync(subject))
	}
	for _, subject := range []string{"kubewitness.alerts.a.b.c", "kubewitness.store-alert.a.b.c", "kubewitness.journal.default", "$JS.API.STREAM.NAMES"} {
		must.Do(conn.Publish(subject, nil))
	}
	for range 9 {
		select {
		case err := <-refusals:
			if !errors.Is(err, nats.ErrPermissionViolation) {
				t.Error(err)
			}
		case <-time.After(time.Minute):
			t.Fatal("something was allowed")
		}
	}
}

func TestReaderPassword(t *testing.T) {
	dir := t.TempDir()
	writeFile(dir, "password", "sesame\n")
	d := start(t, configure(dir, insecure+"nats: {readerPassword: {file: password}}"))
	if conn, err := nats.Connect(d.NATSURL()); !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		t.Errorf("without the password: %v", err)
	}
	sub := subscribe(t, d.NATSURL(), nats.UserInfo("reader", "sesame"))
	d.post(podDeletes("eve", 0, 10)...)
	nextAlert(t, sub)
}

func TestNoSecretReachesTheDisk(t *testing.T) {
	const canary = "Y2FuYXJ5LXBhc3N3b3Jk"
	d := start(t, configure(t.TempDir(), insecure+"rules: {packs: [security]}"))
	object := func(kind string, i int) string {
		return fmt.Sprintf(`{"kind":%q,"metadata":{"name":"item-%d","namespace":"vault","annotations":{"kubectl.kubernetes.io/last-applied-configuration":%q}},`+
			`"data":{"password":%[3]q},"spec":{"containers":[{"name":"c","env":[{"name":"PASSWORD","value":%[3]q}]}]},"status":{"token":%[3]q}}`, kind, i, canary)
	}
	var events []event
	for i := range 12 {
		for resource, kind := range map[string]string{"secrets": "Secret", "configmaps": "ConfigMap", "pods": "Pod"} {
			for _, verb := range []string{"create", "get", "delete"} {
				e := request{user: "eve", verb: verb, resource: resource, ns: "vault", name: fmt.Sprint("item-", i), response: object(kind, i)}.event()
				events = append(events, strings.Replace(e, `"responseObject":`, `"requestObject":`+object(kind, i)+`,"responseObject":`, 1))
			}
		}
	}
	d.post(append(events, request{user: "eve", verb: "deletecollection", resource: "secrets", ns: "vault",
		response: `{"kind":"SecretList","items":[` + object("Secret", 99) + `]}`}.event())...)
	d.awaitAlert("bulk-delete", "eve")
	search := func() {
		all := d.log.String()
		must.Do(filepath.WalkDir(d.cfg.DataDir, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			all += string(data)
			return nil
		}))

		if !strings.Contains(all, "item-99") || strings.Contains(all, canary) {
			t.Errorf("on disk: an object's name %v, its password %v", strings.Contains(all, "item-99"), strings.Contains(all, canary))
		}
	}
	search() // the journal has not been trimmed yet
	if answer := must.Get(json.Marshal(must.Get(d.alerts()))); bytes.Contains(answer, []byte(canary)) {
		t.Error("an alert holds the password")
	}
	d.Stop()
	search()
}
