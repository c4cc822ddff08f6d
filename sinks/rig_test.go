package sinks_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

func TestMain(m *testing.M) {
	// A developer's own Slack must never get these tests' messages.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "KUBEWITNESS_") && !strings.HasPrefix(name, "KUBEWITNESS_TEST_") {
			os.Unsetenv(name)
		}
	}
	// The tests mostly wait for Slack's one message a second, so many fit on a core.
	testenv.RunAtOnce(48, 16)
	os.Exit(m.Run())
}

const (
	alertStream    = "ALERTS"
	incidentStream = "INCIDENTS"
)

// rig is a real JetStream with the two streams, a fake Slack, and the sinks between them.
type rig struct {
	*testing.T
	slack    *fakeslack.Server
	dir      string
	natsURL  string
	replicas int
	js       jetstream.JetStream
	silences *silence.Store
	registry *prometheus.Registry
	metrics  *sinks.Metrics
	log      testenv.Log
	markers  int
	record   record
	// daemon is what start gives the sinks. reload replaces the config that it holds.
	daemon  sinks.Options
	current atomic.Pointer[config.Config]
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return rigOn(t, startNATS(t, &server.Options{}).ClientURL(), 1)
}

func startNATS(t *testing.T, o *server.Options) *server.Server {
	o.Host, o.Port, o.JetStream, o.StoreDir, o.NoSigs = "127.0.0.1", cmp.Or(o.Port, -1), true, cmp.Or(o.StoreDir, t.TempDir()), true
	s, err := server.NewServer(o)
	must.OK(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return s
}

func rigOn(t *testing.T, natsURL string, replicas int) *rig {
	r := &rig{T: t, slack: fakeslack.New(t), dir: t.TempDir(), natsURL: natsURL, replicas: replicas, registry: prometheus.NewRegistry()}
	r.metrics, r.js = sinks.NewMetrics(r.registry), r.connect()
	t.Cleanup(func() {
		for _, secret := range []string{fakeslack.BotToken, fakeslack.AppToken, "fake-webhook-secret", routingKey} {
			if strings.Contains(r.log.String(), secret) {
				t.Errorf("the log holds %s", secret)
			}
		}
		if t.Failed() {
			log := r.log.String()
			t.Log(log[max(len(log)-4000, 0):])
		}
	})
	r.createStreams()
	r.record = record{rig: r, incidents: map[string]incident.Incident{}}
	r.daemon = sinks.Options{Config: r.current.Load, Actions: &r.record}
	var err error
	r.silences, err = silence.Open(t.Context(), r.js, replicas, r.record.silence)
	must.OK(t, err)
	r.write("bot", fakeslack.BotToken)
	r.write("app", fakeslack.AppToken)
	r.write("hook", r.slack.WebhookURL())
	return r
}

func (r *rig) createStreams() {
	for name, subject := range map[string]string{alertStream: "alerts", incidentStream: "incidents"} {
		r.eventually(func() error {
			ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
			defer cancel()
			_, err := r.js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{subject}, Replicas: r.replicas})
			return err
		})
	}
}

func (r *rig) connect() jetstream.JetStream {
	conn, err := nats.Connect(r.natsURL, nats.ReconnectWait(100*time.Millisecond), nats.MaxReconnects(-1))
	must.OK(r, err)
	r.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must.OK(r, err)
	return js
}

func (r *rig) write(name, content string) string {
	path := filepath.Join(r.dir, name)
	must.OK(r, os.WriteFile(path+".new", []byte(content), 0o600))
	must.OK(r, os.Rename(path+".new", path))
	return path
}

// Slack sections for config. More of Slack's keys may follow them.
const (
	bot     = "  botToken: {file: bot}\n  channel: '#alerts'\n"
	buttons = bot + "  appToken: {file: app}\n"
	webhook = "  webhookURL: {file: hook}\n"
)

// config loads a file whose first lines open the slack section and point it at the fake.
func (r *rig) config(yaml string) *config.Config {
	cfg, err := config.Load(r.write("config.yaml", "slack:\n  apiURL: "+r.slack.APIURL()+"\n  timeout: 4s\n"+yaml))
	must.OK(r, err)
	return cfg
}

// replica is one call of sinks.Run, on a connection of its own.
type replica struct {
	conn *nats.Conn
	stop func()
}

func (r *rig) reload(yaml string) { r.current.Store(r.config(yaml)) }

