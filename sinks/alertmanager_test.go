package sinks_test

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// alertmanager is the real program, and a receiver for its notifications.
type alertmanager struct {
	*rig
	address  string // of a proxy that keeps its port while the program is down
	behind   atomic.Pointer[url.URL]
	notified testenv.Log
	stop     func()
}

type managed struct {
	Labels, Annotations map[string]string
	EndsAt              time.Time
}

func (r *rig) newAlertmanager() *alertmanager {
	testenv.Program(r, "prometheus-alertmanager", "alertmanager")
	m := &alertmanager{rig: r}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		behind := m.behind.Load()
		if behind == nil {
			panic(http.ErrAbortHandler)
		}
		httputil.NewSingleHostReverseProxy(behind).ServeHTTP(w, req)
	}))
	r.Cleanup(front.Close)
	m.address = front.Listener.Addr().String()
	return m
}

func (m *alertmanager) url() string { return "http://" + m.address }

func (m *alertmanager) run() {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct {
			Alerts []struct {
				Status string
				Labels map[string]string
			}
		}
		if json.NewDecoder(r.Body).Decode(&body) == nil {
			for _, a := range body.Alerts {
				fmt.Fprintln(&m.notified, a.Status, cmp.Or(a.Labels["alert_id"], a.Labels["incident"]), a.Labels["severity"])
			}
		}
	}))
	m.Cleanup(receiver.Close)
	file := m.write("am-"+m.address, `route: {receiver: test, group_by: ['...'], group_wait: 0s, group_interval: 1s}
receivers: [{name: test, webhook_configs: [{url: '`+receiver.URL+`'}]}]`)
	cmd := exec.Command(testenv.Program(m, "prometheus-alertmanager", "alertmanager"),
		"--config.file="+file, "--storage.path="+m.TempDir(), "--web.listen-address=127.0.0.1:0", "--cluster.listen-address=")
	var log testenv.Log
	cmd.Stderr = &log
	must.OK(m, cmd.Start())
	m.stop = sync.OnceFunc(func() { m.behind.Store(nil); _ = cmd.Process.Kill(); _ = cmd.Wait() })
	m.Cleanup(m.stop)
	m.eventually(func() error {
		found := regexp.MustCompile(`address=(127\.0\.0\.1:[1-9]\d*)\s`).FindStringSubmatch(log.String())
		if found == nil {
			return fmt.Errorf("it has logged no address:\n%s", log.String())
		}
		m.behind.Store(&url.URL{Scheme: "http", Host: found[1]})
		_, err := m.active()
		return err
	})
}

func (m *alertmanager) active() (list []managed, err error) {
	resp, err := http.Get(m.url() + "/api/v2/alerts")
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	err = json.NewDecoder(resp.Body).Decode(&list)
	return list, err
}

// has waits until exactly these are active, each written as "ID SEVERITY COUNT".
func (m *alertmanager) has(want ...string) (list []managed) {
	m.Helper()
	m.eventually(func() (err error) {
		list, err = m.active()
		var got []string
		for _, a := range list {
			got = append(got, cmp.Or(a.Labels["alert_id"], a.Labels["incident"])+" "+a.Labels["severity"]+" "+cmp.Or(a.Annotations["count"], a.Annotations["still_gone"]))
		}
		if slices.Sort(got); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("active: %q, want %q", got, want)
		}
		return err
	})
	return list
}

func (m *alertmanager) told(line string) {
	m.Helper()
	m.eventually(func() error {
		if !strings.Contains(m.notified.String(), line) {
			return fmt.Errorf("no notification %q in:\n%s", line, m.notified.String())
		}
		return nil
	})
}

