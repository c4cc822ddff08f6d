package slack

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/fakeslack"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/sinks/internal/delivery"
	"github.com/kubewitness/kubewitness/sinks/internal/outbox"
)

var update = flag.Bool("update", false, "rewrite the golden file")

var exampleLinks = delivery.Linker{PublicURL: "https://kubewitness.example.com", Links: config.Links{Runbook: "https://wiki.example.com/{rule}"}}

var builtInRules = sync.OnceValue(func() *rules.Set {
	cfg := config.Config{Rules: rules.DefaultConfig()}
	return must.Get(cfg.LoadRules())
})

// replayed gives a recording's incidents as the built-in rules make them, each with its alerts.
func replayed(t *testing.T, file string) (views []view) {
	set := builtInRules()
	replay := must.Get(set.NewReplay(rules.ReplayOptions{Cluster: "default"}))
	stats, err := files.Read(t.Context(), []string{file}, files.Options{}, set.Wants, replay.Match, replay.Add)
	must.OK(t, err)
	result := replay.Finish(stats.Latest)
	for _, inc := range result.Incidents {
		v := view{View: outbox.View{Key: "key", Incident: &inc}, linker: exampleLinks, buttons: true}
		for _, a := range result.Alerts {
			if a.Incident == inc.ID {
				v.Alerts = append(v.Alerts, &a)
			}
		}
		views = append(views, v)
	}
	return views
}

func TestEveryRecordedIncidentFitsAndLinksOnlyWhereItShould(t *testing.T) {
	fake, shown := fakeslack.New(t), 0
	for _, file := range must.Get(filepath.Glob(filepath.Join(testenv.Root(), "testdata", "*", "*.jsonl.gz"))) {
		for _, v := range replayed(t, file) {
			shown++
			m := through(t, fake, fmt.Sprint("c", shown), v.message())
			own := exampleLinks.For(v.Incident)
			if len(m.Pings) > 0 || !slices.Equal(m.Links, []string{own.Page, own.Runbook}) {
				t.Errorf("%s pings %q and links to %q", file, m.Pings, m.Links)
			}
		}
	}
	if shown == 0 {
		t.Error("the recordings gave no incident")
	}
}

func TestHelmUninstallNamesTheReleaseTheClaimAndTheDatabase(t *testing.T) {
	views := replayed(t, filepath.Join(testenv.Root(), "testdata", "incidents", "helm-uninstall.jsonl.gz"))
	if len(views) != 1 {
		t.Fatalf("%d incidents, want 1", len(views))
	}
	shown := through(t, fakeslack.New(t), "c", views[0].message()).String() + "\n"
	for _, want := range []string{"dev@example.com", "Helm release: shop-prod/shop", "persistentvolumeclaim shop-prod/uploads", "shop-prod/orders-db"} {
		if !strings.Contains(shown, want) {
			t.Errorf("the message lacks %q:\n%s", want, shown)
		}
	}

	// The docs show this file as an example.
	golden := filepath.Join("testdata", "helm-uninstall.txt")
	if *update {
		must.OK(t, os.WriteFile(golden, []byte(shown), 0o644))
	}
	if diff := cmp.Diff(string(must.Get(os.ReadFile(golden))), shown); diff != "" {
		t.Errorf("%s differs; if that is meant, run this test with -update:\n%s", golden, diff)
	}
}