// start runs the sinks as the daemon does.
func (r *rig) start(yaml string) *replica {
	r.reload(yaml)
	o := r.daemon
	js := r.connect()
	ctx, cancel := context.WithCancel(context.Background())
	o.JS, o.AlertStream, o.IncidentStream, o.Replicas, o.Silences = js, alertStream, incidentStream, r.replicas, r.silences
	o.Metrics, o.Log = r.metrics, slog.New(slog.NewTextHandler(&r.log, nil))
	var running sync.WaitGroup
	running.Go(func() {
		if err := sinks.Run(ctx, o); err != nil {
			r.Error(err)
		}
	})
	p := &replica{js.Conn(), func() { cancel(); running.Wait() }}
	r.Cleanup(p.stop)
	return p
}

// kill stops a replica as a crash would: it can store nothing more.
func (p *replica) kill() {
	p.conn.Close()
	p.stop()
}

func (r *rig) eventually(check func() error) {
	r.Helper()
	testenv.Eventually(r, check)
}

// message waits for a top-level message that holds all of these.
func (r *rig) message(parts ...string) fakeslack.Message {
	r.Helper()
	return r.await(r.slack.Messages, parts)
}

func (r *rig) reply(to fakeslack.Message, parts ...string) fakeslack.Message {
	r.Helper()
	return r.await(func() []fakeslack.Message { return r.slack.Replies(to) }, parts)
}

func (r *rig) await(list func() []fakeslack.Message, parts []string) (found fakeslack.Message) {
	r.Helper()
	r.eventually(func() error {
		for _, found = range list() {
			if testenv.ContainsAll(found.Channel+"\n"+found.String(), parts...) {
				return nil
			}
		}
		return fmt.Errorf("no message holds %q among %q", parts, list())
	})
	return found
}

// settled gives the messages once all that was published has had its turn: it sends a further
// incident after them, and waits for that one and for the queue to empty.
func (r *rig) settled() []fakeslack.Message {
	r.Helper()
	r.markers++
	marker := fmt.Sprint("marker", r.markers)
	r.revise(newIncident(marker, alert.Warning))
	r.message(marker)
	r.metricIs(0, "sink_pending_alerts", "slack")
	var list []fakeslack.Message
	for _, m := range r.slack.Messages() {
		if !strings.Contains(m.Text, "marker") {
			list = append(list, m)
		}
	}
	return list
}

// expect checks the first lines of all top-level messages, in any order.
func (r *rig) expect(want ...string) {
	r.Helper()
	var got []string
	for _, m := range r.settled() {
		got = append(got, m.Text)
	}
	slices.Sort(got)
	if g, w := strings.Join(got, "\n"), strings.Join(slices.Sorted(slices.Values(want)), "\n"); g != w {
		r.Fatalf("Slack has:\n%s\nwant:\n%s", g, w)
	}
}

// metric gives the series that has all these label values, or -1.
func (r *rig) metric(name string, values ...string) float64 {
	values = slices.Clone(values)
	if i := slices.Index(values, "slack"); i >= 0 {
		values[i] = `"slack"` // The weekly review has a label that starts the same.
	}
	families, err := r.registry.Gather()
	must.OK(r, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "kubewitness_"+name && testenv.ContainsAll(fmt.Sprint(m.GetLabel()), values...) {
				return m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return -1
}

func (r *rig) metricIs(want float64, name string, values ...string) {
	r.Helper()
	r.eventually(func() error {
		if got := r.metric(name, values...); got != want {
			return fmt.Errorf("%s%v is %v, want %v", name, values, got, want)
		}
		return nil
	})
}

func (r *rig) called(method string, times int) {
	r.Helper()
	r.eventually(func() error {
		if got := r.slack.Calls(method); got < times {
			return fmt.Errorf("%s was called %d times, want %d", method, got, times)
		}
		return nil
	})
}

func (r *rig) logged(parts ...string) {
	r.Helper()
	r.eventually(func() error {
		for line := range strings.Lines(r.log.String()) {
			if testenv.ContainsAll(line, parts...) {
				return nil
			}
		}
		return fmt.Errorf("no line of the log holds %q", parts)
	})
}

// silence adds one, and gives what removes it.
func (r *rig) silence(m silence.Matchers) (remove func()) {
	var s silence.Silence
	r.eventually(func() (err error) {
		s, err = r.silences.Add(r.Context(), silence.Silence{Matchers: m, Author: "ops", Reason: "planned", Until: time.Now().Add(time.Hour)})
		return err
	})
	return func() {
		w := httptest.NewRecorder()
		r.silences.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodDelete, silence.Path+"/"+s.ID, nil))
		if w.Code != http.StatusNoContent {
			r.Fatalf("removing a silence: %d %s", w.Code, w.Body)
		}
	}
}
