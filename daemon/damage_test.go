package daemon_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/kubewitness/kubewitness/daemon/internal/watchdog"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// awaitHistory waits until the history that matches a query has this many deletions.
func (e *endpoint) awaitHistory(query string, want int) {
	e.t.Helper()
	testenv.Eventually(e.t, func() error {
		if rows, err := e.deletions(query); len(rows) != want {
			return fmt.Errorf("history has %d of %d deletions for %q (%w)", len(rows), want, query, err)
		}
		return nil
	})
}

// The broker's tests show that a repair keeps every message that was not hit. This one shows that
// the daemon carries on from there, whichever of its streams was hit.
func TestDamageToAnyStreamStopsNothing(t *testing.T) {
	t.Parallel()
	const users = 8
	d := serve(t, t.TempDir(), "", "")
	for i := range users {
		if i == users/2 {
			// The first half is in a checkpoint, and the second in the journal.
			must.Do(d.terminate())
			d.start()
			d.awaitReady()
		}
		d.post(podDeletes(fmt.Sprint("old-", i), 0, 10)...)
	}
	d.awaitHistory("", 10*users)
	d.kill()

	random := rand.New(rand.NewPCG(*seed, 2))
	blocks := must.Get(filepath.Glob(filepath.Join(d.data, "jetstream/*/streams/*/msgs/*.blk")))
	blocks = slices.DeleteFunc(blocks, func(file string) bool { return must.Get(os.Stat(file)).Size() == 0 })
	if len(blocks) < 4 {
		t.Fatalf("found only %q", blocks)
	}
	for _, block := range blocks {
		block, stream := must.Get(filepath.Rel(d.data, block)), filepath.Base(filepath.Dir(filepath.Dir(block)))
		for _, kind := range slices.Repeat([]testenv.Damage{testenv.FlipBit, testenv.CutShort}, quickOrLong(1, 20)) {
			cfg := configure(t.TempDir(), insecure)
			must.Do(os.CopyFS(cfg.DataDir, os.DirFS(d.data)))
			at, _ := kind.Do(filepath.Join(cfg.DataDir, block), random)
			t.Run(fmt.Sprintf("%s/%s at %d", stream, kind, at), func(t *testing.T) {
				t.Parallel()
				d := start(t, cfg)
				sub := subscribe(t, d.NATSURL())
				d.post(podDeletes("newcomer", 0, 10)...)
				for _, a := nextAlert(t, sub); a.Actors[0].User != "newcomer"; {
					_, a = nextAlert(t, sub)
				}
				d.awaitAlert("bulk-delete", "newcomer")
				d.awaitLog("newcomer") // The sinks read on too.
				d.awaitHistory("namespace=newcomer", 10)
				if stream != "KUBEWITNESS_HISTORY" {
					d.awaitHistory("", 10*users+10)
				}
				// After a crash, a cut that falls exactly between two messages cannot be seen.
				if kind == testenv.FlipBit && (d.metric("kubewitness_damaged_records_total") == 0 || !testenv.ContainsAll(d.log.String(), "stream="+stream)) {
					t.Error("the damage was not counted and logged")
				}
				if err := d.get("/readyz").is(http.StatusOK, ""); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestStallFailsBothProbes(t *testing.T) {
	t.Parallel()
	d := start(t, configure(t.TempDir(), insecure))
	var task *watchdog.Task
	// The clock in here stands in the year 2000, so the task's last beat is long ago.
	synctest.Test(t, func(*testing.T) { task = d.Watchdog().Watch("correlating prod") })
	for _, probe := range []string{"/healthz", "/readyz"} {
		if err := d.get(probe).is(http.StatusServiceUnavailable, "correlating prod has made no progress"); err != nil {
			t.Errorf("%s: %v", probe, err)
		}
	}
	task.Beat()
	for _, probe := range []string{"/healthz", "/readyz"} {
		if err := d.get(probe).is(http.StatusOK, ""); err != nil {
			t.Errorf("%s: %v", probe, err)
		}
	}
}
