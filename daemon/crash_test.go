package daemon_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/broker"
	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// checkStoredRevisions opens the data of a daemon that has stopped.
func checkStoredRevisions(t *testing.T, d *served) {
	t.Helper()
	cfg := configure(t.TempDir(), "")
	cfg.DataDir = d.data
	b := must.Get(broker.Open(&cfg.Server, slog.New(slog.DiscardHandler), nil))
	defer b.Close()
	checkRevisions(t, b.JS)
}

func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	d := serve(t, t.TempDir(), faultConfig, "")
	l := startLoad(t, quickOrLong(30*time.Millisecond, 100*time.Millisecond), []string{"default", "second"}, d)
	random, kills := rand.New(rand.NewPCG(*seed, 1)), quickOrLong(12, 200)
	for range kills {
		// Most kills come under load, and the rest while it starts. One stop in ten is a clean one, to checkpoint.
		clean := random.IntN(10) == 0
		if clean || random.IntN(5) > 0 {
			d.awaitReady()
			time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
		}
		if clean {
			must.Do(d.terminate())
			d.start()
		}
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		d.kill()
		d.start()
	}
	t.Logf("%d kills", kills)
	// A kill can cut a write short. It must not look like any other damage.
	for line := range strings.Lines(d.process.log.String()) {
		if strings.Contains(line, "stream=") && !strings.Contains(line, "passing over damaged messages") {
			t.Errorf("the log has %s", line)
		}
	}
	l.compare(d)
	if err := d.terminate(); err != nil {
		t.Fatal(err)
	}
	checkStoredRevisions(t, d)
}

func TestDeadlinesWaitForTheBacklogAfterACrash(t *testing.T) {
	t.Parallel()
	d := serve(t, t.TempDir(), stuckAfter("5s")+"startHold: 8s", "")
	deleted := time.Now()
	d.post(namespaceDeleted("stuck", deleted), namespaceDeleted("finished", deleted))
	d.kill()
	time.Sleep(time.Until(deleted.Add(7 * time.Second)))
	d.start()
	d.awaitReady()
	time.Sleep(time.Second) // the apiserver's backoff; without the hold, both would fire now
	d.post(namespaceFinalized("finished", deleted.Add(time.Second)))
	d.awaitAlert(stuck, "Namespace stuck")
	for _, a := range must.Get(d.alerts()) {
		if a.Rule == stuck && strings.Contains(a.Summary, "finished") {
			t.Errorf("got %q", a.Summary)
		}
	}
}

func TestSignals(t *testing.T) {
	d := serve(t, t.TempDir(), "", "")
	d.awaitLog("--audit-webhook-batch-max-wait=1s")
	if policy := must.Get(os.ReadFile(d.data + "/audit-policy.yaml")); !bytes.Contains(policy, []byte("kind: Policy")) {
		t.Errorf("the policy is %s", policy)
	}
	d.signal(syscall.SIGHUP)
	d.awaitLog("reloaded the rules")
	d.post(podDeletes("eve", 0, 10)...)
	if err := d.terminate(); err != nil {
		t.Fatal(err)
	}
	d.start()
	d.awaitReady()
	if firing := d.metric("kubewitness_alerts_firing"); firing != 2 {
		t.Errorf("ready, with %v alerts firing", firing)
	}
	d.awaitAlert("bulk-delete", "eve")
	if d.metric("kubewitness_deletions_total") > 0 {
		t.Error("what was acknowledged before SIGTERM was left for the next start")
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=64m", "kubewitness-test", dir).CombinedOutput(); err != nil {
		t.Skipf("needs the right to mount a small tmpfs: %v: %s", err, out)
	}
	t.Cleanup(func() { must.Do(exec.Command("umount", dir).Run()) })
	d := serve(t, dir, faultConfig, "")
	l := startLoad(t, 30*time.Millisecond, []string{"default"}, d)
	d.awaitAlert("bulk-delete")
	filler := filepath.Join(dir, "filler")
	// First the disk gets low. Then it fills so fast that writes fail, and last the daemon is killed as well.
	for round, size := range []int{40 << 20, 64 << 20, 64 << 20} {
		_ = os.WriteFile(filler, make([]byte, size), 0o600) // it fails when the disk is full
		testenv.Eventually(t, func() error { return d.get("/readyz").is(503, "disk of the data directory is full") })
		refused := d.try("/refused", batch(podDeletes(fmt.Sprint("refused-", round), 0, 10)...))
		if err := refused.is(503, "full"); err != nil || refused.header.Get("Retry-After") == "" {
			t.Errorf("%v, %v", err, refused.header)
		}
		if err := d.get("/healthz").is(http.StatusOK, ""); err != nil {
			t.Error(err)
		}
		if round == 2 {
			d.kill()
		}
		must.Do(os.Remove(filler))
		if round == 2 {
			d.start()
		}
		d.awaitReady()
		time.Sleep(time.Second)
	}
	l.compare(d)
	must.Do(d.terminate())
	checkStoredRevisions(t, d)
}
