package sinks_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

func TestSilenceMatchers(t *testing.T) {
	r := newRig(t)
	type m = silence.Matchers
	direct, cascade, wide, scopeless := newAlert("eve", alert.Warning), newAlert("collector", alert.Warning), newAlert("eve", alert.Critical), newAlert("eve", alert.Warning)
	cascade.Cause = &alert.Cause{User: "eve"}
	wide.Namespaces, wide.Actors = []string{"shop", "pay"}, append(wide.Actors, alert.Actor{User: "bob"})
	scopeless.Namespaces = nil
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
	other, err := silence.Open(t.Context(), r.connect(), 1)
	must.OK(t, err)
	r.silence(silence.Matchers{Users: []string{"after"}})
	marks(other, "before", true)
	marks(other, "after", true)
	remove()
	marks(other, "before", false)

	_, err = other.Add(t.Context(), silence.Silence{Matchers: silence.Matchers{Users: []string{"brief"}}, Author: "a", Reason: "r", Until: time.Now().Add(3 * time.Second)})
	must.OK(t, err)
	r.start(webhook)
	r.publish(newAlert("brief", alert.Warning))
	r.message("brief deleted")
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
