package daemon_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
)

func writeFile(dir, name, content string) string {
	path := filepath.Join(dir, name)
	must.Do(os.MkdirAll(filepath.Dir(path), 0o700))
	must.Do(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// newLog keeps a daemon's log, and shows its end if the test fails.
func newLog(t testing.TB) *testenv.Log {
	l := &testenv.Log{}
	t.Cleanup(func() {
		if s := l.String(); t.Failed() {
			t.Log("log:\n" + s[max(0, len(s)-6000):])
		}
	})
	return l
}

// endpoint is a daemon as its clients see it, in this process or another.
type endpoint struct {
	t              testing.TB
	webhook, admin string
	log            *testenv.Log
}

// running is a daemon in this process.
type running struct {
	endpoint
	*daemon.Daemon
	cfg *config.Config
}

// configure loads a config in dir, with free ports.
func configure(dir, yaml string) *config.Config {
	cfg := must.Get(config.Load(writeFile(dir, "config.yaml", yaml)))
	cfg.DataDir = filepath.Join(dir, "data")
	cfg.Webhook.Listen, cfg.Admin.Listen, cfg.NATS.Listen = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	return cfg
}

const insecure = "webhook: {insecure: true}\n"

func start(t testing.TB, cfg *config.Config) *running {
	t.Helper()
	log := newLog(t)
	d, err := daemon.Start(t.Context(), cfg, slog.New(slog.NewTextHandler(log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Stop)
	return &running{endpoint{t, d.WebhookURL(), d.AdminURL(), log}, d, cfg}
}

func startError(t *testing.T, cfg *config.Config) string {
	t.Helper()
	d, err := daemon.Start(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err == nil {
		d.Stop()
		t.Fatal("the daemon started")
	}
	return err.Error()
}

var plainClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

type reply struct {
	code   int // zero if there was no answer
	body   string
	header http.Header
}

// send takes headers as name, value, name, value.
func send(client *http.Client, method, url string, body io.Reader, headers ...string) reply {
	req := must.Get(http.NewRequest(method, url, body))
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	resp, err := client.Do(req)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, string(data), resp.Header}
}

func (r reply) is(code int, text string) error {
	if r.code != code || !strings.Contains(r.body, text) {
		return fmt.Errorf("got %d %q, want %d with %q", r.code, r.body[:min(len(r.body), 300)], code, text)
	}
	return nil
}

func (e *endpoint) try(path string, body []byte) reply {
	return send(plainClient, http.MethodPost, e.webhook+path, bytes.NewReader(body))
}

func (e *endpoint) post(events ...event) {
	e.t.Helper()
	if err := e.try("", batch(events...)).is(http.StatusOK, ""); err != nil {
		e.t.Fatal(err)
	}
}

func (e *endpoint) get(path string) reply {
	return send(plainClient, http.MethodGet, e.admin+path, nil)
}

func (e *endpoint) getJSON(path string, out any) error {
	r := e.get(path)
	if err := r.is(http.StatusOK, ""); err != nil {
		return err
	}
	return json.Unmarshal([]byte(r.body), out)
}

func (e *endpoint) alerts() ([]alert.Alert, error) {
	var list struct{ Alerts []alert.Alert }
	err := e.getJSON("/api/v1/alerts?limit=100000", &list)
	return list.Alerts, err
}

func (e *endpoint) deletions(query string) ([]history.Row, error) {
	var answer history.Answer
	err := e.getJSON("/api/v1/deletions?limit=100000&"+query, &answer)
	return answer.Deletions, err
}

// awaitAlert waits for an alert of the rule whose JSON holds each of the texts.
func (e *endpoint) awaitAlert(rule string, texts ...string) (found alert.Alert) {
	e.t.Helper()
	testenv.Eventually(e.t, func() error {
		alerts, err := e.alerts()
		var seen []string
		for _, found = range alerts {
			missing := found.Rule != rule
			for _, text := range texts {
				missing = missing || !bytes.Contains(must.Get(json.Marshal(found)), []byte(text))
			}
			if !missing {
				return nil
			}
			seen = append(seen, found.Rule+" "+string(found.Status)+": "+found.Summary)
		}
		return fmt.Errorf("no %s with %q among %q (%w)", rule, texts, seen, err)
	})
	return found
}

// metric sums the series that start with prefix.
func (e *endpoint) metric(prefix string) (sum float64) {
	for line := range strings.Lines(e.get("/metrics").body) {
		if fields := strings.Fields(line); strings.HasPrefix(line, prefix) {
			sum += must.Get(strconv.ParseFloat(fields[len(fields)-1], 64))
		}
	}
	return sum
}

func (e *endpoint) awaitMetric(prefix string, want float64) {
	e.t.Helper()
	testenv.Eventually(e.t, func() error {
		if got := e.metric(prefix); got != want {
			return fmt.Errorf("%s is %v, want %v", prefix, got, want)
		}
		return nil
	})
}

func (e *endpoint) awaitLog(text string) {
	e.t.Helper()
	testenv.Eventually(e.t, func() error {
		if !strings.Contains(e.log.String(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

func subscribe(t testing.TB, url string, options ...nats.Option) *nats.Subscription {
	conn := must.Get(nats.Connect(url, options...))
	t.Cleanup(conn.Close)
	sub := must.Get(conn.SubscribeSync("kubewitness.alerts.>"))
	must.Do(conn.Flush())
	return sub
}

func nextAlert(t testing.TB, sub *nats.Subscription) (subject string, a alert.Alert) {
	t.Helper()
	m, err := sub.NextMsg(90 * time.Second)
	if err != nil {
		t.Fatalf("no alert on NATS: %v", err)
	}
	must.Do(json.Unmarshal(m.Data, &a))
	return m.Subject, a
}
