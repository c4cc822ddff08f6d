package slack

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// opened gives a sink with no loop around it, so that a test picks the time of each attempt.
func opened(t *testing.T, registry prometheus.Registerer) (*Sink, *fakeslack.Server) {
	ns, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()})
	must.OK(t, err)
	ns.Start()
	t.Cleanup(func() { ns.Shutdown(); ns.WaitForShutdown() })
	conn, err := nats.Connect("", nats.InProcessServer(ns), nats.Timeout(time.Minute))
	must.OK(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must.OK(t, err)
	silences, err := silence.Open(t.Context(), js, 1)
	must.OK(t, err)
	fake, cfg := fakeslack.New(t), &config.Config{}
	t.Setenv("TEST_SLACK_TOKEN", fakeslack.BotToken)
	cfg.Slack = config.Slack{
		SlackTarget: config.SlackTarget{Channel: "c"}, BotToken: config.Secret{Env: "TEST_SLACK_TOKEN"},
		APIURL: fake.APIURL(), Severities: []alert.Severity{alert.Warning, alert.Critical},
	}
	s, err := Open(t.Context(), delivery.Env{JS: js, Config: cfg, Silences: silences, Metrics: delivery.NewMetrics(registry), Log: slog.New(slog.DiscardHandler)})
	must.OK(t, err)
	return s.(*Sink), fake
}

func accept(t *testing.T, s *Sink, severity alert.Severity, n int) {
	for i := range n {
		a := alert.Alert{ID: fmt.Sprint(severity, i), Revision: 1, Severity: severity, Status: alert.Firing, Key: strings.Repeat("k", 1000)}
		must.OK(t, s.Accept(t.Context(), []delivery.Revision{{Alert: a}}))
	}
}

func TestFullStateGivesUpTheLeastAndCountsIt(t *testing.T) {
	registry := prometheus.NewRegistry()
	s, _ := opened(t, registry)
	s.maxBytes = 20_000
	accept(t, s, alert.Critical, 1)
	accept(t, s, alert.Warning, 39)
	if s.table.Bytes() > s.maxBytes || s.incidents[state.Key("/critical0")] == nil || s.incidents[state.Key("/warning38")] == nil {
		t.Errorf("%d incidents in %d bytes, perhaps without the critical or the newest", len(s.incidents), s.table.Bytes())
	}
	families, err := registry.Gather()
	must.OK(t, err)
	if dropped := int(families[0].GetMetric()[0].GetCounter().GetValue()); dropped != 40-len(s.incidents) {
		t.Errorf("%d were kept and %d counted as dropped, of 40", len(s.incidents), dropped)
	}
}

func TestDigestWaitsAMinuteBehindCriticalIncidents(t *testing.T) {
	s, fake := opened(t, nil)
	accept(t, s, alert.Warning, 30)
	accept(t, s, alert.Critical, 3)
	now := time.Now()
	// The hour stands for an outage, which is no reason to put the digest first.
	for _, step := range []struct {
		after time.Duration
		want  string
	}{{time.Hour, "Critical"}, {time.Hour + 50*time.Second, "Critical"}, {time.Hour + 10*time.Minute, "Digest: 30"}} {
		must.OK(t, s.routes["c"].Next(now.Add(step.after))(t.Context()))
		if all := fake.Messages(); !strings.Contains(all[len(all)-1].Text, step.want) {
			t.Errorf("after %v: %q, want %s", step.after, all[len(all)-1].Text, step.want)
		}
	}
}
