package daemon_test

import (
	"archive/zip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/sinks/silence"
)

// awaitIncident waits until a user is responsible for one incident, whose JSON holds each of the texts.
// It asks with the auditor's token, which a daemon without tokens ignores.
func (e *endpoint) awaitIncident(user string, texts ...string) incident.Incident {
	e.t.Helper()
	var list lookup.IncidentList
	testenv.Eventually(e.t, func() error {
		r := e.as("auditor", http.MethodGet, "/api/v1/incidents?user="+user, "")
		for _, text := range append(texts, `"incidents"`) {
			if err := r.is(200, text); err != nil {
				return err
			}
		}
		list = lookup.IncidentList{}
		if err := json.Unmarshal([]byte(r.body), &list); err != nil || len(list.Incidents) == 1 {
			return err
		}
		return fmt.Errorf("%s has %d incidents", user, len(list.Incidents))
	})
	return list.Incidents[0]
}

// command runs the command line against a daemon, with someone's token.
func (e *endpoint) command(name string, args ...string) string {
	e.t.Helper()
	cmd := exec.Command(testenv.Binary(e.t), append(args, "--server", e.admin)...)
	cmd.Env = append(os.Environ(), config.AdminTokenVariable+"="+name+"-secret")
	out, err := cmd.CombinedOutput()
	if err != nil {
		e.t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestIncidentsAreServedAndPublished(t *testing.T) {
	d := start(t, configure(t.TempDir(), insecure+"rules: {grace: 1s}"))
	conn := must.Get(nats.Connect(d.NATSURL()))
	defer conn.Close()
	sub := must.Get(conn.SubscribeSync("kubewitness.incidents.default.*"))
	must.Do(conn.Flush())

	edit := request{user: "dev", verb: "patch", resource: "configmaps", ns: "dev", name: "settings", at: time.Now().Add(-time.Minute)}
	d.post(append(cascade("dev", 12), edit.event())...)
	in := d.awaitIncident("dev", `"pods":12`)
	m := must.Get(sub.NextMsg(time.Minute))
	if !strings.Contains(string(m.Data), incident.Schema) {
		t.Errorf("NATS has %s", m.Data)
	}
	testenv.Eventually(t, func() error {
		var story lookup.Story
		var answer history.Answer
		must.Do(d.getJSON("/api/v1/incidents/"+in.ID[:6], &story))
		must.Do(d.getJSON("/api/v1/deletions?incident="+in.ID, &answer))
		line := story.Timeline
		if len(line.Objects) != 14 || len(line.Alerts) == 0 || len(line.Before) != 1 || len(line.During) != 0 || len(answer.Deletions) != 14 {
			return fmt.Errorf("the timeline is %+v, and who finds %d", line, len(answer.Deletions))
		}
		if i := slices.IndexFunc(answer.Deletions, func(row history.Row) bool { return row.Responsible == nil || row.Responsible.User != "dev" }); i >= 0 {
			return fmt.Errorf("dev is not responsible for %+v", answer.Deletions[i])
		}
		return nil
	})
	for path, want := range map[string]reply{
		"/api/v1/activity?user=dev&resource=cm":  {code: 200, body: `"name":"settings"`},
		"/api/v1/activity?user=nobody":           {code: 200, body: `"writes":[]`},
		"/api/v1/deletions/chart?bars=1":         {code: 200, body: `"count":14`},
		"/api/v1/incidents?state=recovered":      {code: 200, body: `"incidents":[]`},
		"/api/v1/incidents?state=open":           {code: 400, body: "want ongoing"},
		"/api/v1/incidents/nothing":              {code: 404, body: "no incident"},
		"/api/v1/alerts?user=dev&rule=mass-pod*": {code: 200, body: `"rule":"mass-pod-removal"`},
	} {
		if err := d.get(path).is(want.code, want.body); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	d.awaitMetric(`kubewitness_incidents_unacknowledged{cluster="default"`, 1)

	act := "/api/v1/incidents/" + in.ID
	for _, c := range []struct {
		action, body string
		want         reply
	}{
		{"/delete", "", reply{code: 404, body: "no action is called"}},
		{"/close", `{"notes":"x"}`, reply{code: 400, body: "unknown field"}},
		{"/close", `{"note":"` + strings.Repeat("x", 5000) + `"}`, reply{code: 400, body: "at most 4096"}},
		{"/acknowledge", "", reply{code: 200, body: `"acknowledged":{"by":"anonymous","via":"api"`}},
	} {
		if err := d.as("anyone", http.MethodPost, act+c.action, c.body).is(c.want.code, c.want.body); err != nil {
			t.Errorf("%s: %v", c.action, err)
		}
	}
	d.awaitMetric(`kubewitness_incidents_unacknowledged{cluster="default"`, 0)
	d.awaitMetric(`kubewitness_incidents_open{cluster="default"`, 1)
	if n := d.metric("kubewitness_incidents_total"); n < 1 {
		t.Errorf("%v incidents were counted", n)
	}
}

func TestAnAlertFromBeforeIncidentsSaysWhyItHasNone(t *testing.T) {
	cfg := configure(t.TempDir(), insecure+fixtureConfig)
	archive := must.Get(zip.OpenReader("testdata/stored-1.zip"))
	defer archive.Close()
	must.Do(os.CopyFS(filepath.Join(cfg.DataDir, "jetstream"), archive))
	// The fixture's alerts are firing, so an engine that took up their state would soon give them incidents.
	// Without that state they stay as the release stored them, like alerts that resolved before the upgrade.
	for _, stream := range []string{"KUBEWITNESS_STATE", "KUBEWITNESS_JOURNAL"} {
		must.Do(os.RemoveAll(filepath.Join(cfg.DataDir, "jetstream", "$G", "streams", stream)))
	}
	d := start(t, cfg)
	var list api.AlertList
	must.Do(d.getJSON("/api/v1/alerts?since=36500d&user=eve", &list))
	if len(list.Alerts) == 0 {
		t.Fatal("the released alerts cannot be found by user")
	}
	if err := d.get("/api/v1/incidents/"+list.Alerts[0].Incident).is(404, "a release that kept no incidents"); err != nil {
		t.Error(err)
	}
	if rows, err := d.deletions("user=eve"); len(rows) != 10 || rows[0].Responsible.User != "eve" {
		t.Errorf("the released history gives %+v, %v", rows, err)
	}
}

func TestWeeklyReviewAfterRestartsAndAFailover(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	yaml := "storage: {journalSize: 64MiB, historySize: 64MiB}\n" + strings.ReplaceAll(tokensConfig, "file: ", "file: "+writeTokens(t.TempDir())+"/")
	replicas := []*served{serve(t, t.TempDir(), yaml, "nats://"+address), serve(t, t.TempDir(), yaml, "nats://"+address)}
	ids := map[string]string{}
	outage := func(d *served, user string, texts ...string) {
		d.post(podDeletes(user, 0, 12)...)
		ids[user] = d.awaitIncident(user, texts...).ID
	}
	awaitAction := func(d *served, text string) {
		t.Helper()
		testenv.Eventually(t, func() error { return d.as("auditor", http.MethodGet, "/api/v1/actions", "").is(200, text) })
	}

	// Any replica takes an action, whether or not it correlates the cluster.
	for _, user := range []string{"taken", "planned", "ignored", "muted-later"} {
		outage(replicas[0], user)
	}
	other := without(replicas, holder(t, replicas))[0]
	other.command("alice", "incidents", "acknowledge", ids["taken"][:8], "--author", "alice@example.com")

	// Someone silences themselves under another's name, does their deed, and removes the silence again.
	hidden := decodeReply[silence.Silence](t, replicas[0].as("admin", http.MethodPost, silence.Path, strings.Replace(silenceEverything, `"clusters":["*"]`, `"users":["hidden"]`, 1)), 201)
	testenv.Eventually(t, func() error { return replicas[1].as("auditor", http.MethodGet, silence.Path, "").is(200, hidden.ID) })
	outage(replicas[0], "hidden", `"silenced"`)
	replicas[1].command("admin", "silence", "remove", hidden.ID)

	// A silence for an incident that has no further revision of its own still marks it.
	addSilence := func(matcher, duration string) {
		replicas[0].command("alice", "silence", "add", matcher, "--for", duration, "--reason", "=known", "--author", "alice@example.com")
	}
	addSilence("incident="+ids["muted-later"], "1h")
	addSilence("namespace=brief", "2s")
	replicas[0].awaitIncident("muted-later", `"silenced"`)
	replicas[0].signal(syscall.SIGHUP)
	awaitAction(replicas[0], `"via":"signal"`)

	// Both restart, and the rules are changed while they are down.
	for _, d := range replicas {
		must.Do(d.terminate())
		writeFile("", d.config, yaml+"rules: {grace: 7s}")
	}
	for _, d := range replicas {
		d.start()
		d.awaitReady()
		awaitAction(d, "since the daemon last ran")
	}
	// The holder is killed, and an action arrives before another replica has taken over.
	killed := holder(t, replicas)
	killed.kill()
	d := without(replicas, killed)[0]
	d.command("admin", "incidents", "expected", ids["planned"], "--note", "migration", "--author", "bob")
	d.awaitIncident("planned", `"expected":{"by":"admin","claimed":"bob","via":"cli"`)
	d.command("alice", "incidents", "close", ids["taken"], "--note", "restored", "--author", "")
	d.awaitIncident("taken", `"state":"closed"`, `"acknowledged":{"by":"alice@example.com","via":"cli"`)
	d.post(podDeletes("hidden", 12, 40)...)
	d.awaitIncident("hidden", `"pods":40`, `"silenced":{"id":"`+hidden.ID)
	awaitAction(d, string(actions.SilenceExpired))

	var got []string
	for _, row := range must.Get(csv.NewReader(strings.NewReader(d.command("auditor", "actions", "--output", "csv"))).ReadAll())[1:] {
		action, by, claimed, via, id, matchers, note := row[1], row[2], row[3], row[4], row[6], row[8], row[10]
		got = append(got, strings.Join([]string{action, by, claimed, via, id + matchers, note}, "|"))
	}
	want := []string{
		"acknowledge|alice@example.com||cli|" + ids["taken"] + "|",
		"close|alice@example.com||cli|" + ids["taken"] + "|restored",
		"expected|admin|bob|cli|" + ids["planned"] + "|migration",
		"rules-reloaded|kubewitness||daemon||",
		"rules-reloaded|kubewitness||signal||",
		"silence-added|admin|mallory|api|user=hidden|nothing to see",
		"silence-added|alice@example.com||cli|incident=" + ids["muted-later"] + "|'=known",
		"silence-added|alice@example.com||cli|namespace=brief|'=known",
		"silence-expired|kubewitness||daemon|namespace=brief|'=known",
		"silence-removed|admin||cli|user=hidden|nothing to see",
	}
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("the action log (-want +got):\n%s", diff)
	}
	if shown := d.command("auditor", "actions"); !strings.Contains(shown, "silence-added by admin (claims to be mallory) through api") {
		t.Errorf("actions shows:\n%s", shown)
	}

	// Each incident is in the right section of the review, and the removed silence is there too.
	review := d.command("auditor", "incidents", "--since", "7d", "--output", "markdown")
	for user, section := range map[string]string{"taken": "Taken", "planned": "Taken", "ignored": "Nobody looked at", "hidden": "Silenced", "muted-later": "Silenced"} {
		_, rest, _ := strings.Cut(review, "\n## "+section)
		if within, _, _ := strings.Cut(rest, "\n## "); !strings.Contains(within, ids[user][:8]) {
			t.Errorf("the section %q lacks the incident of %s:\n%s", section, user, review)
		}
	}
	for _, want := range []string{"admin (claims to be mallory) added the silence of user=hidden", "admin removed the silence of user=hidden"} {
		if !strings.Contains(review, want) {
			t.Errorf("the review lacks %q:\n%s", want, review)
		}
	}
	const silencer = ",admin (claims to be mallory),nothing to see,"
	if rows := d.command("auditor", "incidents", "--since", "7d", "--output", "csv"); !strings.Contains(rows, silencer) {
		t.Errorf("the review as CSV lacks %q:\n%s", silencer, rows)
	}
}
