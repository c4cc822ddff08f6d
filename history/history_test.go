package history

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func sample() []rules.Deletion {
	at := func(minute int, d rules.Deletion) rules.Deletion {
		d.Time, d.AuditID, d.Outcome = noon.Add(time.Duration(minute)*time.Minute), fmt.Sprint("id-", minute), alert.Done
		return d
	}
	return []rules.Deletion{
		at(1, rules.Deletion{Resource: "pods", Namespace: "shop", Objects: []rules.Deleted{{Namespace: "shop", Name: "web-1"}},
			Actor: alert.Actor{User: "gc", Extra: map[string]string{"node": "n1"}},
			Cause: &alert.Cause{User: "dev", Resource: "deployments", Name: "web", Time: noon, Certainty: alert.Certain}}),
		at(2, rules.Deletion{Resource: "pods", Verb: "deletecollection", Objects: []rules.Deleted{{Namespace: "shop", Name: "web-2"}, {Namespace: "bank", Name: "db"}}}),
		at(3, rules.Deletion{Resource: "pods", Verb: "deletecollection", Namespace: "blog"}),
		at(4, rules.Deletion{Resource: "deployments", Group: "apps", Namespace: "shop", Objects: []rules.Deleted{{Namespace: "shop", Name: "web"}}}),
		at(5, rules.Deletion{Resource: "namespaces", Objects: []rules.Deleted{{Name: "bank"}}}),
		at(6, rules.Deletion{Resource: "networkpolicies", Group: "networking.k8s.io", Namespace: "shop", Objects: []rules.Deleted{{Name: "deny"}}}),
		at(7, rules.Deletion{Resource: "secrets", Verb: "deletecollection", Namespace: "vault", Selector: "metadata.name=key"}),
	}
}

func pack(deletions []rules.Deletion) []byte {
	var b Block
	for piece := range Pieces(deletions) {
		b.Add(piece)
	}
	return b.Bytes()
}

