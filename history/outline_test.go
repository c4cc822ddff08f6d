package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// outlined is some blocks of the cluster prod, with their outline. A block's sequence is its index.
type outlined struct {
	blocks  [][]byte
	outline *Outline
}

func outlineOf(blocks ...[]rules.Deletion) outlined {
	var o outlined
	outliner := NewOutliner(0)
	for i, deletions := range blocks {
		o.blocks = append(o.blocks, pack(deletions))
		must.Do(outliner.AddBlock(Origin{Cluster: "prod"}, uint64(i), o.blocks[i]))
	}
	o.outline = outliner.Outline()
	return o
}

// feed gives a search the outline, and then the blocks that it asks for. It returns their sequences.
func (o outlined) feed(s *Search) []uint64 {
	needed := s.UseOutline(o.outline)
	for _, i := range needed {
		must.Do(s.AddBlockFrom(Origin{Cluster: "prod"}, o.blocks[i]))
	}
	return needed
}

func total(chart Chart) (objects int) {
	for _, bar := range chart.Bars {
		objects += bar.Count
	}
	return objects
}

func threeBlocks() outlined {
	return outlineOf(
		[]rules.Deletion{{Time: noon, Resource: "pods", Objects: []rules.Deleted{{Namespace: "shop", Name: "web-0"}},
			Actor: alert.Actor{User: "argocd", Impersonated: "deployer"}, Party: &alert.Cause{User: "role"}, PartyExtra: map[string]string{"sessionName": "alice"}}},
		[]rules.Deletion{{Time: noon.Add(90 * time.Second), Resource: "namespaces", Objects: []rules.Deleted{{Name: "staging"}}, Cause: &alert.Cause{User: "bob"}}},
		[]rules.Deletion{{Time: noon, Resource: "secrets", Namespace: "db", Verb: "deletecollection"}},
	)
}

func TestOutlineSaysWhichBlocksASearchNeeds(t *testing.T) {
	o := threeBlocks()
	for want, queries := range map[string][]Query{
		"[0 1 2]": {{}, {Cluster: "prod"}},
		"[0]":     {{Resource: "po", Name: "web-0"}, {Namespace: "shop"}, {User: "argo*"}, {User: "deployer"}, {User: "role"}, {User: "alice"}},
		"[1]":     {{Namespace: "staging"}, {User: "bob"}, {Since: noon.Add(time.Minute)}},
		"[2]":     {{Name: "any"}},
		"[0 2]":   {{Until: noon}},
		"[]": {
			{Cluster: "test"}, {Resource: "po", Name: "web-1"}, {Resource: "deploy"}, {Namespace: "billing"}, {User: "carol"},
			{Until: noon.Add(-time.Second)}, {Since: noon.Add(time.Hour)}, {Resource: "po", Namespace: "db"}, {User: "bob", Namespace: "shop"},
		},
	} {
		for _, q := range queries {
			search := NewSearch(q)
			if needed := o.feed(search); fmt.Sprint(needed) != want || len(search.Answer().Deletions) != len(needed) {
				t.Errorf("%+v reads %v and finds %d rows, want %s", q, needed, len(search.Answer().Deletions), want)
			}
		}
	}
}

func TestAChartReadsOnlyTheBlocksThatTheCountsLeaveInDoubt(t *testing.T) {
	o, later := threeBlocks(), noon.Add(time.Hour)
	toCarol := []Revision{{Period{noon, noon}, "argocd", &incident.Party{User: "carol"}}}
	for _, c := range []struct {
		query     Query
		revisions []Revision
		read      string
		objects   int
	}{
		{Query{Until: later}, nil, "[]", 3},
		{Query{Until: later, User: "alice", Namespace: "shop", Resource: "pods"}, nil, "[]", 1},
		{Query{Until: noon.Add(80 * time.Second)}, nil, "[1]", 2},
		{Query{Until: later, User: "carol"}, toCarol, "[0]", 1},
		{Query{Until: later, User: "alice"}, toCarol, "[0]", 0},
		{Query{Until: later, User: "argocd"}, toCarol, "[]", 1},
	} {
		c.query.Since = noon.Add(-time.Hour)
		chart := NewCount(c.query, 60)
		chart.ReviseWith(reviser(c.revisions), c.revisions)
		if read := fmt.Sprint(o.feed(chart)); read != c.read || total(chart.Chart()) != c.objects {
			t.Errorf("%+v reads %s and counts %d, want %s and %d", c.query, read, total(chart.Chart()), c.read, c.objects)
		}
	}
}

// reviser changes every row that the revisions allow it to.
func reviser(revisions []Revision) func(*Row) {
	return func(row *Row) {
		for _, r := range revisions {
			if r.Caller == row.User && !row.Time.Before(r.From) && !row.Time.After(r.To) {
				row.Responsible = r.Party
			}
		}
	}
}

func TestUsersBeyondAnOutlinesLimitAreStillCounted(t *testing.T) {
	name := func(i int) string { return fmt.Sprint(strings.Repeat("u", 1000), i) }
	var blocks [][]rules.Deletion
	for i := range 200 {
		blocks = append(blocks, []rules.Deletion{{Time: noon, Resource: "pods", Actor: alert.Actor{User: name(i)}}})
	}
	o := outlineOf(blocks...)
	if size := len(o.outline.Counts); size > maxUserBytes+10_000 {
		t.Errorf("the counts have %d bytes", size)
	}
	for pattern, want := range map[string]int{name(0): 1, name(199): 1, "u*": 200, "nobody": 0} {
		chart := NewCount(Query{User: pattern, Since: noon.Add(-time.Hour), Until: noon.Add(time.Hour)}, 60)
		o.feed(chart)
		if got := total(chart.Chart()); got != want {
			t.Errorf("a pattern of %d bytes counts %d, want %d", len(pattern), got, want)
		}
	}
}

