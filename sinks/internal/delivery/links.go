package delivery

import (
	"net/url"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/config/webhookbody"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Linker makes the links that notifications carry.
type Linker struct {
	Links config.Links
	// PublicURL is the root of the web pages. It is empty if they are not linked to.
	PublicURL string
}

// Links are the addresses for one incident.
type Links = webhookbody.Links

// Page is the address of an incident's web page.
func (l Linker) Page(id string) string {
	if l.PublicURL == "" {
		return ""
	}
	return l.PublicURL + "/incidents/" + url.PathEscape(id)
}

// For gives an incident's links. Its first rule and its first alert fill {rule} and {id}.
func (l Linker) For(inc *incident.Incident) Links {
	a := &alert.Alert{Incident: inc.ID, Cluster: inc.Cluster, Namespaces: inc.Namespaces, StartsAt: inc.StartsAt}
	if len(inc.Rules) > 0 {
		a.Rule = inc.Rules[0]
	}
	if len(inc.Alerts) > 0 {
		a.ID = inc.Alerts[0]
	}
	if inc.State != incident.Ongoing && !inc.EndsAt.IsZero() {
		a.Status, a.EndsAt = alert.Resolved, inc.EndsAt
	}
	filled := l.Links.For(a)
	return Links{Page: l.Page(inc.ID), Runbook: filled.Runbook, Dashboard: filled.Dashboard}
}
