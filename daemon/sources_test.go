package daemon_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakecloudwatch"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// recordedClusters gives each of some recordings a cluster, so that one source carries them all.
var recordedClusters = map[string]string{
	"cascade": "cascade-from-deployment", "operator": "operator-deletecollection", "volumes": "volumes-deleted",
	"finished": "namespace-deleted", "stuck": "namespaces-stuck-on-pods", "quiet": "quiet-finished-pods",
	gitOpsCluster: "real-argo-application-deleted",
}

// In gitOpsCluster a person deletes an Application, and Argo CD removes the rest. Its recording is among the outages.
const gitOpsCluster = "gitops"

// logged is an audit event in a cluster's log.
type logged struct {
	cluster string
	at      time.Time
	line    string
}

// anHourBehind gives the recordings as one log in order of time, which ends an hour ago. Each
// cluster goes on for half an hour after its recording, with only the apiserver's own lease.
func anHourBehind(t testing.TB) (events []logged) {
	const afterwards = 30 * time.Minute
	end := time.Now().Add(-time.Hour - afterwards).Truncate(time.Second)
	timeOf := func(line string) time.Time {
		var event struct{ StageTimestamp time.Time }
		must.Do(json.Unmarshal([]byte(line), &event))
		return event.StageTimestamp
	}
	for _, cluster := range slices.Sorted(maps.Keys(recordedClusters)) {
		read := testenv.Recording
		if cluster == gitOpsCluster {
			read = testenv.Outage
		}
		log := testenv.EndingAt(read(t, recordedClusters[cluster]), end)
		for line := range strings.SplitSeq(strings.TrimSpace(string(log)), "\n") {
			// The providers leave this stage out, and GKE's entries have no way to say it.
			if strings.Contains(line, `"stage":"RequestReceived"`) {
				continue
			}
			events = append(events, logged{cluster, timeOf(line), line})
		}
		for after := 2 * time.Minute; after <= afterwards; after += 2 * time.Minute {
			renewal := request{user: "system:apiserver", verb: "update", group: "coordination.k8s.io", resource: "leases", ns: "kube-system", name: "apiserver"}
			renewal.at = end.Add(after)
			events = append(events, logged{cluster, renewal.at, renewal.event()})
		}
	}
	slices.SortStableFunc(events, func(a, b logged) int { return a.at.Compare(b.at) })
	return events
}

// findings are what replay and the daemon both report.
type findings struct {
	Alerts    []alert.Alert
	Incidents []incident.Incident
}

// describe leaves out what depends on the time of asking, or on the order of arrival: IDs,
// revisions, ages, and whether a minute has passed since the last deletion.
func (f findings) describe() (lines []string) {
	for _, a := range f.Alerts {
		// Pub/Sub may deliver a volume's deletion before its claim's. That raises an alert which is then
		// withdrawn, and bulk-delete counts the volume. The incident must still come out the same.
		if a.Cluster == gitOpsCluster {
			continue
		}
		lines = append(lines, fmt.Sprintf("alert in %s: %s, %s, %s in %v", a.Cluster, a.Rule, a.Severity, must.Get(json.Marshal(a.Count)), a.Namespaces))
	}
	for _, i := range f.Incidents {
		responsible := "nobody"
		if i.Responsible != nil {
			responsible = i.Responsible.User
		}
		if i.MergedInto == "" {
			lines = append(lines, fmt.Sprintf("incident in %s: %s, %s by %s, removed %v in %v, %v still gone, %d stuck",
				i.Cluster, i.Severity, slices.Sorted(slices.Values(i.Rules)), responsible, i.Removed, i.Namespaces, i.StillGone, len(i.Stuck)))
		}
	}
	slices.Sort(lines)
	return lines
}

func replayed(t *testing.T, messages []string) (f findings) {
	replay := exec.Command(testenv.Binary(t), "replay", "--output", "json", writeFile(t.TempDir(), "export.json", strings.Join(messages, "\n")))
	must.Do(json.Unmarshal(must.Get(replay.Output()), &f))
	return f
}

func (e *endpoint) awaitFindings(want findings) {
	e.t.Helper()
	testenv.Eventually(e.t, func() error {
		var got findings
		for _, path := range []string{"/api/v1/alerts?limit=1000", "/api/v1/incidents?limit=1000"} {
			if err := e.getJSON(path, &got); err != nil {
				return err
			}
		}
		if diff := cmp.Diff(want.describe(), got.describe()); diff != "" {
			return fmt.Errorf("(-replay +daemon):\n%s", diff)
		}
		return nil
	})
}

