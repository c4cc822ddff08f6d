// Package heartbeat calls a dead man's switch for as long as events are being correlated. Whatever
// stops that, such as a crash, a stalled engine or a silent apiserver, also stops the calls, and the
// switch raises the alarm that kubewitness cannot.
//
// A heartbeat is worthless when it is late, so nothing is stored, and a failed call is not repeated.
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

const (
	timeout = 10 * time.Second
	// recheck is how often a daemon that is not correlating is asked again, so that the switch hears
	// at once when it has started or recovered.
	recheck = time.Second
	// maxPatience is the longest that a heartbeat is withheld without a warning. Every daemon withholds
	// it for a moment: while it starts, until the first batch comes, and while a cluster changes hands.
	maxPatience = time.Minute
)

// Run sends a heartbeat as soon as correlating returns nil, and then once each interval for as long
// as it does. It returns when ctx ends.
func Run(ctx context.Context, env delivery.Env, c config.Heartbeat, correlating func(context.Context) error) error {
	h := &heart{env: env, config: c, client: delivery.Client(http.DefaultTransport), correlating: correlating}
	for {
		began := time.Now()
		wait := h.beat(ctx)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(began.Add(wait))):
		}
	}
}

type heart struct {
	env         delivery.Env
	config      config.Heartbeat
	client      *http.Client
	correlating func(context.Context) error

	withheldSince time.Time // zero unless the last heartbeat was withheld
	warned        string    // the warning that still holds, so that it is logged once
}

// beat sends or withholds one heartbeat, and says how long after its start the next is due.
func (h *heart) beat(ctx context.Context) time.Duration {
	checking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := h.correlating(checking); err != nil {
		if h.withheldSince.IsZero() {
			h.withheldSince = time.Now()
		}
		if time.Since(h.withheldSince) >= min(h.config.Interval, maxPatience) {
			h.warn(ctx, "the heartbeat is withheld", err)
		}
		return min(h.config.Interval, recheck)
	}
	h.withheldSince = time.Time{}

	sending, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := send(sending, h.config, h.client)
	h.env.Metrics.SetFailing(Name, Name, err != nil)
	if err != nil {
		h.env.Metrics.Count(Name, delivery.Classify(err).Result, 1)
		h.warn(ctx, "the heartbeat could not be sent", err)
		return h.config.Interval
	}
	h.env.Metrics.Count(Name, delivery.Sent, 1)
	if h.warned != "" {
		h.env.Log.Info("the heartbeat is being sent")
		h.warned = ""
	}
	return h.config.Interval
}

// warn logs a fault, unless it has been logged already or the daemon is only stopping.
func (h *heart) warn(ctx context.Context, message string, err error) {
	if message != h.warned && ctx.Err() == nil {
		h.env.Log.Warn(message, "error", err)
		h.warned = message
	}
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
