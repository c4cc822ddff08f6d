package sinks_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakepager"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

const routingKey = fakepager.RoutingKey

// pager is a fake PagerDuty, and the config that reaches it. The config always gives a URL, since
// the template's default is the real service.
type pager struct {
	*rig
	*fakepager.PagerDuty
	yaml string
}

func newPager(t *testing.T) *pager {
	p := &pager{rig: newRig(t), PagerDuty: fakepager.NewPagerDuty(t)}
	p.write("pager", p.URL)
	p.write("key", routingKey+"\n")
	p.yaml = "webhooks:\n  - {name: pager, template: pagerduty, url: {file: pager}, apiKey: {file: key}, timeout: 3s}\n"
	return p
}

// has waits until there are exactly these pages, each written as "NAME STATUS".
func (p *pager) has(want ...string) {
	p.Helper()
	p.eventually(func() error {
		var got []string
		for _, page := range p.Pages() {
			got = append(got, strings.TrimPrefix(page.Key, "kubewitness/default/incident-")+" "+page.Status)
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("the pages are %q, want %q", got, want)
		}
		return nil
	})
}

func (p *pager) act(inc *incident.Incident, action incident.Action) {
	must.Get(p.record.Act(p.Context(), inc.ID, action, incident.Mark{By: "oncall"}))
}

func TestPageResolvesOnlyWhenTheIncidentHasRecoveredOrIsClosed(t *testing.T) {
	p := newPager(t)
	first := p.start(p.yaml)
	ann, bob := newIncident("ann", alert.Warning), newIncident("bob", alert.Critical)
	p.revise(ann, bob, newIncident("routine", alert.Info))
	p.has("ann triggered", "bob triggered")
	first.stop()

	p.start(p.yaml)
	p.revise(worsened(ann))
	p.revise(stopped(ann), stopped(bob))
	p.silence(silence.Matchers{Users: []string{"bob"}})
	p.act(bob, incident.MarkExpected)
	p.act(bob, incident.Acknowledge)
	p.act(ann, incident.Acknowledge)
	p.has("ann acknowledged", "bob acknowledged")
	p.revise(recovered(ann))
	p.has("ann resolved", "bob acknowledged")
	p.act(bob, incident.Close)
	p.has("ann resolved", "bob resolved")

	ann.State = incident.Ongoing // It has begun again, so the page must too.
	p.revise(grown(ann, 200))
	p.has("ann resolved", "ann triggered", "bob resolved")
}

func TestOnePageForEachIncidentThroughFaultsAndCrashes(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fakepager.Fault{
		"429": {Status: 429}, "400": {Status: 400}, "503": {Status: 503},
		"taken, then 500": {Status: 500, Late: true}, "taken, then no answer": {Hang: true, Late: true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPager(t)
			failAndCrash := func(revisions ...*incident.Incident) {
				calls := p.Calls()
				p.FailNext(fault)
				p.revise(revisions...)
				replica := p.start(p.yaml)
				p.eventually(func() error {
					if p.Calls() == calls {
						return errors.New("no call yet")
					}
					return nil
				})
				replica.kill()
			}
			lasting, brief := newIncident("lasting", alert.Critical), newIncident("brief", alert.Critical)
			failAndCrash(lasting, brief)
			failAndCrash(stopped(lasting), recovered(brief))
			p.start(p.yaml)
			p.has("brief resolved", "lasting triggered")
			p.revise(recovered(lasting))
			p.has("brief resolved", "lasting resolved")
		})
	}
}

func TestPageThatMayHaveOpenedIsResolvedThoughItWasSilencedMeanwhile(t *testing.T) {
	p := newPager(t)
	p.FailNext(fakepager.Fault{Status: 500, Late: true})
	p.start(p.yaml)
	inc := newIncident("eve", alert.Critical)
	p.revise(inc)
	p.has("eve triggered")
	p.silence(silence.Matchers{Users: []string{"eve"}})
	p.revise(recovered(inc))
	p.has("eve resolved")
}

