package restore

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/kube"
)

func TestMain(m *testing.M) {
	// Seeded, unless the command line says otherwise.
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

func TestKubectlReadsBackExactlyWhatIsWritten(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "Y", "no", "null", "~", "0", "1", "e", "Gi", "m", ".", "-", "---", ":", " ", "#", "\n", "\n", "\t", "\r", "'", `"`, `\`, "<<", "=", "{", ",", "/", "@",
		"\u0085", "\x7f", "\x00", "\x1b", "\u00a0", "\u2028", "\ufeff", "\ufffd", "\u202e", "é", "😀", "\U000e0001", "2026-03-01", strings.Repeat("k", 600),
	})
	words := rapid.Map(rapid.SliceOfN(pieces, 0, 6), func(parts []string) string { return strings.Join(parts, "") })
	var value func(t *rapid.T, depth int) any
	value = func(t *rapid.T, depth int) any {
		switch kind := rapid.IntRange(0, 6).Draw(t, "kind"); {
		case kind < 2 && depth < 4:
			members := map[string]any{}
			for _, key := range rapid.SliceOfN(words, 0, 3).Draw(t, "keys") {
				members[key] = value(t, depth+1)
			}
			return members
		case kind == 2 && depth < 4:
			items := make([]any, rapid.IntRange(0, 3).Draw(t, "items"))
			for i := range items {
				items[i] = value(t, depth+1)
			}
			return items
		case kind == 3:
			return rapid.SampledFrom([]any{nil, true, json.Number("0"), json.Number("-1.5"), json.Number("9007199254740993")}).Draw(t, "scalar")
		}
		return words.Draw(t, "text")
	}
	rapid.Check(t, func(t *rapid.T) {
		want := document{"a": value(t, 0), "b": value(t, 3)}
		for range rapid.SampledFrom([]int{0, 0, maxIndent}).Draw(t, "nesting") {
			want = document{"deep": map[string]any(want)}
		}
		written := appendYAML(nil, want)
		read, err := yaml.YAMLToJSONStrict(written)
		if err != nil || !reflect.DeepEqual(parseDocument(read), want) || bytes.Contains(written, []byte("\n---")) || bytes.ContainsRune(written, '\x1b') {
			t.Fatalf("%v\nwrote %s\n read %s", err, written, read)
		}
	})
}

// history draws what might happen to a few objects in one namespace.
func history(t *rapid.T) (changes []*Change) {
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	type state struct{ life, replicas int64 }
	alive, version := map[Key]*state{}, int64(0)
	keys := []Key{namespaceKey("shop"), {kube.Deployments, "shop", "web"}, {kube.Deployments, "shop", "api"}, {kube.ConfigMaps, "shop", "settings"}}
	for range rapid.IntRange(1, 40).Draw(t, "requests") {
		at, version = at.Add(rapid.SampledFrom([]time.Duration{6 * time.Second, 5 * time.Minute, time.Hour}).Draw(t, "pause")), version+1
		key := rapid.SampledFrom(keys).Draw(t, "key")
		c := &Change{Key: key, Time: at, AuditID: fmt.Sprint(version), User: "ann", Action: rapid.SampledFrom([]Action{Written, Written, Scaled, Read, Deleted}).Draw(t, "action")}
		if alive[key] == nil {
			if alive[keys[0]] == nil && key != keys[0] {
				continue
			}
			c.Action, alive[key] = Created, &state{life: version, replicas: 5}
		}
		o := alive[key]
		if key.Is(kube.Scalable) && (c.Action == Scaled || c.Action == Written) {
			o.replicas = rapid.Int64Range(0, 4).Draw(t, "replicas")
		}
		switch {
		case c.Action == Scaled && !key.Is(kube.Scalable):
			continue
		case c.Action == Scaled:
			c.Replicas = new(o.replicas)
		case c.Action == Read || rapid.IntRange(0, 4).Draw(t, "logged") > 0:
			c.readBody(jsonview.Parse(fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Thing","metadata":{"name":%q,"uid":"%d","resourceVersion":"%d"},"spec":{"replicas":%d,"version":%[3]d}}`,
				key.Name, o.life, version, o.replicas)), true)
		}
		if c.Action == Deleted {
			if delete(alive, key); key == keys[0] {
				clear(alive)
			}
		}
		changes = append(changes, c)
	}
	return changes
}

func TestTheNeededChangesGiveTheSamePlanAsAll(t *testing.T) {
	planOf := func(changes []*Change) string {
		cluster := NewCluster(NewScope(Query{Namespace: "shop"}))
		for _, c := range changes {
			cluster.Add(c)
		}
		plan := cluster.Plan()
		var out strings.Builder
		plan.WriteManifests(&out, nil)
		return fmt.Sprintf("%s\n%+v", &out, plan.Advice)
	}
	rapid.Check(t, func(t *rapid.T) {
		all := history(t)
		var kept []*Change
		for i, c := range all {
			kept = append(kept, c.Clone())
			if i < len(all)-1 && rapid.IntRange(0, 5).Draw(t, "sift") > 0 {
				continue
			}
			var needed []*Change
			for n, worth := range Sift(kept) {
				if worth.Use == Needed {
					needed = append(needed, kept[n])
				}
			}
			kept = needed
		}
		if got, want := planOf(kept), planOf(all); got != want {
			t.Fatalf("from %d of %d changes:\n%s\nfrom all:\n%s", len(kept), len(all), got, want)
		}
	})
}
