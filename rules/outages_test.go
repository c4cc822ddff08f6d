package rules_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// outage is what is right for one recording in testdata/incidents.
type outage struct {
	// Metadata is set if it can be judged without bodies. Wait is for how many minutes the clock runs on.
	Metadata   bool
	Wait       int
	Bystanders []string
	Incidents  []wantedIncident
}

// wantedIncident describes an incident. What it leaves out is not compared.
type wantedIncident struct {
	Responsible        json.RawMessage // a user, or null for nobody
	Severity, State    string
	NotState           incident.State
	Removed, StillGone map[string]int
	Mentions           []string
}

func recordedOutages(t testing.TB) (all map[string]outage) {
	t.Helper()
	must.OK(t, json.Unmarshal(must.Get(os.ReadFile(filepath.Join(testenv.Root(), "testdata", "incidents", "expected.json"))), &all))
	return all
}

var outageLog = testenv.Outage

// result gives what a live engine has said in the form in which a replay gives it.
func (l *live) result() rules.Result {
	latest, objects := map[string]incident.Incident{}, map[string]map[incident.Ref]incident.Object{}
	for _, i := range l.incidentRevisions {
		latest[i.ID] = i
	}
	for _, u := range l.updates {
		if objects[u.Incident] == nil {
			objects[u.Incident] = map[incident.Ref]incident.Object{}
		}
		objects[u.Incident][u.Ref] = u.Object
		if u.Left {
			delete(objects[u.Incident], u.Ref)
		}
	}
	r := rules.Result{Alerts: l.alerts(""), Objects: map[string][]incident.Object{}}
	for id, i := range latest {
		if i.MergedInto == "" {
			r.Incidents, r.Objects[id] = append(r.Incidents, i), slices.Collect(maps.Values(objects[id]))
		}
	}
	slices.SortFunc(r.Incidents, func(a, b incident.Incident) int {
		return cmp.Or(a.StartsAt.Compare(b.StartsAt), cmp.Compare(a.ID, b.ID))
	})
	return r
}

func isAboutSilence(i incident.Incident) bool { return slices.Contains(i.Rules, "audit-silent") }

func loudIncidents(r rules.Result) []incident.Incident {
	return slices.DeleteFunc(slices.Clone(r.Incidents), func(i incident.Incident) bool { return i.Severity == alert.Info || isAboutSilence(i) })
}

func titles(incidents []incident.Incident) (all []string) {
	for _, i := range incidents {
		all = append(all, i.Title)
	}
	return all
}

// incidentEssence is what must not depend on the order of arrival: everything about the incidents
// and their objects, but for IDs and the alerts that were raised on the way.
func incidentEssence(r rules.Result) (all []string) {
	for _, i := range r.Incidents {
		if isAboutSilence(i) || strings.HasPrefix(i.Title, "Withdrawn") {
			continue
		}
		// An object's own deletionTimestamp may be seen before the request, and has whole seconds.
		stuck := slices.Clone(i.Stuck)
		for n := range stuck {
			stuck[n].Since = stuck[n].Since.Truncate(time.Second)
		}
		told := must.Get(json.Marshal([]any{i.Severity, i.State, i.Responsible, i.Chain, i.Removed, i.StillGone, stuck, i.StartsAt.Truncate(time.Second)}))
		all = append(all, fmt.Sprintf("%s %s", i.Title, told))
		for _, o := range r.Objects[i.ID] {
			all = append(all, fmt.Sprintf("%s: %v %s by %s after %v", i.Title, o.Ref, o.Fate, o.DeletedBy, o.Cause))
		}
	}
	slices.Sort(all)
	return all
}

func (want *wantedIncident) differences(got incident.Incident) (found []string) {
	named := "null"
	if got.Responsible != nil {
		named = string(must.Get(json.Marshal(got.Responsible.User)))
	}
	for what, pair := range map[string][2]string{
		"responsible": {string(want.Responsible), named}, "severity": {want.Severity, string(got.Severity)}, "state": {want.State, string(got.State)},
	} {
		if pair[0] != "" && pair[0] != pair[1] {
			found = append(found, fmt.Sprintf("%s is %s, not %s", what, pair[1], pair[0]))
		}
	}
	for what, pair := range map[string][2]map[string]int{"removed": {want.Removed, got.Removed}, "still gone": {want.StillGone, got.StillGone}} {
		for resource, n := range pair[0] {
			if pair[1][resource] != n {
				found = append(found, fmt.Sprintf("%d %s are %s, not %d", pair[1][resource], resource, what, n))
			}
		}
	}
	if got.State == want.NotState {
		found = append(found, "it is "+string(got.State))
	}
	for _, text := range want.Mentions {
		if !strings.Contains(string(must.Get(json.Marshal(got))), text) {
			found = append(found, "it does not mention "+text)
		}
	}
	return found
}

