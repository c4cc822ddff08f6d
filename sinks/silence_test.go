package sinks_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

func TestSilenceMatchers(t *testing.T) {
	r := newRig(t)
	type m = silence.Matchers
	direct, cascade, wide, scopeless := newAlert("eve", alert.Warning), newAlert("collector", alert.Warning), newAlert("eve", alert.Critical), newAlert("eve", alert.Warning)
	cascade.Cause = &alert.Cause{User: "eve"}
	wide.Namespaces, wide.Actors = []string{"shop", "pay"}, append(wide.Actors, alert.Actor{User: "bob"})
	scopeless.Namespaces = nil
	direct.NamespaceMetadata = map[string]alert.NamespaceMetadata{
		"shop": {Labels: map[string]string{"team": "retail", "env": "dev"}, Annotations: map[string]string{"owner": "ann"}},
	}
	wide.NamespaceMetadata = direct.NamespaceMetadata // Nothing is known of its other namespace.
	for _, c := range []struct {
		matchers m
		want     string // of direct, cascade, wide and scopeless
	}{
		{m{Clusters: []string{"*"}}, "dcws"},
		{m{Clusters: []string{"prod"}}, ""},
		{m{Namespaces: []string{"shop"}}, "dc"},
		{m{Namespaces: []string{"sh*", "pay"}}, "dcw"},
		{m{Namespaces: []string{"sh*", ""}, Exact: true}, "s"},
		{m{Users: []string{"eve"}}, "dcs"},
		{m{Users: []string{"collector"}}, ""},
		{m{Rules: []string{"bulk-*"}, Severities: []string{"critical"}}, "w"},
		{m{NamespaceLabels: map[string]string{"team": "ret*", "env": "*"}}, "d"},
		{m{NamespaceLabels: map[string]string{"team": "ret*"}, Exact: true}, ""},
		{m{NamespaceLabels: map[string]string{"team": "retail", "tier": "*"}}, ""},
		{m{NamespaceAnnotations: map[string]string{"owner": "ann"}}, "d"},
		{m{Incidents: []string{"incident-collector"}}, "c"},
	} {
		remove, got := r.silence(c.matchers), ""
		for i, a := range []*alert.Alert{direct, cascade, wide, scopeless} {
			if r.silences.Mark(a); a.Silenced != nil {
				got += "dcws"[i : i+1]
			}
		}
		if got != c.want {
			t.Errorf("%v silences %q, want %q", c.matchers, got, c.want)
		}
		remove()
	}
}

func TestIncidentIsSilencedOnlyIfEachOfItsRulesIs(t *testing.T) {
	r := newRig(t)
	inc := newIncident("eve", alert.Warning)
	inc.Rules = []string{"bulk-delete", "crd-deleted"}
	r.silence(silence.Matchers{Rules: []string{"bulk-delete"}})
	r.silences.MarkIncident(inc)
	if inc.Silenced != nil {
		t.Error("one rule's silence hid another rule's finding")
	}
	r.silence(silence.Matchers{Rules: []string{"crd-*"}, Users: []string{"eve"}})
	r.silences.MarkIncident(inc)
	if inc.Silenced == nil {
		t.Error("two silences that cover both rules did not silence it")
	}
}

func TestSilenceFollowsAMerge(t *testing.T) {
	r := newRig(t)
	first, second := newIncident("argo", alert.Warning), newIncident("ann", alert.Warning)
	r.silence(silence.Matchers{Incidents: []string{first.ID}})
	r.revise(first)
	r.revise(merged(first, second))
	r.start(bot)
	r.eventually(func() error {
		r.silences.MarkIncident(second)
		if second.Silenced == nil {
			return errors.New("the silence has not followed")
		}
		return nil
	})
	r.revise(second)
	r.expect()
}

