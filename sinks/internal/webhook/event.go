package webhook

import (
	"github.com/kubewitness/kubewitness/config/webhookbody"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

// memo is stored for each incident and webhook. Its JSON names never change.
type memo struct {
	// StoppedAtNews is the incident's count of news when the webhook was last told that it had stopped.
	// A slow purge stops and goes on many times, and only the first stop after each piece of news is told.
	StoppedAtNews int `json:"stoppedAtNews,omitempty"`
}

// nextEvent gives the event that a webhook should hear next, or nothing. One event tells one thing,
// so it takes out of d.Now what must wait for the next. For example, if an incident began, was
// acknowledged and stopped while the webhook was down, it hears "opened" and then "acknowledged".
// If the incident began and recovered, it hears "opened" and then "resolved".
func nextEvent(d *outbox.Delivery, m memo) webhookbody.Event {
	told, now := d.Told, &d.Now
	// News that may have arrived is sent again even if the incident has since been silenced or merged.
	// Otherwise a page might be open that would never be resolved.
	if d.Unsure != nil {
		now.News = max(now.News, d.Unsure.Now.News)
	}
	acknowledged := now.Acknowledged != 0 && now.Acknowledged != told.Acknowledged
	switch {
	case now.News > told.News:
		now.Over, now.Merged = false, false
		if acknowledged {
			now.Acknowledged = told.Acknowledged
		}
		if told.News == 0 || told.Over {
			return webhookbody.Opened
		}
		return webhookbody.Escalated
	case told.News == 0:
		return ""
	case now.Over && !told.Over:
		return webhookbody.Resolved
	case acknowledged && !now.Over:
		now.State, now.Merged = told.State, told.Merged
		return webhookbody.Acknowledged
	case now.Merged && !told.Merged:
		return webhookbody.Merged
	case now.State == incident.Stopped && told.State != incident.Stopped && !now.Merged && m.StoppedAtNews != now.News:
		return webhookbody.Stopped
	case now.Version != told.Version:
		return webhookbody.Updated
	}
	return ""
}