// search answers both from the deletions and from their block, which must agree.
func search(t rapid.TB, q Query, deletions []rules.Deletion) Answer {
	direct, packed := NewSearch(q), NewSearch(q)
	for _, d := range deletions {
		direct.Add("prod", d)
	}
	if err := packed.AddBlock("prod", pack(deletions)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(direct.Answer(), packed.Answer()); diff != "" {
		t.Fatalf("the block gives another answer (-direct +block):\n%s", diff)
	}
	return direct.Answer()
}

func TestSearch(t *testing.T) {
	const pods = "blog/? bank/db shop/web-2 shop/web-1"
	for _, c := range []struct {
		query Query
		want  string
	}{
		{Query{Resource: "pods"}, pods},
		{Query{Resource: "pod"}, pods},
		{Query{Resource: "po"}, pods},
		{Query{Resource: "Pod"}, pods},
		{Query{Resource: "pods.v1"}, pods},
		{Query{Resource: "pods.metrics.k8s.io"}, ""},
		{Query{Resource: "deployments.apps"}, "shop/web"},
		{Query{Resource: "deploy.v1.apps"}, "shop/web"},
		{Query{Resource: "deployments.app"}, ""},
		{Query{Resource: "NetworkPolicy.networking", Namespace: "shop"}, "shop/deny"},
		{Query{Resource: "pod", Name: "web-2", Namespace: "shop"}, "shop/web-2"},
		{Query{Resource: "pod", Name: "web-2"}, "blog/? shop/web-2"},
		{Query{Resource: "pod", Name: "post", Namespace: "blog"}, "blog/?"},
		{Query{Resource: "secret", Name: "key"}, "vault/key?"},
		{Query{Resource: "secret", Name: "other"}, ""},
		{Query{Namespace: "bank"}, "/bank bank/db"},
		{Query{Resource: "ns", Name: "bank"}, "/bank"},
		{Query{Resource: "pods", Since: noon.Add(2 * time.Minute)}, "blog/? bank/db shop/web-2"},
		{Query{Resource: "pods", Limit: 4}, pods},
		{Query{Resource: "pods", Limit: 1}, "blog/? ..."},
		{Query{Cluster: "staging"}, ""},
	} {
		var got []string
		answer := search(t, c.query, sample())
		for _, row := range answer.Deletions {
			got = append(got, row.Namespace+"/"+row.Name+map[bool]string{true: "?"}[row.Possibly])
		}
		if answer.Truncated {
			got = append(got, "...")
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v gives %q, want %q", c.query, got, c.want)
		}
	}
}

func TestAnswerIsTheNewestRowsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var deletions []rules.Deletion
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 1, 3, pieceObjects, 2*pieceObjects + 1}), 1, 12).Draw(t, "sizes") {
			d := rules.Deletion{Resource: "pods", Namespace: "a", AuditID: fmt.Sprint(i), Time: noon.Add(time.Duration(rapid.IntRange(-3, 3).Draw(t, "time")) * time.Hour)}
			for n := range size {
				d.Objects = append(d.Objects, rules.Deleted{Namespace: "a", Name: fmt.Sprint(n)})
			}
			deletions = append(deletions, d)
		}
		all := search(t, Query{Limit: 1 << 20}, deletions).Deletions
		limit := rapid.IntRange(1, 20).Draw(t, "limit")
		got := search(t, Query{Limit: limit}, rapid.Permutation(slices.Concat(deletions, deletions)).Draw(t, "order"))
		if diff := cmp.Diff(Answer{Deletions: all[:min(limit, len(all))], Truncated: len(all) > limit}, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestPartyAndFinalizersSurviveABlock(t *testing.T) {
	d := sample()[0]
	d.Party, d.Finalizers = &alert.Cause{User: "role", Certainty: alert.Likely, Time: noon}, []string{"a", "b"}
	d.PartyExtra = map[string]string{"sessionName": "alice"}
	row := search(t, Query{User: "alice"}, []rules.Deletion{d}).Deletions[0]
	if row.Responsible.User != "role" || row.Cause.User != "dev" || !slices.Equal(row.Finalizers, d.Finalizers) {
		t.Errorf("got %+v", row)
	}
}

func TestKubernetesItselfIsNeverResponsible(t *testing.T) {
	const system = "system:serviceaccount:kube-system:"
	for _, c := range []struct {
		user, agent string
		named       bool
	}{
		{"system:apiserver", "kube-apiserver/v1.34.3", false},
		{system + "endpoint-controller", "kube-controller-manager/v1.34.3", false},
		{system + "aws-load-balancer-controller", "controller/v2.13.0", true},
		{"mallory", "kube-controller-manager/v1.34.3", true},
	} {
		row := search(t, Query{}, []rules.Deletion{{Time: noon, Resource: "pods", Actor: alert.Actor{User: c.user, UserAgent: c.agent}}}).Deletions[0]
		if (row.Responsible != nil) != c.named {
			t.Errorf("for %s the responsible party is %+v", c.user, row.Responsible)
		}
	}
}

// This block is the first deletion of sample, in format 1.
const format1Block = "\x01\x00\x80\xdc\x94\x94\xa7\xfd\xa5\x06\x03\x20\x00\x04pods\x04shop\x00\x00\x04done\x02gc\x00\x00\x00\x04node\x02n1\x2b\x80\xc0\xf8\xda\xa6\xfd\xa5\x06\x03" +
	"dev\x00\x00\x00\x00\x0bdeployments\x00\x03web\x00\x07certain\x00\x00\x80\xdc\x94\x94\xa7\xfd\xa5\x06\x00\x01\x04id-1\x01\x02\x05web-1"

func TestFormat1NamesTheCauseAsResponsible(t *testing.T) {
	s := NewSearch(Query{})
	if err := s.AddBlock("prod", []byte(format1Block)); err != nil {
		t.Fatal(err)
	}
	got := s.Answer()
	want := search(t, Query{}, sample()[:1])
	for i := range want.Deletions {
		want.Deletions[i].Uncorrected = true
	}
	if diff := cmp.Diff(want, got); diff != "" || got.Deletions[0].Responsible.User != "dev" {
		t.Errorf("got %+v\n%s", got, diff)
	}
}

func TestBadBlocks(t *testing.T) {
	block := pack(sample())
	if err := NewSearch(Query{}).AddBlock("c", block[:len(block)-1]); err == nil {
		t.Error("a block cut short was read")
	}
	block[0] = blockFormat + 1
	if err := NewSearch(Query{}).AddBlock("c", block); err == nil || !strings.Contains(err.Error(), "format 4 by a newer kubewitness") {
		t.Errorf("a newer block gives %v", err)
	}
}

func FuzzBlock(f *testing.F) {
	f.Add(pack(sample()), "")
	f.Add(pack(sample()[:1]), "web-1")
	f.Fuzz(func(t *testing.T, block []byte, name string) {
		s := NewSearch(Query{Name: name, Limit: 5})
		_ = s.AddBlock("c", block)
		for _, row := range s.Answer().Deletions {
			if name != "" && row.Name != name {
				t.Errorf("asked for %q, got %q", name, row.Name)
			}
		}
	})
}
