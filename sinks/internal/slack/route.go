package slack

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// targets lists each channel and webhook once.
func targets(c *config.Slack) []config.SlackTarget {
	var list []config.SlackTarget
	add := func(t config.SlackTarget) {
		if t.Name() != "" && !slices.Contains(list, t) {
			list = append(list, t)
		}
	}
	add(c.SlackTarget)
	for _, r := range c.Routes {
		add(r.SlackTarget)
	}
	return list
}

// match gives an incident's targets by name, each with whom to mention there. Each of its rules
// takes it to every route that matches, or else to the default target. So a route for one rule does
// not hide from the default channel what the incident's other rules have found.
func match(c *config.Slack, inc *incident.Incident) map[string][]string {
	found := map[string][]string{}
	for _, rule := range delivery.RulesOf(inc) {
		routed := false
		for _, r := range c.Routes {
			if delivery.Matches(r.Route, inc, rule) {
				routed = true
				found[r.Name()] = append(found[r.Name()], r.Mentions...)
			}
		}
		if !routed && c.Name() != "" && slices.Contains(c.Severities, inc.Severity) {
			found[c.Name()] = append(found[c.Name()], c.Mentions...)
		}
	}
	return found
}

func (s *Sink) route(inc *incident.Incident) []string {
	return slices.Collect(maps.Keys(match(s.config, inc)))
}

// maxMentions keeps the line of mentions within what Slack takes.
const maxMentions = 40

// mentions says whom to ping with a piece of news. Only critical incidents ping anyone.
func (s *Sink) mentions(d *outbox.Delivery) []string {
	if d.Incident.Severity != alert.Critical {
		return nil
	}
	names := slices.Compact(slices.Sorted(slices.Values(match(s.config, d.Incident)[d.To])))
	return names[:min(len(names), maxMentions)]
}
