// Package alertmanager keeps every peer of an Alertmanager cluster told of what fires: either each
// alert or each incident. Both fire until the incident has recovered or is closed, but for alerts that are only info.
//
// Alertmanager forgets what is not sent again, so every delivery asks the outbox for a follow-up.
// Labels are an alert's identity there, so the sink remembers which label sets a peer has had.
package alertmanager

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/times"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
	"github.com/kubewitness/kubewitness/sinks/internal/state"
)

// Name labels the sink's metrics and its position in the stream.
const Name = "alertmanager"

const (
	maxBatch = 64
	// A peer is told of at most this many earlier label sets of one alert.
	maxEarlier = 8
	// An end is repeated for this long, in case the peer has missed it.
	repeatEnd = 5 * time.Minute
	// Alertmanager tells nobody of an alert that arrives resolved, so one that no peer saw firing
	// is sent to fire for this long, which outlasts the default group_wait.
	lateLife = time.Minute
	// An incident goes on firing for this long if the daemon stops sending it, since the daemon's
	// absence must not resolve a page.
	incidentLife = 7 * 24 * time.Hour
)

// Sink is one Alertmanager cluster.
type Sink struct {
	config  *config.Alertmanager
	linker  delivery.Linker
	outlook delivery.Outlook
}

// Run delivers to every peer until ctx ends or the outbox fails.
func Run(ctx context.Context, env delivery.Env, c *config.Alertmanager, linker delivery.Linker) error {
	s := &Sink{config: c, linker: linker, outlook: env.Outlook}
	settings := outbox.Settings{
		Name: Name, Bucket: "kubewitness-alertmanager", TellsOf: outbox.Alerts,
		Destinations: c.URLs, Route: s.route, Timeout: c.Timeout + delivery.OutlookPatience,
		Keep:    time.Hour, // A late correction then finds the alert, and is not taken for a new one.
		Upgrade: func(old map[string]state.Record) map[string]*outbox.StoredEntry { return upgrade(old, c.URLs) },
	}
	if c.SendsIncidents() {
		settings.Bucket, settings.TellsOf, settings.Upgrade = "kubewitness-alertmanager-incidents", outbox.Incidents, nil
		settings.Gather, settings.Keep = time.Second, 7*24*time.Hour
	}
	return outbox.Run(ctx, env, settings, s)
}

func (s *Sink) route(inc *incident.Incident) []string {
	if slices.Contains(s.config.Severities, inc.Severity) {
		return s.config.URLs
	}
	return nil
}

// Send posts one batch to one peer.
func (s *Sink) Send(ctx context.Context, d *outbox.Delivery) error {
	others := d.Others(maxBatch - 1)
	d.Include(others...)
	var body []postable
	soon, cancel := context.WithTimeout(ctx, delivery.OutlookPatience) // for the whole batch
	defer cancel()
	for _, one := range append(others, d) {
		var m memo
		one.Recall(&m)
		if outlook := s.outlook.Soon(soon, one.Incident); s.config.SendsIncidents() {
			body = append(body, s.incidentUpdate(one, &m, outlook, time.Now())...)
		} else {
			body = append(body, s.alertUpdate(one, &m, outlook, time.Now())...)
		}
		one.Remember(m)
	}
	if len(body) == 0 {
		return outbox.ErrNothingToSend
	}
	// A label set that the peer has had must never be forgotten, or it could not be resolved.
	if err := d.Save(ctx); err != nil {
		return err
	}
	return post(ctx, s.config, d.To, body)
}

