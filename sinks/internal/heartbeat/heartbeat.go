// Package heartbeat calls a dead man's switch for as long as events are being correlated. Whatever
// stops that, such as a crash, a stalled engine or a silent apiserver, also stops the calls, and the
// switch raises the alarm that kubewitness cannot.
//
// A heartbeat is worthless when it is late, so nothing is stored or retried.
package heartbeat

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
)

// Name labels the heartbeat's metrics.
const Name = "heartbeat"

const timeout = 10 * time.Second

// Run sends a heartbeat at each interval at which correlating returns nil, until ctx ends.
func Run(ctx context.Context, env delivery.Env, c config.Heartbeat, correlating func(context.Context) error) error {
	client := delivery.Client(http.DefaultTransport)
	ticks := time.NewTicker(c.Interval)
	defer ticks.Stop()
	trouble := "" // What was last logged, so that it is logged once.
	for {
		message, err := beat(ctx, env.Metrics, c, client, correlating)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if message != trouble && err != nil {
			env.Log.Warn(message, "error", err)
		} else if message != trouble {
			env.Log.Info("the heartbeat is being sent")
		}
		trouble = message
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks.C:
		}
	}
}

// beat gives, with an error, a message for the log.
func beat(ctx context.Context, metrics *delivery.Metrics, c config.Heartbeat, client *http.Client, correlating func(context.Context) error) (string, error) {
	checking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := correlating(checking); err != nil {
		return "the heartbeat is withheld", err
	}
	sending, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := send(sending, c, client)
	metrics.SetFailing(Name, Name, err != nil)
	if err != nil {
		metrics.Count(Name, delivery.Classify(err).Result, 1)
		return "the heartbeat could not be sent", err
	}
	metrics.Count(Name, delivery.Sent, 1)
	return "", nil
}

func send(ctx context.Context, c config.Heartbeat, client *http.Client) error {
	address, err := c.URL.Read()
	if err != nil {
		return delivery.Misconfigured(fmt.Errorf("heartbeat.url: %w", err))
	}
	return delivery.PostJSON(ctx, client, address, nil, []byte("{}"))
}

// Probes send one heartbeat, if a switch is configured.
func Probes(c config.Heartbeat) []delivery.Probe {
	if !c.URL.IsSet() {
		return nil
	}
	return []delivery.Probe{{Sink: Name, Route: "url", Timeout: timeout, Try: func(ctx context.Context) (string, error) {
		return "sent one heartbeat", send(ctx, c, delivery.Client(http.DefaultTransport))
	}}}
}