func TestSilenceChangesOnlyWithARecordOfWhoChangedIt(t *testing.T) {
	r := newRig(t)
	var broken atomic.Bool
	store, err := silence.Open(t.Context(), r.connect(), 1, func(ctx context.Context, c silence.Change) error {
		if broken.Load() {
			return errors.New("the log is full")
		}
		return r.record.silence(ctx, c)
	})
	must.OK(t, err)
	call := func(method, path string, want int) string {
		ctx := silence.WithCaller(t.Context(), incident.Mark{By: "ci-token", Via: "api"})
		body := strings.NewReader(`{"matchers":{"clusters":["*"]},"duration":"1h","author":"the boss","reason":"r"}`)
		w := httptest.NewRecorder()
		store.Handler().ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, path, body))
		if w.Code != want {
			t.Fatalf("%s %s: got %d %s, want %d", method, path, w.Code, w.Body, want)
		}
		return w.Body.String()
	}
	var added silence.Silence
	must.OK(t, json.Unmarshal([]byte(call(http.MethodPost, silence.Path, http.StatusCreated)), &added))
	r.recorded("silence added cluster=* by ci-token via api, claiming the boss")
	broken.Store(true)
	call(http.MethodPost, silence.Path, http.StatusServiceUnavailable)
	call(http.MethodDelete, silence.Path+"/"+added.ID, http.StatusServiceUnavailable)
	if list := call(http.MethodGet, silence.Path, http.StatusOK); strings.Count(list, `"id"`) != 1 {
		t.Errorf("the silences changed without a record: %s", list)
	}
	broken.Store(false)
	call(http.MethodDelete, silence.Path+"/"+added.ID, http.StatusNoContent)
	r.recorded("silence removed cluster=* by ci-token via api")
}

func TestSilenceReachesEveryReplicaAndExpires(t *testing.T) {
	r := newRig(t)
	marks := func(store *silence.Store, user string, want bool) {
		r.eventually(func() error {
			a := newAlert(user, alert.Warning)
			if store.Mark(a); (a.Silenced != nil) != want {
				return fmt.Errorf("%s is marked %+v", user, a.Silenced)
			}
			return nil
		})
	}
	remove := r.silence(silence.Matchers{Users: []string{"before"}})
	other, err := silence.Open(t.Context(), r.connect(), 1, func(context.Context, silence.Change) error { return nil })
	must.OK(t, err)
	r.silence(silence.Matchers{Users: []string{"after"}})
	marks(other, "before", true)
	marks(other, "after", true)
	remove()
	marks(other, "before", false)

	_, err = other.Add(t.Context(), silence.Silence{Matchers: silence.Matchers{Users: []string{"brief"}}, Author: "a", Reason: "r", Until: time.Now().Add(3 * time.Second)})
	must.OK(t, err)
	r.start(webhook)
	r.revise(newIncident("brief", alert.Warning))
	r.message("brief deleted")
	r.recorded("silence removed user=before")
	r.recorded("silence expired user=brief")
	r.eventually(func() error {
		w := httptest.NewRecorder()
		other.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, silence.Path, nil))
		if list := w.Body.String(); strings.Contains(list, "brief") || !strings.Contains(list, "after") {
			return errors.New(list)
		}
		return nil
	})
}

func TestBadSilenceIsRefusedWithItsReason(t *testing.T) {
	r := newRig(t)
	const who, what = `"author":"a","reason":"r"`, `"matchers":{"users":["u"]}`
	for body, want := range map[string]string{
		`{`:                             "unexpected EOF",
		`{"duration":"1h",` + who + `}`: "needs a matcher",
		`{"matchers":{"user":["u"]},"duration":"1h",` + who + `}`:          "unknown field",
		`{"matchers":{"severities":["warn"]},"duration":"1h",` + who + `}`: "is no severity",
		`{` + what + `,"duration":"1h","reason":"r"}`:                      "needs an author",
		`{` + what + `,"duration":"1h","author":"a","reason":" "}`:         "needs a reason",
		`{` + what + `,` + who + `}`:                                       "expiry in the future",
		`{` + what + `,"duration":"soon",` + who + `}`:                     "not a duration",
		`{` + what + `,"duration":"91d",` + who + `}`:                      "90d at most",
		`{"duration":"1h","until":"2030-01-01T00:00:00Z"}`:                 "not both",
		`{"matchers":{"users":["` + strings.Repeat("u", 20_000) + `"]}}`:   "too large",
	} {
		w := httptest.NewRecorder()
		r.silences.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodPost, silence.Path, strings.NewReader(body)))
		if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), want) {
			t.Errorf("%.80s: got %d %s, want %q", body, w.Code, w.Body, want)
		}
	}
	for _, id := range []string{"unknown", "%2A", "a%20b"} {
		w := httptest.NewRecorder()
		r.silences.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodDelete, silence.Path+"/"+id, nil))
		if w.Code != http.StatusNotFound {
			t.Errorf("removing %s: got %d %s", id, w.Code, w.Body)
		}
	}
}
