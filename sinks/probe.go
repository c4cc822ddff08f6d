package sinks

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/sinks/internal/alertmanager"
	"github.com/kubewitness/kubewitness/sinks/internal/heartbeat"
	"github.com/kubewitness/kubewitness/sinks/internal/slack"
	"github.com/kubewitness/kubewitness/sinks/internal/webhook"
)

// SendTest sends a test by every route of every sink, and writes how each went. It fails if any did.
func SendTest(ctx context.Context, cfg *config.Config, out io.Writer) error {
	probes := slices.Concat(slack.Probes(&cfg.Slack), alertmanager.Probes(&cfg.Alertmanager),
		webhook.Probes(cfg.Webhooks), heartbeat.Probes(cfg.Heartbeat))
	if len(probes) == 0 {
		fmt.Fprintln(out, "No sink is configured, so no test was sent.")
	}
	failed := 0
	for _, p := range probes {
		try, cancel := context.WithTimeout(ctx, p.Timeout)
		said, err := p.Try(try)
		cancel()
		mark := "ok  "
		if err != nil {
			mark, said = "FAIL", err.Error()
			failed++
		}
		fmt.Fprintln(out, text.Plain(fmt.Sprintf("%s  %s %s: %s", mark, p.Sink, p.Route, said)))
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, text.Count(len(probes), "tests"))
	}
	return nil
}
