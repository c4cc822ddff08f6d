package daemon_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// tokensConfig names three tokens, which writeTokens makes. Each token is its name and "-secret".
const tokensConfig = `
admin:
  token: {file: admin.token}
  tokens:
    alice@example.com: {file: alice.token, access: change}
    auditor: {file: auditor.token, access: read}
`

func writeTokens(dir string) string {
	for _, name := range []string{"admin", "alice", "auditor"} {
		writeFile(dir, name+".token", name+"-secret\n")
	}
	return dir
}

// as sends a request to the admin port with someone's token.
func (e *endpoint) as(name, method, path, body string) reply {
	return send(plainClient, method, e.admin+path, strings.NewReader(body), "Authorization", "Bearer "+name+"-secret", "Content-Type", "application/json")
}

func decodeReply[T any](t testing.TB, r reply, code int) (value T) {
	t.Helper()
	if err := r.is(code, ""); err != nil {
		t.Fatal(err)
	}
	must.Do(json.Unmarshal([]byte(r.body), &value))
	return value
}

const silenceEverything = `{"matchers":{"clusters":["*"]},"duration":"1h","author":"mallory","reason":"nothing to see"}`

func TestAReadingTokenCanChangeNothing(t *testing.T) {
	d := start(t, configure(writeTokens(t.TempDir()), insecure+tokensConfig))
	added := decodeReply[silence.Silence](t, d.as("admin", http.MethodPost, silence.Path, silenceEverything), 201)
	state := func() string {
		return d.as("auditor", http.MethodGet, silence.Path, "").body + d.as("auditor", http.MethodGet, "/api/v1/actions", "").body
	}
	before := state()

	lists := []string{"incidents", "alerts", "deletions", "deletions/chart", "activity", "actions", "silences"}
	for _, list := range lists {
		if err := d.as("auditor", http.MethodGet, "/api/v1/"+list, "").is(200, ""); err != nil {
			t.Errorf("reading %s: %v", list, err)
		}
	}
	changes := []string{"silences/" + added.ID, "incidents/x/acknowledge", "incidents/x/close", "incidents/x/expected", "a-route-of-the-future"}
	for _, path := range append(lists, changes...) {
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if err := d.as("auditor", method, "/api/v1/"+path, silenceEverything).is(403, `\"auditor\" may only read`); err != nil {
				t.Errorf("%s %s: %v", method, path, err)
			}
		}
	}
	// The methods that it may use do nothing on the routes that change things.
	for _, path := range changes {
		if r := d.as("auditor", http.MethodGet, "/api/v1/"+path, silenceEverything); r.code != 404 && r.code != 405 {
			t.Errorf("GET %s gives %d", path, r.code)
		}
	}
	for _, path := range []string{"/", "/incidents/x", "/deletions", "/metrics", "/readyz", "/debug/pprof/"} {
		if r := d.as("auditor", http.MethodPost, path, silenceEverything); r.code < 400 {
			t.Errorf("POST %s gives %d", path, r.code)
		}
	}
	if err := d.as("auditor", http.MethodGet, "/debug/pprof/profile", "").is(403, "may only read"); err != nil {
		t.Errorf("a profile: %v", err)
	}
	if after := state(); after != before || !strings.Contains(after, added.ID) {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestWhoComesFromTheToken(t *testing.T) {
	dir := writeTokens(t.TempDir())
	d := start(t, configure(dir, insecure+tokensConfig))
	added := decodeReply[silence.Silence](t, d.as("alice", http.MethodPost, silence.Path, silenceEverything), 201)

	// One token's file is lost, and another is rotated.
	must.Do(os.Remove(dir + "/alice.token"))
	writeFile(dir, "admin.token", "rotated-secret")
	if err := d.as("admin", http.MethodDelete, silence.Path+"/"+added.ID, "").is(401, "missing or wrong"); err != nil {
		t.Errorf("the old token: %v", err)
	}
	if err := d.as("rotated", http.MethodDelete, silence.Path+"/"+added.ID, "").is(204, ""); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, e := range decodeReply[actions.List](t, d.as("auditor", http.MethodGet, "/api/v1/actions", ""), 200).Actions {
		got = append(got, strings.Join([]string{string(e.Action), e.By, e.Claimed, e.Via, e.Silence.Matchers, e.Note}, "|"))
	}
	const want = "silence-removed|admin||api|cluster=*|nothing to see\nsilence-added|alice@example.com|mallory|api|cluster=*|nothing to see"
	if strings.Join(got, "\n") != want {
		t.Errorf("the log has\n%s\nwant\n%s", strings.Join(got, "\n"), want)
	}

	// A token that has become the same as a reading one only reads.
	writeFile(dir, "alice.token", "auditor-secret")
	if err := d.as("auditor", http.MethodPost, silence.Path, silenceEverything).is(403, "may only read"); err != nil {
		t.Error(err)
	}
	d.Stop()
	if reason := startError(t, d.cfg); !strings.Contains(reason, "hold the same token") || strings.Contains(reason, "-secret") {
		t.Errorf("a start with two equal tokens gives %q", reason)
	}
}
