package ingest

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

func TestAShortfallIsCountedEachTimeAndLoggedOnce(t *testing.T) {
	in := open(t, nil)
	var log strings.Builder
	in.Log = slog.New(slog.NewTextHandler(&log, nil))
	for _, name := range []string{"a", "b"} {
		must.Get(in.Ingest(t.Context(), Batch{Cluster: "prod", Body: strings.NewReader(podEvent("create", name))}))
	}
	const want = `cluster=prod rule=probe-overruns-period effect=blind reason="it wants level Request for create of pods, and got Metadata"`
	counted := testutil.ToFloat64(in.Health.Shortfalls.WithLabelValues("prod", "probe-overruns-period", "blind"))
	if counted != 2 || strings.Count(log.String(), want) != 1 {
		t.Errorf("counted %v batches, and logged:\n%s", counted, &log)
	}
}
