package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// registerPlugins lets the strict parser check the kinds of panel and query that the dashboards use.
// The SDK's own function for this imports all of its forty plugins, which take long to compile.
func registerPlugins() {
	runtime := cog.NewRuntime()
	runtime.RegisterPanelcfgVariant(stat.VariantConfig())
	runtime.RegisterPanelcfgVariant(table.VariantConfig())
	runtime.RegisterPanelcfgVariant(timeseries.VariantConfig())
	runtime.RegisterDataqueryVariant(prometheus.VariantConfig())
}

func TestTheCommittedDashboardsAreCurrentAndValid(t *testing.T) {
	registerPlugins()
	files, err := render()
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("%s is out of date: run go generate ./deploy/...", name)
		}
		// The SDK writes an empty string for an enum that is not set, which is none of its values.
		for _, unwanted := range []string{`: ""`, "inControlsMenu"} {
			if bytes.Contains(got, []byte(unwanted)) {
				t.Errorf("%s holds %s", name, unwanted)
			}
		}
		var parsed dashboard.Dashboard //nolint:staticcheck // see board
		// On success the SDK returns an empty list of errors, not nil.
		if err := parsed.UnmarshalJSONStrict(got); err != nil && err.Error() != "" {
			t.Errorf("%s: %v", name, err)
		}
	}
}
