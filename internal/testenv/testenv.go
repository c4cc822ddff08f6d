// Package testenv gives tests the programs and recordings that they need.
package testenv

import (
	"compress/gzip"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
)

// Root is the checkout's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Program finds the first of names in KUBEBUILDER_ASSETS or on PATH. Without it the test is
// skipped, or fails if KUBEWITNESS_TEST_STRICT is set, which is how CI knows that it ran.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
			if path, err := exec.LookPath(filepath.Join(assets, name)); err == nil {
				return path
			}
		}
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Lacks(t, names[0]+" is not in KUBEBUILDER_ASSETS or on PATH")
	return ""
}

// Lacks ends a test for which something is not installed, as Program does.
func Lacks(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("KUBEWITNESS_TEST_STRICT") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// build shares one output among test packages: go build does not link again what is up to date.
var build = sync.OnceValues(func() ([]byte, error) {
	if err := os.MkdirAll(filepath.Dir(binary()), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(binary() + ".lock")
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	// As go test does for its own binaries, -w leaves out what only a debugger needs, which is slow to link.
	return exec.Command("go", "build", "-C", Root(), "-ldflags=-w", "-o", binary(), ".").CombinedOutput()
})

func binary() string { return filepath.Join(Root(), ".cache", "kubewitness") }

// Binary builds kubewitness and returns its path.
func Binary(t testing.TB) string {
	t.Helper()
	if out, err := build(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	return binary()
}

// ReadRecording returns the JSON lines of testdata/recordings/NAME.jsonl.gz.
func ReadRecording(name string) ([]byte, error) { return readLog("recordings", name) }

// Outage returns the JSON lines of testdata/incidents/NAME.jsonl.gz.
func Outage(t testing.TB, name string) []byte {
	t.Helper()
	data, err := readLog("incidents", name)
	must.OK(t, err)
	return data
}

// OrdinaryWork returns the JSON lines of testdata/ordinary/NAME.jsonl.gz.
func OrdinaryWork(t testing.TB, name string) []byte {
	t.Helper()
	return must.Get(readLog("ordinary", name))
}

// GuardAtWork returns the JSON lines of testdata/guard/NAME.jsonl.gz.
func GuardAtWork(t testing.TB, name string) []byte {
	t.Helper()
	return must.Get(readLog("guard", name))
}

func readLog(folder, name string) ([]byte, error) {
	f, err := os.Open(filepath.Join(Root(), "testdata", folder, name+".jsonl.gz"))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// Recording is ReadRecording for a test.
func Recording(t testing.TB, name string) []byte {
	t.Helper()
	data, err := ReadRecording(name)
	must.OK(t, err)
	return data
}

// Eventually waits until check returns nil. The wait is long, so that a busy machine fails nothing.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
	}
}