func TestPageOfAMergedIncidentLastsAsLongAsTheOther(t *testing.T) {
	p := newPager(t)
	first := p.start(p.yaml)
	argo, ann, bob := newIncident("argo", alert.Critical), newIncident("ann", alert.Critical), newIncident("bob", alert.Critical)
	p.revise(argo)
	p.has("argo triggered")
	p.revise(merged(argo, ann), ann)
	p.has("ann triggered", "argo triggered")
	first.stop()
	p.revise(merged(ann, bob), stopped(bob))
	p.start(p.yaml)
	p.has("ann triggered", "argo triggered", "bob triggered")
	p.revise(recovered(bob))
	p.has("ann resolved", "argo resolved", "bob resolved")
}

func TestBuiltInTemplatesKeepTextAsText(t *testing.T) {
	p := newPager(t)
	teams := fakepager.NewTeams(t)
	p.write("teams", teams.URL)
	p.start(p.yaml + "  - {name: teams, template: teams, url: {file: teams}}\n" +
		"admin: {publicURL: 'https://witness.example'}\nlinks: {runbook: 'https://wiki.example/{rule}'}\n")
	const markup = `x","event_action":"resolve"} [click](https://a.example) <at>all</at> {{.APIKey}} \`
	inc, long := newIncident(markup, alert.Critical), strings.Repeat(`"\`+"\n", 600)
	inc.ID, inc.Details = "incident-eve", map[string]string{}
	inc.Responsible.UserAgent = long
	for i := range incident.MaxLosses {
		inc.Chain = append(inc.Chain, incident.Link{User: long})
		inc.Losses = append(inc.Losses, incident.Object{Ref: incident.Ref{Resource: "secrets", Name: long}, Fate: incident.Gone})
		inc.Stuck = append(inc.Stuck, incident.Stuck{Name: long})
		inc.NextSteps = append(inc.NextSteps, alert.Step{Text: long, Command: strings.Repeat(`"`, 500)})
		inc.Details[fmt.Sprint(i)] = long
	}
	cards := func(n int) fakepager.Card {
		p.eventually(func() error {
			if got := len(teams.Cards()); got != n {
				return fmt.Errorf("%d cards, want %d", got, n)
			}
			return nil
		})
		return teams.Cards()[n-1]
	}

	p.revise(inc)
	p.has("eve triggered")
	headline := "Critical in cluster default: " + markup + " deleted 10 secrets in shop"
	links := []string{"https://witness.example/incidents/incident-eve", "https://wiki.example/bulk-delete"}
	if page := p.Pages()[0]; page.Summary != headline || page.Severity != "critical" || !slices.Equal(page.Links, links) ||
		!strings.Contains(page.Details, `"still gone":"10 secrets"`) {
		t.Errorf("the page is %+v", page)
	}
	if card := cards(1); card.Lines[0] != headline || card.Color != "Attention" || !slices.Equal(card.Links, links) {
		t.Errorf("the card is %+v", card)
	}
	p.revise(grown(inc, 20))
	p.revise(stopped(inc))
	if card := cards(2); !strings.HasPrefix(card.Lines[0], "Stopped, 3 of 20 still gone") || card.Color == "Good" {
		t.Errorf("the second card starts %q in %s", card.Lines[0], card.Color)
	}
	p.revise(recovered(inc))
	if card := cards(3); !strings.HasPrefix(card.Lines[0], "Recovered") || card.Color != "Good" {
		t.Errorf("the third card starts %q in %s", card.Lines[0], card.Color)
	}
	p.has("eve resolved")
	if n := p.Pages()[0].Triggers; n != 1 {
		t.Errorf("the page was triggered %d times", n)
	}
}

// receive starts a server that writes down what describe says of each request. The file "receiver" has its URL.
func (r *rig) receive(describe func(req *http.Request, body []byte) string) (heard func(want string)) {
	var log testenv.Log
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		if body, err := io.ReadAll(req.Body); err == nil {
			fmt.Fprintln(&log, describe(req, body))
		}
	}))
	r.Cleanup(server.Close)
	r.write("receiver", server.URL+"/fake-webhook-secret")
	return func(want string) {
		r.Helper()
		r.eventually(func() error {
			if !strings.HasPrefix(log.String(), want) {
				return fmt.Errorf("the receiver heard:\n%swant:\n%s", log.String(), want)
			}
			return nil
		})
	}
}

