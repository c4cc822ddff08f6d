package web

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/api/access"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history/lookup"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/internal/testenv/stories"
)

const testToken = "a-token-for-reading"

// sessionMap stands in for JetStream, with which the daemon's own tests sign in and out.
type sessionMap struct{ records sync.Map }

func (s *sessionMap) Put(_ context.Context, key string, record []byte) error {
	s.records.Store(key, record)
	return nil
}

func (s *sessionMap) Get(_ context.Context, key string) ([]byte, error) {
	value, _ := s.records.Load(key)
	record, _ := value.([]byte)
	return record, nil
}

func (s *sessionMap) Remove(_ context.Context, key string) error {
	s.records.Delete(key)
	return nil
}

func newGate(admin *config.Admin, loopback bool) *access.Gate {
	return access.NewGate(func() *config.Admin { return admin }, loopback, &sessionMap{}, slog.New(slog.DiscardHandler))
}

// openGate needs no token.
func openGate() *access.Gate { return newGate(&config.Admin{}, true) }

// lockedGate needs testToken. The token "for-metrics" opens no page.
func lockedGate(t *testing.T) *access.Gate {
	t.Setenv("PAGES_TOKEN", testToken)
	t.Setenv("METRICS_TOKEN", "for-metrics")
	return newGate(&config.Admin{Tokens: map[string]config.NamedToken{
		"pages":      {Secret: config.Secret{Env: "PAGES_TOKEN"}, Access: config.ReadAccess},
		"prometheus": {Secret: config.Secret{Env: "METRICS_TOKEN"}, Access: config.MetricsAccess},
	}}, false)
}

func pages(reader lookup.Reader, gate *access.Gate) http.Handler {
	names := func(context.Context) (lookup.Names, error) {
		return lookup.Names{Clusters: []string{"prod", "staging"}, Rules: []string{"mass-pod-removal"}}, nil
	}
	return Handler(Options{Reader: reader, Gate: gate, Names: names, Status: troubledStatus})
}

