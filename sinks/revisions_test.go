package sinks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// This file makes the revisions that the engine would.

// newAlert is a firing alert, alone in an incident unless the test changes that.
func newAlert(name string, severity alert.Severity) *alert.Alert {
	a := &alert.Alert{
		Schema: alert.Schema, ID: "id-" + name, Incident: "incident-" + name, Cluster: "default", Rule: "bulk-delete",
		Severity: severity, Status: alert.Firing, StartsAt: time.Now().Add(-time.Minute), Outcome: alert.Done,
		Actors: []alert.Actor{{User: name, UserAgent: "kubectl", SourceIP: "192.0.2.7"}}, Namespaces: []string{"shop"},
		Exception: &alert.Exception{Users: []string{name}, UpTo: 20},
	}
	return counted(a, 10)
}

func counted(a *alert.Alert, n int) *alert.Alert {
	a.Count, a.Summary = &n, fmt.Sprintf("%s deleted %d pods in shop", a.Actors[0].User, n)
	return a
}

// escalated makes it critical, with a count of 100.
func escalated(a *alert.Alert) *alert.Alert {
	a.Escalation++
	a.Severity = alert.Critical
	return counted(a, 100)
}

func resolved(a *alert.Alert) *alert.Alert {
	a.Status, a.EndsAt = alert.Resolved, time.Now()
	return a
}

// sibling is another rule's alert in the same incident.
func sibling(a *alert.Alert, rule string) *alert.Alert {
	b := newAlert(a.Actors[0].User, a.Severity)
	b.ID, b.Rule = a.ID+"-"+rule, rule
	return b
}

// publish gives each alert its next revision, as the daemon does.
func (r *rig) publish(alerts ...*alert.Alert) {
	r.Helper()
	for _, a := range alerts {
		a.Revision++
		r.silences.Mark(a)
		r.store("alerts", must.Get(json.Marshal(a)))
	}
}

func (r *rig) store(subject string, data []byte) {
	r.eventually(func() error {
		_, err := r.js.Publish(r.Context(), subject, data)
		return err
	})
}

// newIncident is an ongoing incident, which newAlert's alert of the same name belongs to.
func newIncident(name string, severity alert.Severity) *incident.Incident {
	return grown(&incident.Incident{
		Schema: incident.Schema, ID: "incident-" + name, Cluster: "default", Severity: severity, State: incident.Ongoing,
		Responsible: &incident.Party{User: name, UserAgent: "kubectl", SourceIP: "192.0.2.7", Certainty: alert.Certain},
		Namespaces:  []string{"shop"}, Rules: []string{"bulk-delete"}, Alerts: []string{"id-" + name},
		StartsAt: time.Now().Add(-time.Minute),
	}, 10)
}

func grown(inc *incident.Incident, n int) *incident.Incident {
	inc.Removed, inc.StillGone = map[string]int{"secrets": n}, map[string]int{"secrets": n}
	inc.Title = fmt.Sprintf("%s deleted %d secrets in shop", inc.Responsible.User, n)
	return inc
}

// worsened escalates an incident to critical, with a count of 100.
func worsened(inc *incident.Incident) *incident.Incident {
	inc.Escalation++
	inc.Severity, inc.State = alert.Critical, incident.Ongoing
	return grown(inc, 100)
}

// stopped leaves 3 objects gone.
func stopped(inc *incident.Incident) *incident.Incident {
	inc.State, inc.StillGone, inc.EndsAt = incident.Stopped, map[string]int{"secrets": 3}, time.Now()
	return inc
}

func recovered(inc *incident.Incident) *incident.Incident {
	inc.State, inc.StillGone, inc.EndsAt = incident.Recovered, nil, time.Now()
	return inc
}

func merged(inc, into *incident.Incident) *incident.Incident {
	inc.MergedInto, inc.State, inc.Removed, inc.StillGone = into.ID, incident.Recovered, nil, nil
	return inc
}

// revise gives each incident its next revision, with what people have said about it, as the daemon does.
func (r *rig) revise(incidents ...*incident.Incident) {
	r.record.mu.Lock()
	defer r.record.mu.Unlock()
	for _, inc := range incidents {
		r.record.store(*inc)
	}
}

// record stands in for the daemon's record of incidents and actions.
type record struct {
	rig *rig
	log testenv.Log

	mu        sync.Mutex
	incidents map[string]incident.Incident
}

func (c *record) store(inc incident.Incident) {
	last := c.incidents[inc.ID]
	inc.Revision, inc.UpdatedAt = last.Revision+1, time.Now()
	if inc.Escalation == last.Escalation {
		inc.Acknowledged = last.Acknowledged
	}
	inc.Expected, inc.Closed = last.Expected, last.Closed
	if inc.Closed != nil {
		inc.State = incident.Closed
	}
	c.rig.silences.MarkIncident(&inc)
	c.incidents[inc.ID] = inc
	c.rig.store("incidents", must.Get(json.Marshal(inc)))
}

func (c *record) Act(_ context.Context, id string, action incident.Action, mark incident.Mark) (incident.Incident, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintf(&c.log, "%s %s by %s via %s: %s\n", action, id, mark.By, mark.Via, mark.Note)
	inc := c.incidents[id]
	mark.Time = time.Now()
	switch action {
	case incident.Acknowledge:
		inc.Acknowledged = &mark
	case incident.Close:
		inc.Closed = &mark
	case incident.MarkExpected:
		inc.Expected = &mark
	}
	c.incidents[id] = inc
	c.store(inc)
	return c.incidents[id], nil
}

func (c *record) Record(_ context.Context, e actions.Entry) error {
	fmt.Fprintf(&c.log, "%s %s by %s via %s\n", e.Action, e.Incident, e.By, e.Via)
	return nil
}

func (c *record) silence(_ context.Context, change silence.Change) error {
	fmt.Fprintf(&c.log, "silence %s %s by %s via %s, claiming %s\n", change.Kind, change.Silence.Matchers, change.By.By, change.By.Via, change.By.Claimed)
	return nil
}

// recorded waits for a line of the action log.
func (r *rig) recorded(line string) {
	r.Helper()
	r.eventually(func() error {
		if log := r.record.log.String(); !testenv.ContainsAll(log, line) {
			return fmt.Errorf("the action log lacks %q:\n%s", line, log)
		}
		return nil
	})
}
