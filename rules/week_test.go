package rules_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/ruletest"
)

const (
	day       = 24 * time.Hour
	ciAccount = "system:serviceaccount:ci:runner"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// week generates a busy cluster's log. No cluster made it: it is recorded events with their
// times, users, namespaces and names changed.
type week struct {
	t      *testing.T
	random *rand.Rand
	log    []byte
	copies int
	shapes map[string][]line
}

var stamps = regexp.MustCompile(`"20\d\d-\d\d-\d\dT[0-9:.]+Z"`)

// add copies a recording's writes to a time, with pairs of words replaced.
func (w *week) add(recording string, at time.Duration, replace ...string) {
	if w.shapes[recording] == nil {
		read := testenv.Recording
		if _, isOutage := recordedOutages(w.t)[recording]; isOutage {
			read = outageLog
		}
		w.shapes[recording] = split(w.t, underPolicy(w.t, load(w.t, "", "").Policy(), read(w.t, recording)))
	}
	w.copies++
	lines := w.shapes[recording]
	shift := monday.Add(at).Sub(lines[0].time).Truncate(time.Second)
	replace = append(replace, `"uid":"`, fmt.Sprintf(`"uid":"%d-`, w.copies))
	text := strings.NewReplacer(replace...).Replace(string(join(lines)))
	w.log = append(w.log, stamps.ReplaceAllStringFunc(text, func(quoted string) string {
		t, err := time.Parse(`"`+time.RFC3339+`"`, quoted)
		must.OK(w.t, err)
		return t.Add(shift).Format(`"` + time.RFC3339Nano + `"`)
	})...)
}

// ci deletes eleven pods for each of some builds that end together.
func (w *week) ci(at time.Duration, namespace string, builds int) {
	for range builds {
		w.add("kubectl-delete-all", at, "dev@example.com", ciAccount, "kubectl/", "runner/", "cicd", namespace, "mysql", fmt.Sprint("build", w.copies))
	}
}

func (w *week) workday(d time.Duration) {
	jitter := func(hour int) time.Duration {
		return d + time.Duration(hour)*time.Hour + time.Duration(w.random.IntN(3000))*time.Second
	}
	branches := []string{"fix-login", "new-cart", "dark-mode", "faster-search", "bump-deps"}
	for hour := 9; hour < 17; hour += 2 {
		w.ci(jitter(hour), fmt.Sprint("ci-", w.random.IntN(9000)), 1+w.random.IntN(3))
	}
	preview := fmt.Sprintf("preview-%s-%c", branches[w.random.IntN(len(branches))], 'a'+rune(d/day))
	made, err := ruletest.Lines(monday.Add(d+8*time.Hour), ruletest.Event{User: "argo", Verb: "create", Resource: "namespaces", Name: preview, Code: 201})
	must.OK(w.t, err)
	w.log = append(w.log, made...)
	w.add("namespace-with-volumes", jitter(18), "dev@example.com", "argo", "store", preview)
	w.add("namespace-deleted", jitter(19), "dev@example.com", "argo", "staging", fmt.Sprint("pr-", 100+w.random.IntN(900)))
	w.add("secrets-delete-all", jitter(20), "dev@example.com", "helm", "kubectl/", "helm/", "conf", "releases", "db-", "sh.helm.release.v1.shop.v")
	w.add("node-drain", jitter(2), "dev@example.com", "karpenter", "kubectl/", "karpenter/")
	w.add("node-deleted", jitter(3), "dev@example.com", "karpenter", "kubectl/", "karpenter/")
	w.add("quiet-job-cleanup", jitter(4))

	// GitOps prunes a preview, an operator tidies up after a test database, and an autoscaler packs nodes.
	number := fmt.Sprint(100 + w.random.IntN(900))
	w.add("real-flux-commit-prunes", jitter(6), "market", "review-"+number)
	w.add("real-flux-quiet", jitter(7))
	w.add("real-argo-application-deleted", jitter(21)-time.Hour*4, "alice@example.com", ciAccount, "shop", "e2e-"+number)
	w.add("real-zalando-postgresql-deleted", jitter(1), "alice@example.com", "system:serviceaccount:ci:tester", "orders", "test-"+number)
	w.add("every-node-replaced", jitter(23), "drift-", "spot"+number+"-")
}

func newWeek(t *testing.T) *week {
	w := &week{t: t, random: rand.New(rand.NewPCG(1, 2)), shapes: map[string][]line{}}
	for d := range 7 {
		w.workday(time.Duration(d) * day)
	}
	return w
}

func loud(alerts []alert.Alert, from, to time.Duration) []alert.Alert {
	return slices.DeleteFunc(slices.Clone(alerts), func(a alert.Alert) bool {
		return a.Severity == alert.Info || a.StartsAt.Before(monday.Add(from)) || !a.StartsAt.Before(monday.Add(to))
	})
}

func TestAGeneratedWeek(t *testing.T) {
	w, set := newWeek(t), load(t, "", "")
	ordinary := bytes.Clone(w.log)
	result := replay(t, set, ordinary, time.Hour)
	alerts := result.Alerts

	t.Run("is quiet after the third day, which says so", func(t *testing.T) {
		for _, a := range loud(alerts, 3*day, 8*day) {
			t.Errorf("%s: %s %v", a.StartsAt, a.Summary, a.Details)
		}
		for _, i := range loudIncidents(result) {
			if i.StartsAt.After(monday.Add(3 * day)) {
				t.Errorf("%s: %s", i.StartsAt, i.Title)
			}
		}
		third := loud(alerts, 2*day, 3*day)
		for _, a := range third {
			if !strings.Contains(a.Details["routine"], "from tomorrow it counts as routine") {
				t.Errorf("no last warning in %s: %v", a.Summary, a.Details)
			}
		}
		var last alert.Alert
		for _, a := range alerts {
			if a.Key == "helm" {
				last = a
			}
		}
		if len(third) < 10 || !strings.Contains(last.Details["routine"], "helm did the same, in namespaces like releases and at a like rate, on 6 earlier days") {
			t.Errorf("%d warnings on the third day; the last alert says %v", len(third), last.Details)
		}
	})

	t.Run("is loud with learning off", func(t *testing.T) {
		if got := loud(replay(t, load(t, "rules: {routine: false}", ""), ordinary, 0).Alerts, 6*day, 7*day); len(got) < 10 {
			t.Errorf("%d warnings on the last day", len(got))
		}
	})

	var suggested string
	t.Run("is quiet from the first day with the suggested exceptions", func(t *testing.T) {
		exceptions, left := rules.Suggest(alerts)
		suggested = alert.ExceptionsYAML(exceptions) + "  routine: false\n"
		for _, a := range append(loud(replay(t, load(t, suggested, ""), ordinary, 0).Alerts, 0, 8*day), left...) {
			t.Errorf("%s: %s under\n%s", a.StartsAt, a.Summary, suggested)
		}
	})

	// On the sixth day, away from the ordinary work.
	const wipe, flood, recorded = 5*day + 21*time.Hour, 5*day + 22*time.Hour, 5*day + 5*time.Hour
	w.ci(wipe, "ci-77", 3)
	w.ci(wipe+20*time.Second, "prod", 1)
	w.ci(flood, "ci-78", 40)
	for name, set := range map[string]*rules.Set{"learned": set, "excepted": load(t, suggested, "")} {
		t.Run("still shows the CI account's outages when "+name, func(t *testing.T) {
			result := replay(t, set, w.log, 0)
			alerts := result.Alerts
			for at, want := range map[time.Duration]string{wipe: " in prod", flood: "440 pods in ci-78"} {
				got := loud(alerts, at-time.Second, at+time.Minute)
				if len(got) != 2 || got[0].Severity != alert.Critical || !strings.Contains(got[0].Summary, want) {
					t.Errorf("want two critical alerts with %q, got %q", want, essence(got))
				}
				incidents := slices.DeleteFunc(loudIncidents(result), func(i incident.Incident) bool { return i.StartsAt.Sub(monday.Add(at)).Abs() > time.Minute })
				if len(incidents) != 1 || !strings.Contains(incidents[0].Title, want) {
					t.Errorf("want one incident with %q, got %q", want, titles(incidents))
				}
			}
		})
	}

	learner := newLive(t, set, monday)
	for _, line := range split(t, ordinary) {
		if line.time.Before(monday.Add(recorded)) {
			if learner.now.Add(time.Minute).Before(line.time) {
				learner.until(learner.now.Add(time.Minute)) // There is no need to tick through every second of a week.
			}
			learner.now = line.time
			learner.post(line.time, line.json)
		}
	}
	learned := must.Get(learner.engine.Snapshot())
	onDaySix := func(t *testing.T, recording string, wait time.Duration) *live {
		w.log = nil
		w.add(recording, recorded)
		l := &live{t: t, set: set, now: monday.Add(recorded), engine: must.Get(rules.RestoreEngine(learned)), failures: map[string]int{}, evictions: map[string]int{}}
		for _, line := range split(t, w.log) {
			l.post(line.time, line.json)
		}
		l.until(l.now.Add(wait))
		return l
	}

	t.Run("still shows every recorded alert", func(t *testing.T) {
		for name, want := range expectations(t) {
			l := onDaySix(t, name, 3*time.Minute) // A drain waits for its pods to be replaced.
			for _, a := range want.Alerts {
				if a.Rule != "namespace-deleted" && len(loud(l.alerts(a.Rule), recorded-time.Second, 6*day)) != 1 {
					t.Errorf("%s: no warning of %s", name, a.Rule)
				}
			}
		}
	})

	t.Run("gives each recorded outage its incidents and no more", func(t *testing.T) {
		for name, want := range recordedOutages(t) {
			if name == "every-node-replaced" || name == "every-node-cordoned" {
				continue // In this week the autoscaler does the one every night, and the other's nodes are not most of the cluster.
			}
			wait := 12 * time.Minute
			if name == "helm-uninstall" {
				wait = 2 * time.Minute // The recording ends before the claim is released, so it would later count as in use.
			}
			got := slices.DeleteFunc(loudIncidents(onDaySix(t, name, wait).result()), func(i incident.Incident) bool {
				return i.StartsAt.Before(monday.Add(recorded - time.Second))
			})
			if len(got) != len(want.Incidents) {
				t.Errorf("%s: want %d incidents, got %q", name, len(want.Incidents), titles(got))
			}
		}
	})
}

func TestWhatNeverBecomesRoutine(t *testing.T) {
	nightly := func(e ruletest.Event) alert.Alert {
		var all []ruletest.Event
		for d := range 6 {
			e.At, e.Every, e.Namespace = time.Duration(d)*day, time.Second, "shop"
			all = append(all, e)
		}
		alerts := replay(t, load(t, "", ""), events(t, all...), time.Hour).Alerts
		return alerts[len(alerts)-1]
	}
	for name, c := range map[string]struct {
		event   ruletest.Event
		routine bool
	}{
		"single deletes": {ruletest.Event{Repeat: 10, Verb: "delete", Resource: "secrets", Name: "s-$n"}, true},
		"a selector":     {ruletest.Event{Verb: "deletecollection", Resource: "secrets", Query: "labelSelector=a"}, true},
		"no selector":    {ruletest.Event{Verb: "deletecollection", Resource: "secrets"}, false},
		"denied":         {ruletest.Event{Verb: "deletecollection", Resource: "secrets", Code: 403}, false},
		"anonymous":      {ruletest.Event{Repeat: 10, User: "system:anonymous", Verb: "delete", Resource: "secrets", Name: "s-$n"}, false},
		"unexplained": {ruletest.Event{
			Repeat: 10, User: "system:serviceaccount:kube-system:generic-garbage-collector", Verb: "delete", Resource: "pods", Name: "p-$n",
		}, false},
	} {
		if a := nightly(c.event); (a.Severity == alert.Info) != c.routine {
			t.Errorf("%s: %s on the sixth day", name, a.Severity)
		}
	}
}

func TestANewKindIsNotRoutine(t *testing.T) {
	var all []ruletest.Event
	for d, resource := range []string{"secrets", "secrets", "secrets", "secrets", "services"} {
		all = append(all, ruletest.Event{At: time.Duration(d) * day, Repeat: 10, Verb: "delete", Resource: resource, Namespace: "shop", Name: "s-$n"})
	}
	alerts := replay(t, load(t, "", ""), events(t, all...), 0).Alerts
	if alerts[3].Severity != alert.Info || alerts[4].Severity != alert.Warning {
		t.Fatalf("%s, then %s", alerts[3].Severity, alerts[4].Severity)
	}
}
