package history

import (
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

func TestOutlineSaysWhichSearchesNeedItsBlocks(t *testing.T) {
	noon := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	var b Block
	for _, d := range []rules.Deletion{
		{Time: noon, Resource: "pods", Objects: []rules.Deleted{{Namespace: "shop", Name: "web-0"}},
			Actor: alert.Actor{User: "argocd", Impersonated: "deployer"}, Party: &alert.Cause{User: "role"}, PartyExtra: map[string]string{"sessionName": "alice"}},
		{Time: noon.Add(time.Minute), Resource: "namespaces", Objects: []rules.Deleted{{Name: "staging"}}, Cause: &alert.Cause{User: "bob"}},
		{Time: noon, Resource: "secrets", Namespace: "db", Verb: "deletecollection"},
	} {
		b.Add(&d)
	}
	outliner := NewOutliner()
	must.Do(outliner.AddBlock(Origin{Cluster: "prod"}, b.Bytes()))
	outline := outliner.Outline()

	for want, queries := range map[bool][]Query{
		true: {
			{}, {Cluster: "prod"}, {Resource: "po", Name: "web-0"}, {Namespace: "shop"}, {Namespace: "staging"}, {Namespace: "db", Name: "any"},
			{User: "argo*"}, {User: "deployer"}, {User: "role"}, {User: "alice"}, {User: "bob"}, {Until: noon}, {Since: noon.Add(time.Minute)},
		},
		false: {
			{Cluster: "test"}, {Resource: "po", Name: "web-1"}, {Resource: "deploy"}, {Namespace: "billing"}, {User: "carol"},
			{Until: noon.Add(-time.Second)}, {Since: noon.Add(time.Hour)},
		},
	} {
		for _, q := range queries {
			search := NewSearch(q)
			needed := search.Needs(outline)
			must.Do(search.AddBlock("prod", b.Bytes()))
			if found := len(search.Answer().Deletions) > 0; needed != want || found != want {
				t.Errorf("%+v: needed is %v and found is %v, want %v", q, needed, found, want)
			}
		}
	}
	corrected := NewSearch(Query{User: "carol"})
	corrected.RevisedIn = []Period{{noon.Add(-time.Hour), noon}}
	corrected.Revise = func(row *Row) { row.Responsible = &incident.Party{User: "carol"} }
	must.Do(corrected.AddBlock("prod", b.Bytes()))
	if !corrected.Needs(outline) || len(corrected.Answer().Deletions) < 2 {
		t.Error("a search passes over rows that an incident may give to its user")
	}
}
