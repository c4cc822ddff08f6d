package audit_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/internal/jsonview"
	"github.com/kubewitness/kubewitness/internal/testenv"
)

const listHead = `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[`

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func at(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

// event is the deletion of pod web-n at second n. Any extra members stand where the bodies do.
func event(n int, extra ...string) string {
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","auditID":"id-%d","stage":"ResponseComplete",`+
		`"requestURI":"/api/v1/namespaces/shop/pods/web-%[1]d","verb":"delete","user":{"username":"dev@example.com","groups":["dev"]},`+
		`"sourceIPs":["192.0.2.1"],"userAgent":"kubectl/v1.34","objectRef":{"resource":"pods","namespace":"shop","name":"web-%[1]d"},`+
		`"responseStatus":{"code":200},%s"requestReceivedTimestamp":%q,"stageTimestamp":%[3]q}`,
		n, strings.Join(append(extra, ""), ","), at(n).Format("2006-01-02T15:04:05.000000Z"))
}

func list(items ...string) string { return listHead + strings.Join(items, ",") + "]}" }

func lines(each ...string) string { return strings.Join(each, "\n") + "\n" }

func quote(s string) string {
	out, _ := json.Marshal(s)
	return string(out)
}

func indent(s string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(s), "", "  "); err != nil {
		panic(err)
	}
	return out.String()
}

func gzipped(s string) string {
	var out bytes.Buffer
	z, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(z, s)
	_ = z.Close()
	return out.String()
}

func recorded(t testing.TB, name string) []string {
	return strings.Split(strings.TrimSpace(string(testenv.Recording(t, name))), "\n")
}

func recordings(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(testenv.Root(), "testdata", "recordings", "*.jsonl.gz"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no recordings: %v", err)
	}
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(filepath.Base(path), ".jsonl.gz")
	}
	return paths
}

// keep copies an event out of the reader's memory.
func keep(e *audit.Event) (audit.Event, bool) { return *audit.Clone(e), true }

type result struct {
	events []audit.Event
	audit.Stats
	err error
}

func (r result) names() string {
	var names []string
	for _, e := range r.events {
		names = append(names, strings.TrimPrefix(e.Name, "web-"))
	}
	return strings.Join(names, " ")
}

// sort puts the events in the order in which a file gives them.
func (r result) sort() {
	slices.SortStableFunc(r.events, func(a, b audit.Event) int { return a.Time.Compare(b.Time) })
}

func read(in io.Reader) (r result) {
	summary, err := unwrap.Read(in, decode.Options{Emit: func(e *audit.Event) {
		c, _ := keep(e)
		r.events = append(r.events, c)
	}})
	r.Stats, r.err = summary.Stats, err
	return r
}

func readString(s string) result { return read(strings.NewReader(s)) }

func readFiles(o files.Options, paths ...string) (r result) {
	summary, err := files.Read(context.Background(), paths, o, nil, keep, func(e audit.Event) { r.events = append(r.events, e) })
	r.Stats, r.err = summary.Stats, err
	return r
}

func readStdin(s string) result {
	return readFiles(files.Options{Stdin: strings.NewReader(s)}, "-")
}

// everyWay checks input as a request, as one that arrives in crumbs, and as a file.
func everyWay(t *testing.T, name, input string, check func(*testing.T, result)) {
	t.Helper()
	t.Run(name+"/request", func(t *testing.T) { check(t, readString(input)) })
	t.Run(name+"/file", func(t *testing.T) { check(t, readStdin(input)) })
	if len(input) < 100_000 && (!raceDetector || len(input) < 10_000) {
		t.Run(name+"/slow request", func(t *testing.T) { check(t, read(iotest.OneByteReader(strings.NewReader(input)))) })
	}
}

// gives checks which of event's deletions were read.
func gives(names string, skipped int) func(*testing.T, result) {
	return func(t *testing.T, r result) {
		t.Helper()
		if r.err != nil || r.names() != names || r.Events != len(r.events) || r.Skipped != skipped {
			t.Errorf("got events %q, %+v, error %v; want %q and %d skipped", r.names(), r.Stats, r.err, names, skipped)
		}
	}
}

func fails(reason string) func(*testing.T, result) {
	return func(t *testing.T, r result) {
		t.Helper()
		if r.err == nil || !strings.Contains(r.err.Error(), reason) {
			t.Errorf("got %d events and error %v; want an error with %q", r.Events, r.err, reason)
		}
	}
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// sameJSON compares bodies whatever their layout.
var sameJSON = cmp.FilterValues(func(a, b audit.Body) bool { return len(a) > 0 && len(b) > 0 }, cmp.Comparer(func(a, b audit.Body) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}))

func diff[T any](want, got T) string {
	if reflect.DeepEqual(want, got) { // much quicker
		return ""
	}
	return cmp.Diff(want, got, sameJSON, cmpopts.EquateEmpty())
}

// raceDetector makes decoding ten times slower, so the tests of sheer size shrink under it.
var raceDetector = func() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

// itemsOf gives the items of a list, or nil for anything else.
func itemsOf(body audit.Body) []audit.Object {
	items, isList := audit.ItemsIn(jsonview.Parse(body))
	if !isList {
		return nil
	}
	objects := []audit.Object{}
	for item := range items.Items() {
		objects = append(objects, audit.ObjectIn(item))
	}
	return objects
}
