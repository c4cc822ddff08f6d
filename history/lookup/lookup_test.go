package lookup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

// sample is a log in which Argo CD deletes a Deployment and a Widget, and only the incident knows
// that alice, behind a shared role, is responsible. Later Argo CD deletes the same Deployment by itself.
func sample() *Local {
	log := NewLog("prod", history.Query{})
	o := log.Options()
	// In namespace shop, with the minute in each audit ID: 1 and 9, argo deletes deployment web; 2, argo deletes
	// widget db; 3, the garbage collector deletes event web.1; 4, bob deletes secret key.
	log.deletions.closed = [][]byte{must.Get(os.ReadFile("testdata/format2.block"))}

	wrote := func(at int, person, verb, name string) {
		o.OnWrite(rules.Write{
			Time: minute(at), AuditID: fmt.Sprint("write-", at), Verb: verb, Resource: "deployments", Subresource: "scale", Namespace: "shop", Name: name,
			Actor: alert.Actor{User: "role", Extra: map[string]string{"sessionName": person}},
		})
	}
	wrote(-30, "alice", "patch", "long-before")
	wrote(-2, "alice", "patch", "before")
	wrote(-1, "carol", "patch", "not-hers")
	wrote(5, "alice", "update", "after")

	alice := &incident.Party{User: "role", Extra: map[string]string{"sessionName": "alice"}}
	return log.Finish(rules.Result{
		Incidents: []incident.Incident{
			{ID: "old1", Cluster: "prod", Title: "3 nodes became unreachable", State: incident.Ongoing, Severity: alert.Warning, StartsAt: minute(-500), UpdatedAt: minute(-490)},
			{ID: "aaa1", Cluster: "prod", MergedInto: "aaa2", StartsAt: minute(1), UpdatedAt: minute(3)},
			{
				ID: "aaa2", Cluster: "prod", Title: "alice deleted Application Shop", State: incident.Stopped, Severity: alert.Critical,
				Responsible: alice, Chain: []incident.Link{{User: "role"}, {User: "argo"}}, Namespaces: []string{"shop"}, Alerts: []string{"alert1"},
				Removed: map[string]int{"deployments": 1, "widgets.example.com": 1}, StartsAt: minute(1), UpdatedAt: minute(3),
			},
		},
		Objects: map[string][]incident.Object{"aaa2": {
			{Ref: incident.Ref{Resource: "widgets.example.com", Namespace: "shop", Name: "db"}, Fate: incident.Terminating, Finalizers: []string{"example.com/backup"}, DeletedAt: minute(2), DeletedBy: "argo", AuditID: "audit-2"},
			{Ref: incident.Ref{Resource: "deployments", Namespace: "shop", Name: "web"}, Fate: incident.Back, DeletedAt: minute(1), DeletedBy: "argo", AuditID: "audit-1"},
		}},
		Alerts: []alert.Alert{
			{ID: "alert1", Incident: "aaa1", Cluster: "prod", Rule: "bulk-delete", Actors: []alert.Actor{{User: "argo"}}},
			{ID: "alert2", Incident: "gone", Cluster: "prod", Rule: "namespace-stuck", Cause: &alert.Cause{User: "bob"}},
		},
	})
}

func TestIncidentFilters(t *testing.T) {
	for _, c := range []struct {
		query IncidentQuery
		want  string
	}{
		{IncidentQuery{}, "aaa2 old1"},
		{IncidentQuery{Limit: 1}, "aaa2 ..."},
		{IncidentQuery{Since: minute(10)}, "old1"}, // it is still going on
		{IncidentQuery{Until: noon}, "old1"},
		{IncidentQuery{User: "alice"}, "aaa2"},
		{IncidentQuery{User: "ar*"}, "aaa2"},
		{IncidentQuery{User: "bob"}, ""},
		{IncidentQuery{Cluster: "staging"}, ""},
		{IncidentQuery{Namespace: "shop"}, "aaa2"},
		{IncidentQuery{State: incident.Ongoing}, "old1"},
		{IncidentQuery{Severity: alert.Critical}, "aaa2"},
		{IncidentQuery{Text: "APPLICATION argo"}, "aaa2"},
		{IncidentQuery{Text: "application nodes"}, ""},
	} {
		list := must.Get(sample().Incidents(t.Context(), c.query))
		var got []string
		for _, in := range list.Incidents {
			got = append(got, in.ID)
		}
		if list.Truncated {
			got = append(got, "...")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v gives %q, want %q", c.query, got, c.want)
		}
	}
}

