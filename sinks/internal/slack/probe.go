package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slack-go/slack"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// Probes prove the set-up: a test message to each target, and the token behind the buttons.
func Probes(c *config.Slack) []delivery.Probe {
	client := newClient(c)
	var probes []delivery.Probe
	all := targets(c)
	if review := c.WeeklyReview.SlackTarget; review.Name() != "" && !slices.Contains(all, review) {
		all = append(all, review)
	}
	for _, target := range all {
		probes = append(probes, delivery.Probe{Sink: Name, Route: target.Name(), Timeout: c.Timeout, Try: func(ctx context.Context) (string, error) {
			return client.probe(ctx, target)
		}})
	}
	if c.AppToken.IsSet() {
		probes = append(probes, delivery.Probe{Sink: Name, Route: buttonsRoute, Timeout: c.Timeout, Try: func(ctx context.Context) (string, error) {
			socket, err := client.socket()
			if err == nil {
				// It does not connect, which would draw presses away from a running daemon.
				_, _, err = socket.OpenContext(ctx)
			}
			return "the app token opens Socket Mode", classify(err)
		}})
	}
	return probes
}

func (c *client) probe(ctx context.Context, target config.SlackTarget) (string, error) {
	const words = "This is a test from kubewitness. Incidents will appear here."
	a := outbox.NewAttempt(ctx)
	at, err := c.send(ctx, target, message{text: words, blocks: []slack.Block{prose(words)}, token: a.Token})
	if err != nil || target.Channel == "" {
		return "sent a test message", err
	}
	found, err := c.find(ctx, target.Channel, location{channel: at.channel}, a)
	if err == nil && found != at {
		err = errors.New("the message is not in the channel's history")
	}
	if err != nil {
		return fmt.Sprintf("sent a test message, but a retry could post twice: %v", err), nil
	}
	return "sent a test message and read it back", nil
}