// ask sends a request to a handler. Headers are given as a name and a value in turn. With a form it is a POST.
func ask(h http.Handler, target string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, "http://localhost"+target, nil)
	if form != nil {
		r = httptest.NewRequest(http.MethodPost, "http://localhost"+target, strings.NewReader(form.Encode()))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for i := 0; i < len(headers); i += 2 {
		if headers[i] == "Host" {
			r.Host = headers[i+1]
		}
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestPagesAnswerOrSayWhyNot(t *testing.T) {
	h := pages(stories.Reader(time.Now(), 120), openGate())
	for _, c := range []struct {
		target string
		code   int
		text   string
	}{
		{"/?utm_source=mail", 200, "4 incidents"},
		{"/?since=2h", 200, "2 incidents"}, // The stuck one is old, but still ongoing.
		{"/?user=carol", 200, "1 incident "},
		{"/?text=nothing-like-it", 200, "No incidents"},
		{"/?until=01/02/2026", 400, "Check the field until"},
		{"/?since=1h&until=2020-01-01", 200, "No incidents"},
		{"/incidents/5a0b", 200, "3 of 5 still gone"},
		{"/incidents/" + stories.Stuck, 200, "for 3d3h"},
		{"/incidents/" + stories.Huge + "?page=99", 200, "101 to 120 of 120"},
		{"/incidents/" + stories.Huge + "?q=none&page=-1", 200, "No object matches"},
		{"/incidents/5", 400, "More than one"},
		{"/incidents/ffff", 404, "No incident has the ID"},
		{"/no/such/page", 404, "no page at this address"},
		{"/deletions?name=deploy/cart", 200, "alice@example.com"},
		{"/deletions?name=deployment.apps/nothing", 200, "No such deletion"},
		{"/deletions?name=shop/cart", 200, "deployments/cart"},
		{"/deletions?name=argocd/cart", 200, "No such deletion"},
		{"/deletions?name=deployment+cart+in+shop", 200, "deployments/cart"},
		{"/deletions?name=deployment+shop/cart", 200, "deployments/cart"},
		{"/deletions?resource=deploymnet", 400, "did you mean deployments?"},
		{"/?cluster=prdo", 400, "did you mean prod?"},
		{"/?rule=mass-pod-removal", 200, "1 incident "},
		{"/incidents/" + stories.Shop + "/post-mortem.md", 200, "## Timeline"},
		{"/incidents/" + stories.Shop + "/other", 404, "no page at this address"},
		{"/deletions?name=nothing", 200, "No such deletion"},
	} {
		if w := ask(h, c.target, nil); w.Code != c.code || !strings.Contains(w.Body.String(), c.text) {
			_, content, _ := strings.Cut(w.Body.String(), "<main")
			t.Errorf("%s gave %d, want %d and %q:\n%s", c.target, w.Code, c.code, c.text, content)
		}
	}
}

func TestAnotherSiteMayOnlyLink(t *testing.T) {
	h := pages(stories.Reader(time.Now(), 0), openGate())
	from := func(site, mode, dest string) []string {
		return []string{"Sec-Fetch-Site", site, "Sec-Fetch-Mode", mode, "Sec-Fetch-Dest", dest}
	}
	for name, c := range map[string]struct {
		target  string
		form    url.Values
		headers []string
		code    int
	}{
		"a link":                     {"/", nil, from("cross-site", "navigate", "document"), 200},
		"a frame":                    {"/", nil, from("cross-site", "navigate", "iframe"), 403},
		"a script":                   {"/", nil, from("cross-site", "cors", "empty"), 403},
		"an image from another port": {"/", nil, from("same-site", "no-cors", "image"), 403},
		"a script over plain HTTP":   {"/", nil, []string{"Origin", "http://other.example"}, 403},
		"a form":                     {"/sign-out", url.Values{}, from("cross-site", "navigate", "document"), 403},
		"a form over plain HTTP":     {"/sign-out", url.Values{}, []string{"Origin", "http://other.example"}, 403},
		"our form over plain HTTP":   {"/sign-out", url.Values{}, []string{"Origin", "http://localhost"}, 303},
		"a name that leads here":     {"/", nil, []string{"Host", "other.example", "Sec-Fetch-Site", "same-origin"}, 403},
		"a change":                   {"/incidents/" + stories.Shop, url.Values{}, nil, 405},
	} {
		w := ask(h, c.target, c.form, c.headers...)
		if w.Code != c.code || !strings.Contains(w.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s gave %d, want %d; headers: %v", name, w.Code, c.code, w.Header())
		}
	}
}

func TestWhoMayRead(t *testing.T) {
	reader := stories.Reader(time.Now(), 0)
	locked := lockedGate(t)
	proxied := httptest.NewRequest(http.MethodGet, "/", nil)
	proxied.SetBasicAuth("alice@example.com", testToken)
	cookie := func() []string {
		return []string{"Cookie", cookieName + "=" + must.Get(locked.SignIn(proxied, testToken))}
	}
	ended := cookie()
	ask(Handler(Options{Gate: locked}), "/sign-out", url.Values{}, ended...)
	for name, c := range map[string]struct {
		gate    *access.Gate
		headers []string
		code    int
	}{
		"no token is set":          {newGate(&config.Admin{}, false), nil, 403},
		"no token behind a proxy":  {newGate(&config.Admin{PublicURL: "https://witness.example"}, true), nil, 403},
		"nothing is given":         {locked, nil, 401},
		"a wrong token":            {locked, []string{"Authorization", "Bearer wrong"}, 401},
		"a token for metrics":      {locked, []string{"Authorization", "Bearer for-metrics"}, 401},
		"a bearer token":           {locked, []string{"Authorization", "Bearer " + testToken}, 200},
		"a proxy's password":       {locked, []string{"Authorization", proxied.Header.Get("Authorization")}, 200},
		"a sign-in":                {locked, cookie(), 200},
		"a sign-in that has ended": {locked, ended, 401},
		"a made-up cookie":         {locked, []string{"Cookie", cookieName + "=x"}, 401},
	} {
		for _, target := range []string{"/", "/incidents", "/incidents/" + stories.Shop, "/deletions"} {
			w := ask(pages(reader, c.gate), target, nil, c.headers...)
			if w.Code != c.code || strings.Contains(w.Body.String(), "alice@example.com") != (c.code == 200) {
				t.Errorf("%s: %s gave %d, want %d", name, target, w.Code, c.code)
			}
		}
	}
}

func TestSigningInStaysOnThisSiteAndKeepsTheTokenOutOfTheCookie(t *testing.T) {
	h := Handler(Options{Gate: lockedGate(t)})
	for _, next := range []string{"incidents/abc?q=x", "/other.example", "//other.example", "https://other.example"} {
		w := ask(h, "/sign-in", url.Values{"token": {testToken + "\n"}, "next": {next}}, "Origin", "https://localhost")
		target, err := (&url.URL{Scheme: "https", Host: "localhost", Path: "/sign-in"}).Parse(w.Header().Get("Location"))
		if w.Code != http.StatusSeeOther || err != nil || target.Host != "localhost" {
			t.Errorf("%s led to %v with %d (%v)", next, target, w.Code, err)
		}
		cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || !cookie.Secure || strings.Contains(cookie.Value, testToken) {
			t.Errorf("the cookie is %v (%v)", cookie, err)
		}
	}
}

func TestALongPauseIsCutOutOfTheScale(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	s := newScale([]time.Time{at(1203), at(0), at(3), at(1)})
	if pauses := s.pauses(); len(pauses) != 1 || pauses[0].Label != "20m" {
		t.Fatalf("the pauses are %v", pauses)
	}
	if got, want := [4]float64{s.x(at(0)), s.x(at(1)), s.x(at(3)), s.x(at(1203))}, [4]float64{2, 30, 86, 98}; got != want {
		t.Errorf("the times are at %v, want %v", got, want)
	}
	if single := newScale([]time.Time{at(5)}); single.x(at(5)) != scaleStart || len(single.ticks()) != 1 {
		t.Errorf("a single time gives %v", single)
	}
}

func BenchmarkAnIncidentOf100000Objects(b *testing.B) {
	h := pages(stories.Reader(time.Now(), 100_000), openGate())
	for b.Loop() {
		if w := ask(h, "/incidents/"+stories.Huge+"?q=job-09999", nil); w.Code != http.StatusOK {
			b.Fatal(w.Code)
		}
	}
}
