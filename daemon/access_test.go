package daemon_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// browse sends a request as a browser with a cookie would, and follows no redirect.
func (e *endpoint) browse(method, path, cookie string, form url.Values) reply {
	client := *plainClient
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return send(&client, method, e.admin+path, strings.NewReader(form.Encode()), "Cookie", cookie, "Content-Type", "application/x-www-form-urlencoded")
}

func (e *endpoint) signIn(name string) (cookie string) {
	cookie, _, _ = strings.Cut(e.browse(http.MethodPost, "/sign-in", "", url.Values{"token": {name + "-secret"}}).header.Get("Set-Cookie"), ";")
	return cookie
}

func TestSigningOutEndsOneSessionOnEveryReplica(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	replica := func() *running {
		return start(t, configure(writeTokens(t.TempDir()), insecure+"nats: {url: 'nats://"+address+"'}"+tokensConfig))
	}
	one, other := replica(), replica()
	laptop, phone := one.signIn("auditor"), one.signIn("auditor")
	must.OK(t, other.browse(http.MethodGet, "/", laptop, nil).is(200, "Sign out"))
	must.OK(t, other.browse(http.MethodGet, "/api/v1/incidents", laptop, nil).is(401, ""))

	must.OK(t, other.browse(http.MethodPost, "/sign-out", laptop, nil).is(303, ""))
	must.OK(t, one.browse(http.MethodGet, "/", laptop, nil).is(401, "Sign in"))
	must.OK(t, one.browse(http.MethodGet, "/", phone, nil).is(200, "Sign out"))

	one.signIn("mallory")
	one.awaitLog(`msg="signed in to the pages"`)
	one.awaitLog(`path=/sign-in reason="the admin token is missing or wrong"`)
	other.awaitLog(`msg="signed out of the pages"`)
	if _, secret, _ := strings.Cut(laptop, "="); strings.Contains(one.log.String(), secret) || strings.Contains(one.log.String(), "-secret") {
		t.Error("the log has a secret")
	}
}

func TestRemovingANameOrItsFileLocksThatPersonOut(t *testing.T) {
	t.Parallel()
	dir := writeTokens(t.TempDir())
	d := start(t, configure(dir, insecure+tokensConfig))
	const api = "/api/v1/incidents"
	alice, auditor := d.signIn("alice"), d.signIn("auditor")

	must.Do(os.Remove(dir + "/alice.token"))
	must.OK(t, d.as("alice", http.MethodGet, api, "").is(401, ""))
	must.OK(t, d.browse(http.MethodGet, "/", alice, nil).is(401, ""))
	d.Stop()
	d = start(t, d.cfg)
	d.awaitLog("admin.tokens.alice@example.com")
	must.OK(t, d.browse(http.MethodGet, "/", auditor, nil).is(200, ""))

	writeFile(dir, "bob.token", "bob-secret")
	writeFile(dir, "config.yaml", insecure+"admin: {tokens: {bob: {file: bob.token, access: read}}}")
	testenv.Eventually(t, func() error { return d.as("bob", http.MethodGet, api, "").is(200, "") })
	must.OK(t, d.as("auditor", http.MethodGet, api, "").is(401, ""))
	must.OK(t, d.browse(http.MethodGet, "/", auditor, nil).is(401, ""))

	// To take out the last name must not open the port to all.
	writeFile(dir, "config.yaml", insecure)
	testenv.Eventually(t, func() error { return d.as("bob", http.MethodGet, api, "").is(403, "nobody is let in") })
}

func TestMetricsNamePeopleOnlyToATokensHolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(dir, "token", "prometheus-secret")
	d := start(t, configure(dir, insecure+"admin: {tokens: {prometheus: {file: token, access: metrics}}}"))
	d.post(podDeletes("eve", 0, 10)...)
	testenv.Eventually(t, func() error { return d.as("prometheus", http.MethodGet, "/metrics", "").is(200, `user="eve"`) })
	for _, r := range []reply{d.get("/metrics"), d.as("wrong", http.MethodGet, "/metrics", "")} {
		if err := r.is(200, "kubewitness_correlator_active"); err != nil || strings.Contains(r.body, `"eve"`) {
			t.Errorf("without the token, the metrics name eve or lack the daemon's health: %v", err)
		}
	}
	must.OK(t, d.as("prometheus", http.MethodGet, "/api/v1/incidents", "").is(403, "only for the metrics"))
}

func TestBehindAProxyThePortIsClosedWithoutAToken(t *testing.T) {
	t.Parallel()
	d := start(t, configure(t.TempDir(), insecure+"admin: {publicURL: 'https://witness.example'}"))
	for path, code := range map[string]int{"/": 403, "/deletions": 403, "/api/v1/incidents": 403, "/readyz": 200, "/no-such-page": 404} {
		if err := d.get(path).is(code, ""); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestARemovedSilenceNoLongerShowsAsInForce(t *testing.T) {
	t.Parallel()
	d := start(t, configure(writeTokens(t.TempDir()), insecure+tokensConfig))
	added := decodeReply[silence.Silence](t, d.as("alice", http.MethodPost, silence.Path, silenceEverything), 201)
	d.post(podDeletes("eve", 0, 10)...)
	testenv.Eventually(t, func() error { return d.as("alice", http.MethodGet, "/", "").is(200, "· silenced") })
	must.OK(t, d.as("alice", http.MethodDelete, silence.Path+"/"+added.ID, "").is(204, ""))
	must.OK(t, d.as("alice", http.MethodGet, "/", "").is(200, "· was silenced"))
	must.OK(t, d.as("alice", http.MethodGet, "/api/v1/incidents", "").is(200, `"removed":true`))
}
