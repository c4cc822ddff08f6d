package rules_test

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// format1Fixture was written by the release that used format 1. It is never regenerated.
type format1Fixture struct {
	Snapshot []byte
	// Journal holds the entries that came after the snapshot.
	Journal [][]byte
	// Revisions is the JSON of the alerts that the released engine made of those entries.
	Revisions []byte
}

func readFormat1Fixture(t *testing.T, path string) format1Fixture {
	t.Helper()
	file, err := os.Open(path)
	must.OK(t, err)
	defer func() { must.OK(t, file.Close()) }()
	var fixture format1Fixture
	must.OK(t, cbor.NewDecoder(must.Get(gzip.NewReader(file))).Decode(&fixture))
	return fixture
}

// After an upgrade, the journal is read on from the old release's checkpoint, and the revisions that
// are already stored are skipped. So the migrated engine must give the same revisions as the old one.
func TestAFormat1SnapshotCarriesOnAsItWouldHave(t *testing.T) {
	paths := must.Get(filepath.Glob("testdata/format1/*.cbor.gz"))
	if len(paths) == 0 {
		t.Fatal("no fixtures")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".cbor.gz"), func(t *testing.T) {
			fixture := readFormat1Fixture(t, path)
			engine, err := rules.RestoreEngine(fixture.Snapshot)
			must.OK(t, err)
			// The state must also survive being written in today's format.
			engine, err = rules.RestoreEngine(must.Get(engine.Snapshot()))
			must.OK(t, err)

			var want, got []alert.Alert
			must.OK(t, json.Unmarshal(fixture.Revisions, &want))
			for _, entry := range fixture.Journal {
				out, err := engine.Apply(entry)
				must.OK(t, err)
				got = append(got, out.Alerts...)
				// Nothing is made again in these journals, so no incident that removed something may recover.
				for _, i := range out.Incidents {
					if i.State == incident.Recovered && slices.Contains(i.Rules, "bulk-delete") {
						t.Errorf("%q has recovered", i.Title)
					}
				}
			}
			compareWithReleased(t, want, got)
		})
	}
}

// compareWithReleased checks that each of the released engine's revisions comes out, and no other alert.
// It allows for what is new since: an alert names its party, a new alert's incident gets its ID in
// another way, and a missed deadline has further revisions as it ages.
func compareWithReleased(t *testing.T, want, got []alert.Alert) {
	t.Helper()
	released, isNew := map[string]bool{}, map[string]bool{}
	for _, w := range want {
		released[w.ID] = true
		isNew[w.ID] = isNew[w.ID] || w.Revision == 1
		i := slices.IndexFunc(got, func(g alert.Alert) bool { return g.ID == w.ID && g.Revision == w.Revision })
		if i < 0 {
			t.Errorf("revision %d of %q is missing", w.Revision, w.Summary)
			continue
		}
		if isNew[w.ID] {
			w.Incident = got[i].Incident
		}
		if diff := cmp.Diff(w, got[i], cmpopts.EquateEmpty(), cmpopts.IgnoreFields(w, "Party", "FiredAt"), cmpopts.IgnoreFields(alert.Step{}, "Args")); diff != "" {
			t.Errorf("the released engine (-) and this one (+) differ:\n%s", diff)
		}
	}
	for _, g := range got {
		if !released[g.ID] {
			t.Errorf("the released engine did not raise %q", g.Summary)
		}
	}
}

func TestADamagedFormat1SnapshotIsAnError(t *testing.T) {
	whole := readFormat1Fixture(t, "testdata/format1/open-windows.cbor.gz").Snapshot
	for name, data := range map[string][]byte{
		"cut short":     whole[:len(whole)/2],
		"only a header": whole[:1],
		"unknown field": []byte(strings.Replace(string(whole), "Gathered", "Gatherex", 1)),
	} {
		if _, err := rules.RestoreEngine(data); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