// With an hour between rounds nothing expires here, so every end was sent.
func TestAlertmanagerFollowsAnAlertOnEveryPeer(t *testing.T) {
	r := newRig(t)
	one, two := r.newAlertmanager(), r.newAlertmanager()
	one.run()
	yaml := fmt.Sprintf("alertmanager: {urls: [%q, %q], resendInterval: 1h, labels: {team: platform}}\nlinks: {runbook: 'https://wiki.example/{rule}'}", one.url(), two.url())
	first := r.start(yaml)
	a := newAlert("eve", alert.Warning)
	r.publish(a)
	got := one.has("id-eve warning 10")[0]
	if fmt.Sprint(got.Labels) != "map[alert_id:id-eve alertname:bulk-delete cluster:default escalation:0 incident:incident-eve namespace:shop severity:warning source:kubewitness team:platform]" ||
		got.Annotations["user"] != "eve" || got.Annotations["runbook_url"] != "https://wiki.example/bulk-delete" {
		t.Errorf("got %+v", got)
	}
	r.metricIs(1, "sink_failing", two.address)
	two.run()
	r.publish(counted(a, 20))
	one.has("id-eve warning 20")
	two.has("id-eve warning 20")
	one.told("firing id-eve warning")

	first.kill()
	r.publish(escalated(a))
	r.start(yaml)
	one.has("id-eve critical 100")
	one.told("resolved id-eve warning")
	remove := r.silence(silence.Matchers{Users: []string{"eve"}})
	one.has()
	remove()
	one.has("id-eve critical 100")
	r.publish(resolved(a))
	one.has()
	two.has()
}

func TestAlertmanagerIsSentFiringAlertsAgain(t *testing.T) {
	r := newRig(t)
	m := r.newAlertmanager()
	m.run()
	yaml := fmt.Sprintf("alertmanager: {urls: %q, resendInterval: 1s}", m.url())
	first := r.start(yaml)
	r.publish(newAlert("eve", alert.Warning))
	m.has("id-eve warning 10")
	first.stop()
	m.has() // with nobody to send it again, it expires
	r.start(yaml)
	expiry := m.has("id-eve warning 10")[0].EndsAt
	r.eventually(func() error {
		if !m.has("id-eve warning 10")[0].EndsAt.After(expiry) {
			return fmt.Errorf("it still expires at %v", expiry)
		}
		return nil
	})
	m.stop()
	m.run()
	m.has("id-eve warning 10")
}

func TestAlertmanagerNotifiesOfWhatEndedWhileItWasDown(t *testing.T) {
	r := newRig(t)
	m := r.newAlertmanager()
	a := newAlert("eve", alert.Warning)
	r.publish(a)
	r.publish(resolved(a))
	r.start(fmt.Sprintf("alertmanager: {urls: %q}", m.url()))
	r.metricIs(1, "sink_failing", m.address)
	m.run()
	m.told("firing id-eve warning")
	if end := m.has("id-eve warning 10")[0].EndsAt; time.Until(end) > time.Minute {
		t.Errorf("it fires until %v", end)
	}
}

func TestAlertmanagerPagesForAnIncidentUntilItHasRecovered(t *testing.T) {
	r := newRig(t)
	m := r.newAlertmanager()
	m.run()
	yaml := fmt.Sprintf("alertmanager: {urls: %q, send: incidents, resendInterval: 1s}", m.url())
	first := r.start(yaml)
	inc := newIncident("eve", alert.Warning)
	r.revise(inc)
	r.publish(newAlert("eve", alert.Warning))
	if end := m.has("incident-eve warning 10 secrets")[0].EndsAt; time.Until(end) < 24*time.Hour {
		t.Errorf("without the daemon, the page would resolve itself at %v", end)
	}
	first.kill()
	r.revise(worsened(inc))
	r.start(yaml)
	m.has("incident-eve critical 100 secrets", "incident-eve warning 100 secrets")
	r.silence(silence.Matchers{Users: []string{"eve"}})
	r.revise(stopped(inc))
	m.has("incident-eve critical 3 secrets", "incident-eve warning 3 secrets")
	m.stop()
	m.run()
	m.has("incident-eve critical 3 secrets", "incident-eve warning 3 secrets")
	m.told("firing incident-eve critical")
	if notified := m.notified.String(); strings.Contains(notified, "resolved") {
		t.Errorf("a page resolved while things were gone:\n%s", notified)
	}
	r.revise(recovered(inc))
	m.has()
}

// With an hour between rounds, each mark must have been sent as news.
func TestAlertmanagerIsToldWhoAcknowledgedOrExpectedAnIncident(t *testing.T) {
	r := newRig(t)
	m := r.newAlertmanager()
	m.run()
	r.start(fmt.Sprintf("alertmanager: {urls: %q, send: incidents, resendInterval: 1h}", m.url()))
	hasMarks := func(acknowledgedBy, expectedBy string) {
		t.Helper()
		r.eventually(func() error {
			got := m.has("incident-eve warning 10 secrets")[0].Annotations
			if got["acknowledged_by"] != acknowledgedBy || got["expected_by"] != expectedBy {
				return fmt.Errorf("the annotations are %q", got)
			}
			return nil
		})
	}
	inc := newIncident("eve", alert.Warning)
	r.revise(inc)
	hasMarks("", "")
	must.Get(r.record.Act(t.Context(), inc.ID, incident.Acknowledge, incident.Mark{By: "bob"}))
	hasMarks("bob", "")
	must.Get(r.record.Act(t.Context(), inc.ID, incident.MarkExpected, incident.Mark{By: "oncall", Claimed: "ann"}))
	hasMarks("bob", "oncall")
}