func TestTimeline(t *testing.T) {
	if merged := must.Get(sample().Incident(t.Context(), "aaa1")); merged.MergedInto != "aaa2" {
		t.Errorf("a merged incident is given as %+v", merged.Incident)
	}
	line := must.Get(Follow(t.Context(), sample(), "aaa1")).Timeline
	var got []string
	for _, w := range line.Before {
		got = append(got, w.Resource+" "+w.Subresource+" "+w.Name)
	}
	for _, object := range line.Objects {
		got = append(got, object.Name)
	}
	for _, w := range line.After {
		got = append(got, w.Name)
	}
	for _, a := range line.Alerts {
		got = append(got, a.ID)
	}
	if diff := cmp.Diff([]string{"deployments scale before", "web", "db", "after", "alert1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnIDThatNamesNoIncidentIsExplained(t *testing.T) {
	for _, c := range []struct {
		id   string
		kind error
		want string
	}{
		{"aaa", ErrBadQuery, "more than one"},
		{"gone", ErrNotFound, "a release that kept no incidents"},
		{"alert1", ErrNotFound, "its incident is aaa1"},
		{"zzz", ErrNotFound, "no incident has the ID"},
	} {
		if _, err := sample().Incident(t.Context(), c.id); !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %q", c.id, err, c.want)
		}
	}
}

func TestDeletionsOfFormat2AreCorrectedFromIncidents(t *testing.T) {
	const (
		later    = "web:argo"
		key      = "key:bob"
		event    = "web.1:nobody"
		byAlice  = "db:role:aaa2:terminating[example.com/backup] web:role:aaa2:back[]"
		whatever = later + " " + key + " " + event + " " + byAlice
	)
	for _, c := range []struct {
		query history.Query
		want  string
	}{
		{history.Query{}, whatever},
		{history.Query{HideEvents: true}, later + " " + key + " " + byAlice},
		{history.Query{HideEvents: true, Resource: "events"}, event},
		{history.Query{User: "alice"}, byAlice},
		{history.Query{User: "argo"}, later + " " + byAlice},
		{history.Query{Incident: "aaa1"}, byAlice},
		{history.Query{Since: minute(3), Until: minute(4)}, key + " " + event},
	} {
		var got []string
		for _, row := range must.Get(sample().Deletions(t.Context(), c.query)).Deletions {
			s := row.Name + ":nobody"
			if row.Responsible != nil {
				s = row.Name + ":" + row.Responsible.User
			}
			if row.Incident != "" {
				s += fmt.Sprintf(":%s:%s%v", row.Incident, row.Fate, row.Finalizers)
			}
			got = append(got, s)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v gives %q, want %q", c.query, got, c.want)
		}
	}
}

func TestDeletionChart(t *testing.T) {
	chart := must.Get(sample().DeletionChart(t.Context(), history.Query{Since: minute(1), Until: minute(12), HideEvents: true}, 3))
	want := []history.Bar{{Start: noon, End: minute(5), Count: 3, Severity: alert.Critical}, {Start: minute(5), End: minute(10), Count: 1}, {Start: minute(10), End: minute(15)}}
	if diff := cmp.Diff(want, chart.Bars); diff != "" {
		t.Error(diff)
	}
}

// outlinedLog is a log that is searched as the daemon's store is: through an outline.
type outlinedLog struct{ *Log }

func (l outlinedLog) SearchDeletions(_ context.Context, search *history.Search) error {
	outliner, blocks := history.NewOutliner(0), l.deletions.closed
	for i, block := range blocks {
		must.Do(outliner.AddBlock(history.Origin{Cluster: l.cluster}, uint64(i), block))
	}
	for _, i := range search.UseOutline(outliner.Outline()) {
		must.Do(search.AddBlock(l.cluster, blocks[i]))
	}
	return nil
}

func TestAnOutlineHidesNoCorrection(t *testing.T) {
	reader := New(outlinedLog{sample().source.(*Log)})
	for _, c := range []struct {
		user, incident string
		want           int
	}{{"alice", "", 2}, {"argo", "", 3}, {"bob", "", 1}, {"carol", "", 0}, {"", "aaa2", 2}, {"", "old1", 0}} {
		q := history.Query{User: c.user, Incident: c.incident, Since: minute(-600), Until: minute(60)}
		counted := 0
		for _, bar := range must.Get(reader.DeletionChart(t.Context(), q, 60)).Bars {
			counted += bar.Count
		}
		if rows := must.Get(reader.Deletions(t.Context(), q)).Deletions; len(rows) != c.want || counted != c.want {
			t.Errorf("%+v: %d rows, and %d in the chart", c, len(rows), counted)
		}
	}
}

func TestABusyPartysEarlierWritesStillShow(t *testing.T) {
	for _, busyAt := range []int{1, 3} { // during the incident, and after it
		log := NewLog("prod", history.Query{})
		wrote := func(at, n int) {
			log.Options().OnWrite(rules.Write{Time: minute(at), AuditID: fmt.Sprint(at, n), Actor: alert.Actor{User: "ci"}, Verb: "patch", Resource: "pods"})
		}
		wrote(-1, 0)
		wrote(0, 0) // This one is an object's deletion.
		wrote(2, 0)
		for n := range maxWritesRead + 1 {
			wrote(busyAt, n)
		}
		reader := log.Finish(rules.Result{
			Incidents: []incident.Incident{{ID: "a", Cluster: "prod", Responsible: &incident.Party{User: "ci"}}},
			Objects:   map[string][]incident.Object{"a": {{DeletedAt: minute(0), AuditID: "0 0"}, {DeletedAt: minute(2)}}},
		})
		line := must.Get(reader.Incident(t.Context(), "a")).Timeline
		want := map[int][3]int{1: {1, MaxNearby, 0}, 3: {1, 1, MaxNearby}}[busyAt]
		if got := [3]int{len(line.Before), len(line.During), len(line.After)}; got != want {
			t.Errorf("busy at minute %d: the lists have %v writes, want %v", busyAt, got, want)
		}
	}
}

func TestAlertsByRuleAndUser(t *testing.T) {
	for want, q := range map[string]AlertQuery{"alert1": {Rule: "bulk-*"}, "alert2": {User: "bob"}} {
		if list := must.Get(sample().Alerts(t.Context(), q)); len(list.Alerts) != 1 || list.Alerts[0].ID != want {
			t.Errorf("%+v gives %+v, want %s", q, list.Alerts, want)
		}
	}
}

func TestParametersSurviveTheTripThroughAURL(t *testing.T) {
	sent := history.Query{Cluster: "a", Resource: "po", Name: "a&b=c", Namespace: "n", User: "*@x", Incident: "i", Since: noon, Until: noon.Add(time.Microsecond), HideEvents: true, Limit: 5}
	var received history.Query
	if err := DeletionParameters(&received).Parse(DeletionParameters(&sent).Encode()); err != nil || !cmp.Equal(sent, received) {
		t.Errorf("received %+v, %v", received, err)
	}
	for query, want := range map[string]string{
		"users=a": "did you mean user?", "state=open": "want ongoing, stopped, recovered or closed", "until=soon": "until: want", "limit=-1": "limit: want",
	} {
		if err := IncidentParameters(&IncidentQuery{}).Parse(query); !errors.Is(err, ErrBadQuery) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", query, err, want)
		}
	}
}

