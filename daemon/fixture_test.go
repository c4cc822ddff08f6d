package daemon_test

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubewitness/kubewitness/internal/testenv"
	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

var writeFixture = flag.String("write-fixture", "", "add testdata/stored-`NAME`.zip with this build's formats")

// releasedFixtures has the SHA-256 of each fixture that a release wrote. Such a fixture stands for
// the data that users have, so one that was written again by later code would prove nothing.
var releasedFixtures = map[string]string{
	"testdata/stored-1.zip": "a36d370c27fe7bd6c39efaecade4c44db6597a8c5fd6f2e95e716bf81fac948e",
	"testdata/stored-2.zip": "b197af3622fb07747523e54dba5c497abc544d855298e0f39c0f6b04e4a727a1",
}

func TestReleasedFixturesAreUnchanged(t *testing.T) {
	for file, want := range releasedFixtures {
		if got := fmt.Sprintf("%x", sha256.Sum256(must.Get(os.ReadFile(file)))); got != want {
			t.Errorf("%s has changed. Restore it, and mend the code so that it reads the released format.", file)
		}
	}
}

const fixtureKey = "vault.key"

// The fixture grows old, and must not age out.
const fixtureConfig = "startHold: 0s\nstorage: {historyAge: 36500d, alertsAge: 36500d, incidentsAge: 36500d, activityAge: 36500d, actionsAge: 36500d, vaultAge: 36500d}\n" +
	"rules: {grace: 1s, overrides: {audit-silent: {enabled: false}}}"

// TestStoredData opens the data directories of every format released so far. Each has a
// checkpoint with an open deadline, alerts, history, and a journal entry beyond the checkpoint.
func TestStoredData(t *testing.T) {
	if *writeFixture != "" {
		makeFixture(t, filepath.Join("testdata", "stored-"+*writeFixture+".zip"))
	}
	fixtures := must.Get(filepath.Glob("testdata/stored-*.zip"))
	if len(fixtures) == 0 {
		t.Fatal("no fixtures")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			cfg := configure(t.TempDir(), insecure+fixtureConfig)
			archive := must.Get(zip.OpenReader(fixture))
			defer archive.Close()
			must.Do(os.CopyFS(filepath.Join(cfg.DataDir, "jetstream"), archive))
			// From format 3 on, a fixture also has the key of its vault.
			hasVault := os.Rename(filepath.Join(cfg.DataDir, "jetstream", fixtureKey), filepath.Join(cfg.DataDir, fixtureKey)) == nil
			d := start(t, cfg)
			d.awaitAlert(stuck, "Namespace from-checkpoint", `"user":"admin"`)
			d.awaitAlert(stuck, "Namespace from-journal", `"user":"admin"`)
			if err := d.get("/api/v1/alerts?since=36500d").is(200, "eve deleted 10 pods"); err != nil {
				t.Error(err)
			}
			if rows, err := d.deletions("namespace=eve"); len(rows) != 10 {
				t.Errorf("history has %d of 10 deletions (%v)", len(rows), err)
			}
			if hasVault {
				if manifests, _ := d.restored(tokenIn(cfg.DataDir), "namespace=shop&since=36500d"); !strings.Contains(manifests, "env-"+canary) {
					t.Errorf("the vault lacks the Deployment:\n%s", manifests)
				}
			}
			if n := d.metric("kubewitness_damaged_records_total"); n > 0 {
				t.Errorf("%v records could not be read", n)
			}
		})
	}
}

func makeFixture(t *testing.T, file string) {
	_, err := os.Stat(file)
	if err == nil || releasedFixtures[filepath.ToSlash(file)] != "" {
		t.Fatalf("%s is never written again; give the new fixture another name", file)
	}
	// The deadlines fall due just after the daemon is killed, so only the engine's state knows of them.
	due := time.Now().Add(10 * time.Second)
	d := serve(t, t.TempDir(), fixtureConfig, "")
	made, deleted := application("shop")
	d.post(made...)
	d.post(deleted...)
	d.post(append(podDeletes("eve", 0, 10), namespaceDeleted("from-checkpoint", due.Add(-10*time.Minute)))...)
	must.Do(d.terminate())
	d.start()
	d.awaitReady()
	d.post(namespaceDeleted("from-journal", due.Add(-10*time.Minute)))
	testenv.Eventually(t, func() error { return d.get("/api/v1/deletions").is(200, "from-journal") })
	d.kill()
	if time.Now().After(due) {
		t.Fatal("the machine was too slow; try again")
	}
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	must.Do(w.AddFS(os.DirFS(filepath.Join(d.data, "jetstream"))))
	must.Get(must.Get(w.Create(fixtureKey)).Write(must.Get(os.ReadFile(filepath.Join(d.data, fixtureKey)))))
	must.Do(w.Close())
	writeFile(".", file, out.String())
	fmt.Println("wrote", file)
}
