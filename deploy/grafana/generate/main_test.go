package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

func TestTheCommittedDashboardsAreCurrentAndValid(t *testing.T) {
	plugins.RegisterDefaultPlugins()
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