func TestAlertmanagerCanRouteByANamespacesOwner(t *testing.T) {
	owners := map[string]alert.NamespaceMetadata{
		"shop": {Labels: map[string]string{"example.com/team": "payments", "other": "x"}, Annotations: map[string]string{"pager": "shop-oncall"}},
		"cart": {Labels: map[string]string{"example.com/team": "payments"}},
	}
	for _, send := range []string{"alerts", "incidents"} {
		t.Run(send, func(t *testing.T) {
			r := newRig(t)
			m := r.newAlertmanager()
			m.run()
			r.start(fmt.Sprintf(`rules: {namespaceAnnotations: [pager]}
alertmanager: {urls: %q, send: %s, labels: {team: platform},
  labelsFromNamespaceLabels: {team: example.com/team}, labelsFromNamespaceAnnotations: {pager: pager}}`, m.url(), send))
			for user, namespaces := range map[string][]string{"one": {"shop"}, "several": {"tmp", "shop", "cart"}, "unowned": {"tmp"}, "none": nil} {
				a, inc := newAlert(user, alert.Warning), newIncident(user, alert.Warning)
				a.Namespaces, a.NamespaceMetadata, inc.Namespaces, inc.NamespaceMetadata = namespaces, owners, namespaces, owners
				r.revise(inc)
				r.publish(a)
			}
			want := []string{"none platform  ", "one payments shop-oncall ", "several payments,platform shop-oncall ", "unowned platform  "}
			r.eventually(func() error {
				list, err := m.active()
				var got []string
				for _, a := range list {
					got = append(got, strings.Join([]string{a.Annotations["user"], a.Labels["team"], a.Labels["pager"], a.Labels["other"]}, " "))
				}
				if slices.Sort(got); err == nil && !slices.Equal(got, want) {
					err = fmt.Errorf("active: %q, want %q", got, want)
				}
				return err
			})
		})
	}
}

func TestAlertmanagerBehindTLSAndCredentials(t *testing.T) {
	r := newRig(t)
	m := r.newAlertmanager()
	m.run()
	behind := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: m.address})
	proxy := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); r.Header.Get("Authorization") == "Bearer right" || user == "kw" && password == "right" {
			behind.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer proxy.Close()
	r.write("ca", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})))
	r.write("right", "right\n")
	for keys, works := range map[string]bool{
		"caFile: ca, bearerToken: {file: right}": true, "caFile: ca, username: kw, password: {file: right}": true,
		"caFile: ca": false, "bearerToken: {file: right}": false, "caFile: right, bearerToken: {file: right}": false,
	} {
		if err := sinks.SendTest(t.Context(), r.config(fmt.Sprintf("alertmanager: {urls: %q, %s}", proxy.URL, keys)), io.Discard); (err == nil) != works {
			t.Errorf("%s: %v", keys, err)
		}
	}
	m.has("test info ")
}

func TestAlertmanagerKeepsAnAlertFiringUntilItsIncidentHasRecovered(t *testing.T) {
	r := newRig(t)
	m := r.newAlertmanager()
	m.run()
	yaml := fmt.Sprintf("alertmanager: {urls: %q, resendInterval: 1h}", m.url())
	first := r.start(yaml)
	inc, a := newIncident("eve", alert.Warning), newAlert("eve", alert.Warning)
	r.revise(inc)
	r.publish(a)
	m.has("id-eve warning 10")
	r.revise(stopped(inc))
	r.publish(resolved(a))
	r.eventually(func() error {
		if end := m.has("id-eve warning 10")[0].EndsAt; time.Until(end) < 24*time.Hour {
			return fmt.Errorf("it fires only until %v", end)
		}
		return nil
	})
	first.stop()
	r.start(yaml)
	r.revise(recovered(inc))
	m.has()
}
