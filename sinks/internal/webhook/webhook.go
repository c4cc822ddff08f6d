// Package webhook posts incidents to URLs, such as a pager's, as a sequence of events.
//
// A webhook hears "opened" before anything else, and "resolved" only when nothing is gone any more or
// a person has closed the incident. Delivery is at least once.
package webhook

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/config/webhookbody"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// Name labels the sink's metrics and its position in the stream.
const Name = "webhook"

// Sink is all of the webhooks. Each is a destination of the one outbox.
type Sink struct {
	endpoints map[string]*endpoint // By name.
	linker    delivery.Linker
	outlook   delivery.Outlook
}

// Run delivers to every webhook until ctx ends or the outbox fails.
func Run(ctx context.Context, env delivery.Env, webhooks []config.WebhookSink, linker delivery.Linker) error {
	s := &Sink{endpoints: map[string]*endpoint{}, linker: linker, outlook: env.Outlook}
	settings := outbox.Settings{
		Name: Name, Bucket: "kubewitness-webhooks", TellsOf: outbox.Incidents, Route: s.route,
		Gather: time.Second, UpdatePace: 3 * time.Second, Keep: 7 * 24 * time.Hour,
		Pace: 250 * time.Millisecond, // Teams takes four calls a second.
	}
	client := delivery.Client(http.DefaultTransport)
	for _, w := range webhooks {
		e, err := newEndpoint(w, client)
		if err != nil {
			return fmt.Errorf("webhook %s: %w", w.Name, err)
		}
		s.endpoints[w.Name] = e
		settings.Destinations = append(settings.Destinations, w.Name)
		settings.Timeout = max(settings.Timeout, w.Timeout+delivery.OutlookPatience)
	}
	return outbox.Run(ctx, env, settings, s)
}

func (s *Sink) route(inc *incident.Incident) []string {
	var names []string
	for name, e := range s.endpoints {
		for _, rule := range delivery.RulesOf(inc) {
			if slices.ContainsFunc(e.config.Routes, func(r config.Route) bool { return delivery.Matches(r, inc, rule) }) {
				names = append(names, name)
				break
			}
		}
	}
	return names
}

// Send posts the next event of one incident to one webhook.
func (s *Sink) Send(ctx context.Context, d *outbox.Delivery) error {
	var m memo
	d.Recall(&m)
	event := nextEvent(d, m)
	if event == "" {
		return outbox.ErrNothingToSend
	}
	e := s.endpoints[d.To]
	told := s.outlook.Soon(ctx, d.Incident).AddedTo(d.Incident)
	ctx, cancel := context.WithTimeout(ctx, e.config.Timeout)
	defer cancel()
	body, err := e.body(event, told, s.linker.For(d.Incident))
	if err != nil {
		return err
	}
	if len(body) == 0 {
		return outbox.ErrNothingToSend
	}
	if _, err := d.Claim(ctx); err != nil {
		return err
	}
	if err := e.post(ctx, event, d.Incident, body); err != nil {
		return err
	}
	if event == webhookbody.Stopped {
		d.Remember(memo{StoppedAtNews: d.Now.News})
	}
	return nil
}