// Nothing here sets the grace, a source's delay or audit-silent.
func TestEachSourceGivesWhatReplayGives(t *testing.T) {
	t.Parallel()
	events := anHourBehind(t)
	clusters := slices.Sorted(maps.Keys(recordedClusters))
	for name, startProvider := range providerStarts(clusters, fakecloudwatch.Options{PageSize: 50}) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var d *served
			p := startProvider(t, func() string { return d.webhook })
			want := replayed(t, shaped(events, p.shape))
			for _, cluster := range []string{"cascade", "operator", "volumes", "stuck"} {
				if !slices.ContainsFunc(want.Incidents, func(i incident.Incident) bool { return i.Cluster == cluster }) {
					t.Fatalf("replay finds no incident in %s, so this test would prove little", cluster)
				}
			}
			if !slices.ContainsFunc(want.Incidents, func(i incident.Incident) bool {
				return i.Cluster == gitOpsCluster && i.Responsible != nil && i.Responsible.User == "alice@example.com" && i.Removed["deployments"] == 5
			}) {
				t.Fatalf("replay does not trace Argo CD's deletions to the person behind them:\n%s", strings.Join(want.describe(), "\n"))
			}

			// Each kill comes while a quarter of the log is being read, and the next is published while the daemon is down.
			d = serve(t, t.TempDir(), "startHold: 1s\nsources: "+p.sources, "", sdkEnvironment...)
			random := rand.New(rand.NewPCG(*seed, 2))
			quarters := slices.Collect(slices.Chunk(events, len(events)/4+1))
			p.publish(quarters[0])
			for _, quarter := range quarters[1:] {
				d.awaitAtLeast("kubewitness_source_messages_total", 1)
				time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
				d.kill()
				p.publish(quarter)
				d.start()
			}
			d.awaitFindings(want)

			p.garbage()
			d.awaitMetric("kubewitness_source_unreadable_total", 1)
			d.awaitMetric("kubewitness_source_failing", 0)
			d.awaitFindings(want)
		})
	}
}

func TestOneReplicaReadsASourceAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	address := freeAddress()
	startNATS(t, fmt.Sprintf("listen: %s\njetstream {store_dir: %q}", address, t.TempDir()), address)
	hub := startEventHub(t)
	var events []logged
	for _, line := range podDeletes("eve", 0, 24) {
		events = append(events, logged{"prod", time.Now(), line})
	}
	// Each replica also has a log file that the other knows nothing of.
	var replicas []*served
	for i, user := range []string{"first", "second"} {
		log := writeFile(t.TempDir(), "audit.log", strings.Join(podDeletes(user, 0, 10+i), "\n"))
		sources := fmt.Sprintf("%s, %s: {files: {paths: %q}}}", strings.TrimSuffix(hub.sources, "}"), user, log)
		replicas = append(replicas, serve(t, t.TempDir(), "sources: "+sources, "nats://"+address, sdkEnvironment...))
	}
	replicas[0].awaitAlert("bulk-delete", "first", `"count":10`)
	replicas[0].awaitAlert("bulk-delete", "second", `"count":11`)

	var readers []*served
	testenv.Eventually(t, func() error {
		readers = slices.DeleteFunc(slices.Clone(replicas), func(d *served) bool {
			return !strings.Contains(d.get("/metrics").body, `kubewitness_source_failing{source="aks"}`)
		})
		if len(readers) != 1 {
			return fmt.Errorf("%d replicas read the hub", len(readers))
		}
		return nil
	})
	hub.publish(events[:12])
	survivor := without(replicas, readers[0])[0]
	survivor.awaitAlert("bulk-delete", "eve", `"count":12`)
	if read := survivor.metric(`kubewitness_source_messages_total{source="aks"}`); read != 0 {
		t.Errorf("the other replica read %v messages too", read)
	}
	readers[0].kill()
	hub.publish(events[12:])
	survivor.awaitAlert("bulk-delete", "eve", `"count":24`)
}

func TestCheckTriesEachSource(t *testing.T) {
	t.Parallel()
	eks, hub, topic := startCloudWatch(t, []string{"prod", "silent"}, fakecloudwatch.Options{PageSize: 50}), startEventHub(t), startPubSub(t)
	eks.publish([]logged{{"prod", time.Now(), podDeletes("eve", 0, 1)[0]}})
	sections := []string{"logs: {files: {paths: missing.log}}", "stream: {firehose: {accessKey: {env: TEST_FIREHOSE_KEY}}}"}
	for _, p := range []provider{eks, hub, topic} {
		sections = append(sections, p.sources[1:len(p.sources)-1])
	}
	config := writeFile(t.TempDir(), "config.yaml", "sources: {"+strings.Join(sections, ", ")+"}")
	check := func(flags ...string) (string, error) {
		cmd := exec.Command(testenv.Binary(t), append([]string{"check", "--config", config}, flags...)...)
		cmd.Env = append(os.Environ(), sdkEnvironment...)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}

	out, err := check()
	if err == nil || !testenv.ContainsAll(out, "ok: source aks can read event hub", "ok: source eks/prod can read", "ok: source gke can read",
		"ok: source stream", "failed: source eks/silent: ", "turn on the cluster's audit log", "failed: source logs: no file matches",
		"2 sources cannot be read: eks/silent") {
		t.Errorf("got %v:\n%s", err, out)
	}
	if out, err := check("--offline"); err != nil || strings.Contains(out, "source") {
		t.Errorf("offline, got %v:\n%s", err, out)
	}
}