func TestAnOutlineChangesNoAnswer(t *testing.T) {
	users := []string{"alice", "argocd", "system:apiserver", ""}
	user, namespace := rapid.SampledFrom(users), rapid.SampledFrom([]string{"", "shop", "bank"})
	resource := rapid.SampledFrom([]string{"pods", "namespaces", "events"})
	moment := rapid.Map(rapid.IntRange(0, 15), func(n int) time.Time { return noon.Add(time.Duration(n) * 20 * time.Second) })
	extra := rapid.SampledFrom([]map[string]string{nil, {"sessionName": "carol"}})
	cause := rapid.Ptr(rapid.Custom(func(t *rapid.T) alert.Cause { return alert.Cause{Time: noon, User: user.Draw(t, "user")} }), true)
	object := rapid.Custom(func(t *rapid.T) rules.Deleted {
		return rules.Deleted{Namespace: namespace.Draw(t, "namespace"), Name: rapid.SampledFrom([]string{"web", "shop"}).Draw(t, "name")}
	})
	deletion := rapid.Custom(func(t *rapid.T) rules.Deletion {
		d := rules.Deletion{
			Time: moment.Draw(t, "time"), Resource: resource.Draw(t, "resource"), Namespace: namespace.Draw(t, "namespace"),
			Actor: alert.Actor{User: user.Draw(t, "user"), Impersonated: rapid.SampledFrom([]string{"", "", "alice"}).Draw(t, "as"), Extra: extra.Draw(t, "extra")},
			Cause: cause.Draw(t, "cause"), Party: cause.Draw(t, "party"), Objects: rapid.SliceOfN(object, 0, 3).Draw(t, "objects"),
		}
		if d.Party != nil {
			d.PartyExtra = extra.Draw(t, "extra")
		}
		return d
	})
	revision := rapid.Custom(func(t *rapid.T) Revision {
		from := moment.Draw(t, "from")
		return Revision{Period{from, from.Add(time.Minute)}, user.Draw(t, "caller"), &incident.Party{User: user.Draw(t, "party")}}
	})
	query := rapid.Custom(func(t *rapid.T) Query {
		return Query{
			User: rapid.SampledFrom(append(users, "a*", "carol")).Draw(t, "user"), Namespace: namespace.Draw(t, "namespace"),
			Resource: rapid.SampledFrom([]string{"", "", "po", "ns"}).Draw(t, "resource"), Name: rapid.SampledFrom([]string{"", "", "", "web"}).Draw(t, "name"),
			Since: moment.Draw(t, "since").Add(-2 * time.Minute), Until: moment.Draw(t, "until").Add(3 * time.Minute),
			HideEvents: rapid.Bool().Draw(t, "hide"), Limit: rapid.IntRange(1, 20).Draw(t, "limit"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		blocks := rapid.SliceOfN(rapid.SliceOfN(deletion, 1, 4), 1, 8).Draw(t, "blocks")
		for i, block := range blocks {
			for j := range block {
				block[j].AuditID = fmt.Sprint(i, j)
			}
		}
		o, revisions := outlineOf(blocks...), rapid.SliceOfN(revision, 0, 3).Draw(t, "revisions")
		both := func(start func() *Search) (direct, outlined *Search) {
			direct, outlined = start(), start()
			direct.ReviseWith(reviser(revisions), nil)
			for _, d := range slices.Concat(blocks...) {
				direct.Add("prod", d)
			}
			outlined.ReviseWith(reviser(revisions), revisions)
			o.feed(outlined)
			return direct, outlined
		}
		for _, q := range rapid.SliceOfN(query, 10, 10).Draw(t, "queries") {
			want, got := both(func() *Search { return NewSearch(q) })
			diff := cmp.Diff(want.Answer(), got.Answer())
			for _, bars := range []int{2, 8, 60} {
				want, got = both(func() *Search { return NewCount(q, bars) })
				if !slices.Equal(want.Chart().Bars, got.Chart().Bars) {
					diff += cmp.Diff(want.Chart(), got.Chart())
				}
			}
			if diff != "" {
				t.Fatalf("%+v (-every row +outline):\n%s", q, diff)
			}
		}
	})
}

func TestAChartCountsASegmentOnce(t *testing.T) {
	part, merged := Origin{Cluster: "prod", Segment: "a"}, Origin{Cluster: "prod", Segment: "a", Merged: true}
	blocks := map[Origin][]byte{part: pack(sample()[:1]), merged: pack(sample()[:2])}
	for _, order := range [][]Origin{{part, merged}, {merged, part}} {
		for _, counted := range order { // The other is read.
			chart := NewCount(Query{Since: noon, Until: noon.Add(time.Hour)}, 60)
			for _, from := range order {
				if from != counted {
					must.Do(chart.AddBlockFrom(from, blocks[from]))
					continue
				}
				outliner := NewOutliner(0)
				must.Do(outliner.AddBlock(from, 1, blocks[from]))
				if needed := chart.UseOutline(outliner.Outline()); needed != nil {
					t.Errorf("the chart asks for %v", needed)
				}
			}
			if got := total(chart.Chart()); got != 3 {
				t.Errorf("%+v, with %+v from its outline: %d objects, want 3", order, counted, got)
			}
		}
	}
}