// alertUpdate gives an alert as the peer should now have it, after the ends of its earlier label sets.
func (s *Sink) alertUpdate(d *outbox.Delivery, m *memo, outlook *restore.Outlook, now time.Time) []postable {
	a := d.Alerts[0]
	m.Earlier = slices.DeleteFunc(m.Earlier, func(old labelSet) bool { return now.Sub(old.ReplacedAt) > repeatEnd })
	m.relabel(alertLabels(a, s.config), now)

	// A firing alert outlives three missed rounds, and a restart of the daemon.
	end := now.Add(4 * s.config.ResendInterval)
	switch {
	case d.Now.Over:
		m.end(d, a.EndsAt, now)
		if now.After(m.RepeatUntil) {
			return nil
		}
		end = m.EndsAt
	case d.Now.Silence != "":
		end = now
	default:
		m.EndsAt, m.RepeatUntil = time.Time{}, time.Time{}
		if d.Now.State != incident.Ongoing {
			end = now.Add(incidentLife)
		}
	}
	if d.Now.Over || d.Now.Silence == "" {
		d.FollowUpAt(now.Add(min(s.config.ResendInterval, nextRound(m, now))))
	}

	current := postable{Annotations: alertAnnotations(a, s.linker), GeneratorURL: s.linker.Links.For(a).Dashboard}
	annotations(current.Annotations).add("undo", outlook.Sentence(d.Incident))
	var list []postable
	for _, old := range m.Earlier {
		list = append(list, current.with(old.Labels, a.StartsAt, old.ReplacedAt, now))
	}
	return append(list, current.with(m.Labels, a.StartsAt, end, now))
}

// incidentUpdate gives an incident as the peer should now have it. Its earlier label sets go on
// firing beside the latest, since each may have been routed to a pager of its own.
func (s *Sink) incidentUpdate(d *outbox.Delivery, m *memo, outlook *restore.Outlook, now time.Time) []postable {
	inc := outlook.AddedTo(d.Incident)
	if d.Reason == outbox.News || m.Labels == nil {
		m.relabel(incidentLabels(inc, s.config), now)
	}
	end := now.Add(incidentLife)
	if d.Now.Over {
		m.end(d, now, now)
		if d.Reason == outbox.FollowUp && now.After(m.RepeatUntil) {
			return nil
		}
		end = m.EndsAt
	} else {
		m.EndsAt, m.RepeatUntil = time.Time{}, time.Time{}
	}
	d.FollowUpAt(now.Add(min(s.config.ResendInterval, nextRound(m, now))))

	links := s.linker.For(inc)
	current := postable{Annotations: incidentAnnotations(inc, links), GeneratorURL: links.Page}
	var list []postable
	for _, old := range m.Earlier {
		list = append(list, current.with(old.Labels, inc.StartsAt, end, now))
	}
	return append(list, current.with(m.Labels, inc.StartsAt, end, now))
}

// nextRound is the longest that a follow-up may wait, so that an ended alert is soon finished with.
func nextRound(m *memo, now time.Time) time.Duration {
	if m.RepeatUntil.IsZero() {
		return incidentLife
	}
	return m.RepeatUntil.Sub(now) + time.Second
}

// relabel makes labels the current set, and keeps the one before among the earlier sets.
func (m *memo) relabel(labels map[string]string, now time.Time) {
	if maps.Equal(m.Labels, labels) {
		return
	}
	m.Earlier = slices.DeleteFunc(m.Earlier, func(old labelSet) bool { return maps.Equal(old.Labels, labels) })
	if m.Labels != nil {
		m.Earlier = append(m.Earlier, labelSet{Labels: m.Labels, ReplacedAt: now})
	}
	if len(m.Earlier) > maxEarlier {
		m.Earlier = slices.Delete(m.Earlier, 1, 2) // The first stays, as the one that opened the page.
	}
	m.Labels = labels
}

// end fixes the time at which the peer is told that the alert ended.
func (m *memo) end(d *outbox.Delivery, endedAt, now time.Time) {
	switch {
	case d.Reason == outbox.News && !d.ToldElsewhere:
		m.EndsAt, m.RepeatUntil = now.Add(lateLife), now.Add(repeatEnd)
	case m.EndsAt.IsZero():
		m.EndsAt, m.RepeatUntil = times.Earlier(endedAt, now), now.Add(repeatEnd)
	}
}

func (p postable) with(labels map[string]string, start, end, now time.Time) postable {
	// Alertmanager refuses an end before the start, and a start ahead of its clock does not fire.
	p.Labels, p.StartsAt, p.EndsAt = labels, times.Earlier(start, times.Earlier(now, end.Add(-time.Second))), end
	return p
}