func TestWebhookPostsSignedRevisionsByItsRoutes(t *testing.T) {
	r := newRig(t)
	heard := r.receive(func(req *http.Request, body []byte) string {
		mac := hmac.New(sha256.New, []byte("signing key"))
		fmt.Fprintf(mac, "%s.%s.%s", req.Header.Get("Webhook-Id"), req.Header.Get("Webhook-Timestamp"), body)
		var inc incident.Incident
		if req.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) ||
			req.Header.Get("Authorization") != "Bearer signing key" || json.Unmarshal(body, &inc) != nil {
			return fmt.Sprintf("a bad request: %v %s", req.Header, body)
		}
		return fmt.Sprint(req.Header.Get("Kubewitness-Event"), " ", inc.ID, " ", inc.Revision)
	})
	r.write("key", "signing key")
	r.start("webhooks: {name: own, url: {file: receiver}, signingKey: {file: key}, bearerToken: {file: key}, routes: {namespaceLabels: {team: retail}}}")
	inc := newIncident("eve", alert.Warning)
	inc.NamespaceMetadata = map[string]alert.NamespaceMetadata{"shop": {Labels: map[string]string{"team": "retail"}}}
	r.revise(newIncident("unrouted", alert.Critical))
	want := ""
	for i, step := range []struct {
		event  string
		change func(*incident.Incident) *incident.Incident
	}{
		{"opened", func(inc *incident.Incident) *incident.Incident { return inc }},
		{"updated", func(inc *incident.Incident) *incident.Incident { return grown(inc, 20) }},
		{"escalated", worsened}, {"stopped", stopped}, {"resolved", recovered},
	} {
		r.revise(step.change(inc))
		want += fmt.Sprintln(step.event, "incident-eve", i+1)
		heard(want)
	}
}

func TestWebhookWithABodyOfItsOwn(t *testing.T) {
	r := newRig(t)
	heard := r.receive(func(_ *http.Request, body []byte) string { return string(body) })
	r.start(`webhooks:
  - name: own
    url: {file: receiver}
    body: '{{if ne .Event "stopped"}}{"what": {{.Event}}, "who": {{with .Incident.Responsible}}{{.User}}{{else}}null{{end}}}{{end}}'`)
	inc := newIncident(`e"ve`, alert.Warning)
	inc.ID = "incident"
	r.revise(inc)
	const opened = `{"what": "opened", "who": "e\"ve"}` + "\n"
	heard(opened)
	r.revise(stopped(inc))
	r.revise(recovered(inc))
	heard(opened + `{"what": "resolved", "who": "e\"ve"}` + "\n")
}

func TestHeartbeatIsSentOnlyWhileEventsAreCorrelated(t *testing.T) {
	r := newRig(t)
	var healthy atomic.Bool
	var asked atomic.Int32
	r.daemon.Correlating = func(context.Context) error {
		if asked.Add(1) > 3 {
			healthy.Store(true)
			return nil
		}
		return errors.New("cluster prod has stalled")
	}
	heard := r.receive(func(*http.Request, []byte) string { return fmt.Sprint("healthy: ", healthy.Load()) })
	r.start("heartbeat: {url: {file: receiver}, interval: 1s}")
	heard("healthy: true\nhealthy: true\n")
	if n := strings.Count(r.log.String(), "cluster prod has stalled"); n != 1 {
		t.Errorf("the reason was logged %d times", n)
	}
}

func TestHeartbeatFollowsAStartAtOnceAndWithoutAWarning(t *testing.T) {
	r := newRig(t)
	var asked atomic.Int32
	r.daemon.Correlating = func(context.Context) error {
		if asked.Add(1) == 1 {
			return errors.New("starting")
		}
		return nil
	}
	heard := r.receive(func(*http.Request, []byte) string { return "beat" })
	r.start("heartbeat: {url: {file: receiver}, interval: 1h}")
	heard("beat\n")
	if log := r.log.String(); strings.Contains(log, "withheld") {
		t.Errorf("an ordinary start gave a warning:\n%s", log)
	}
}

func TestSendTestLeavesNoPageOpen(t *testing.T) {
	p := newPager(t)
	heard := p.receive(func(*http.Request, []byte) string { return "beat" })
	var out strings.Builder
	must.OK(t, sinks.SendTest(t.Context(), p.config(p.yaml+"heartbeat: {url: {file: receiver}}"), &out))
	heard("beat\n")
	if pages := p.Pages(); len(pages) != 1 || pages[0].Status != "resolved" || !strings.Contains(out.String(), "ok    webhook pager") {
		t.Errorf("the pages are %+v after:\n%s", pages, &out)
	}
}