func TestReviewSortsIncidentsByAttention(t *testing.T) {
	var review Review
	for want, in := range map[Handling]incident.Incident{
		Taken:         {StartsAt: noon, Closed: &incident.Mark{Time: minute(9)}, Acknowledged: &incident.Mark{Time: minute(4)}, Silenced: &alert.Silenced{}},
		Silenced:      {Silenced: &alert.Silenced{}, Severity: alert.Critical},
		Routine:       {Routine: true, Severity: alert.Info},
		Informational: {Severity: alert.Info},
		Unattended:    {Severity: alert.Warning, State: incident.Recovered},
	} {
		review.Incidents = append(review.Incidents, ReviewIncident(in))
		if got := review.With(want); len(got) != 1 {
			t.Errorf("%d incidents are %s, want 1", len(got), want)
		}
	}
	if got := review.MedianTimeToTake(); got != 4*time.Minute {
		t.Errorf("it was taken after %v, want 4m", got)
	}
}

func TestACorrectionMovesADeletionToItsParty(t *testing.T) {
	log := NewLog("prod", history.Query{})
	for n := range 3 {
		line := rules.Deletion{
			Time: minute(n), AuditID: fmt.Sprint(n), Actor: alert.Actor{User: "argo"}, Verb: "delete", Resource: "secrets", Namespace: "shop",
			Objects: []rules.Deleted{{Name: fmt.Sprint("key-", n)}}, Party: &alert.Cause{User: "bob"},
		}
		log.Options().OnDeletion(line)
		log.deletions.close()
		if n > 0 {
			line.Retracted = true
			log.Options().OnDeletion(line)
			line.Retracted, line.Revision, line.Party = false, 1, &alert.Cause{User: "ann"}
			line.Explanation = &incident.Explanation{Links: []incident.Link{{User: "ann", Rivals: []incident.Link{{User: "bob"}}}}}
			log.Options().OnDeletion(line)
			log.deletions.close()
		}
	}
	for _, reader := range []*Local{log.Finish(rules.Result{}), New(outlinedLog{log})} {
		for user, want := range map[string]string{"": "ann ann bob", "argo": "ann ann bob", "ann": "ann ann", "bob": "bob"} {
			q := history.Query{User: user, Since: minute(-600), Until: minute(60), Limit: len(strings.Fields(want))}
			answer, counted := must.Get(reader.Deletions(t.Context(), q)), 0
			for _, bar := range must.Get(reader.DeletionChart(t.Context(), q, 60)).Bars {
				counted += bar.Count
			}
			var got []string
			for _, row := range answer.Deletions {
				got = append(got, row.Responsible.User)
				if row.Responsible.User == "ann" && row.Explanation.Links[0].Rivals[0].User != "bob" {
					t.Errorf("the explanation is %+v", row.Explanation)
				}
			}
			if strings.Join(got, " ") != want || counted != len(got) || answer.Truncated {
				t.Errorf("user %q: want %q, got %q, %d in the chart, and truncated %v", user, want, got, counted, answer.Truncated)
			}
		}
	}
}