func judgeOutage(t *testing.T, form string, want outage, result rules.Result) {
	t.Helper()
	got := loudIncidents(result)
	for _, user := range want.Bystanders {
		if strings.Contains(string(must.Get(json.Marshal([]any{result.Alerts, got}))), user) {
			t.Errorf("%s: the bystander %s is named", form, user)
		}
	}
	if len(got) != len(want.Incidents) || len(result.Failures) > 0 {
		t.Errorf("%s: want %d incidents, got %q and the failures %v", form, len(want.Incidents), titles(got), result.Failures)
		return
	}
	for _, w := range want.Incidents {
		slices.SortStableFunc(got, func(a, b incident.Incident) int { return len(w.differences(a)) - len(w.differences(b)) })
		for _, difference := range w.differences(got[0]) {
			t.Errorf("%s: %s: %s", form, got[0].Title, difference)
		}
		got = got[1:]
	}
}

// without leaves out what cannot be known from less than the whole log.
func (o outage) without(clear func(*wantedIncident)) outage {
	o.Incidents = slices.Clone(o.Incidents)
	for i := range o.Incidents {
		clear(&o.Incidents[i])
	}
	return o
}

func TestRecordedOutages(t *testing.T) {
	set := load(t, "", "")
	policy := set.Policy()
	for name, want := range recordedOutages(t) {
		t.Run(name, func(t *testing.T) {
			log, wait := outageLog(t, name), time.Duration(want.Wait)*time.Minute
			whole := replay(t, set, log, wait)
			judgeOutage(t, "as recorded", want, whole)

			// The policy leaves out the event that moves a recording's clock on.
			lines, kept := split(t, log), underPolicy(t, policy, log)
			keptLines := split(t, kept)
			wait += lines[len(lines)-1].time.Sub(keptLines[len(keptLines)-1].time)
			judgeOutage(t, "under the generated policy", want, replay(t, set, kept, wait))

			if want.Metadata {
				sweeps := strings.Contains(string(log), `"deletecollection"`)
				judgeOutage(t, "at level Metadata", want.without(func(w *wantedIncident) {
					w.Mentions = nil
					if sweeps {
						w.Removed = nil
					}
				}), replay(t, set, withoutBodies(t, log), wait+3*time.Minute))
			}
		})
	}
}

// The first release's policy leaves out most writes. The engine then knows less, and must not guess.
func TestUnderTheFirstPolicyNothingFalseIsSaid(t *testing.T) {
	set := load(t, "", "")
	policy := must.Get(os.ReadFile(filepath.Join(testenv.Root(), "testdata", "audit-policy-1.yaml")))
	for name, want := range recordedOutages(t) {
		log := outageLog(t, name)
		kept := underPolicy(t, policy, log)
		if len(kept) == 0 {
			continue
		}
		result, truth := replay(t, set, kept, 20*time.Minute), replay(t, set, log, 20*time.Minute)
		if len(want.Incidents) == 0 {
			judgeOutage(t, name, want, result)
		}
		for _, i := range result.Incidents {
			if slices.Contains(i.Rules, "stuck-in-deletion") && !slices.ContainsFunc(truth.Incidents, func(i incident.Incident) bool { return len(i.Stuck) > 0 }) {
				t.Errorf("%s: %s", name, i.Title)
			}
			if i.Responsible != nil && slices.Contains(want.Bystanders, i.Responsible.User) || i.StillGone["services"] > 0 {
				t.Errorf("%s: %s, and still gone: %v", name, i.Title, i.StillGone)
			}
		}
	}
}

func TestTitles(t *testing.T) {
	set := load(t, "", "")
	for name, want := range map[string]string{
		"helm-uninstall":            "dev@example.com uninstalled Helm release shop, which removed 1 volume claim, Cluster orders-db, 4 workloads, 15 pods and 8 other objects in shop-prod",
		"imitated-argo-app-deleted": "alice@example.com deleted Application shop-prod, which likely made Argo CD remove 6 workloads, 16 pods, 5 services and 5 configmaps in shop-prod",
		"real-flux-commit-prunes":   "Flux, applying revision ee9eb45, removed 3 volumes, 3 volume claims, 5 workloads, 15 pods and 9 other objects in market",
		"three-nodes-unreachable":   "3 nodes became unreachable, and Kubernetes removed 18 pods in orders",
		"pods-stuck-on-a-finalizer": "12 pods in runners are stuck in deletion, held by finalizer mesh.example.io/drain",
		"preemption":                "The scheduler deleted 12 pods in cortex",
	} {
		if got := titles(loudIncidents(replay(t, set, outageLog(t, name), 0))); !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
