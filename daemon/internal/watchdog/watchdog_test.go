package watchdog

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
)

func TestStallIsNamedAndLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Watchdog
		var log testenv.Log
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go w.LogStalls(ctx, slog.New(slog.NewTextHandler(&log, nil)))
		busy, stuck := w.Watch("busy"), w.Watch("correlating prod")
		w.Watch("finished").End()
		for elapsed := 20 * time.Second; elapsed < 2*patience; elapsed += 20 * time.Second {
			time.Sleep(20 * time.Second)
			busy.Beat()
			if err := w.Check(); (err != nil) != (elapsed > patience) || err != nil && !strings.HasPrefix(err.Error(), "correlating prod") {
				t.Errorf("after %s: %v", elapsed, err)
			}
		}
		stuck.Beat()
		if err := w.Check(); err != nil {
			t.Errorf("after a beat: %v", err)
		}
		if got := log.String(); strings.Count(got, "needs a restart") != 1 || !strings.Contains(got, t.Name()) {
			t.Errorf("want one message with this test's stack, got %s", got)
		}
	})
}
