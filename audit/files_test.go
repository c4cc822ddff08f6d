package audit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/files"
)

// run returns count events, step seconds apart.
func run(first, count, step int) []string {
	events := make([]string, count)
	for i := range events {
		events[i] = event(first + i*step)
	}
	return events
}

func inOrder(t *testing.T, r result, count int) {
	t.Helper()
	if r.err != nil || r.Events != count || len(r.events) != count || r.Skipped != 0 || !r.Latest.Equal(at(count-1)) {
		t.Fatalf("%d events, %+v, error %v; want %d", len(r.events), r.Stats, r.err, count)
	}
	for i, e := range r.events {
		if !e.Time.Equal(at(i)) {
			t.Fatalf("event %d is %s", i, e.Name)
		}
	}
}

func TestFilesAreMergedByTime(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a", "audit.log"), lines(run(6000, 2000, 3)...))
	write(t, filepath.Join(dir, "a", "rotated.log.gz"), gzipped(lines(run(0, 2000, 3)...)))
	write(t, filepath.Join(dir, "a", "empty.log"), "")
	write(t, filepath.Join(dir, ".lock"), "hidden")
	b := write(t, filepath.Join(dir, "b.json"), indent(list(run(1, 4000, 3)...)))
	inOrder(t, readFiles(files.Options{Stdin: strings.NewReader(lines(run(2, 4000, 3)...))}, b, "-", dir), 12000)
}

func TestNewestFirstIsTurnedRound(t *testing.T) {
	for _, n := range []int{2, 50, 5000} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, "a"), indent("["+strings.Join(run(2*n-2, n, -2), ",")+"]"))
		write(t, filepath.Join(dir, "b"), lines(run(2*n-1, n, -2)...))
		inOrder(t, readFiles(files.Options{}, dir), 2*n)
	}
}

func TestStreamsThatFollowOneAnotherInAFileAreSorted(t *testing.T) {
	gives("1 2 3 4", 0)(t, readStdin(lines(event(1), event(3), event(2), event(4))))
	inOrder(t, readStdin(lines(slices.Concat(run(1, 2000, 3), run(0, 2000, 3), run(2, 2000, 3))...)), 6000)
}

func TestHundredsOfFilesNeedFewHandles(t *testing.T) {
	const fileCount, each = 300, 150
	dir := t.TempDir()
	for i := range fileCount {
		write(t, filepath.Join(dir, fmt.Sprint(i)), lines(run(i, each, fileCount)...))
	}
	var next, handles int
	var held uint64
	base := liveHeap()
	_, err := files.Read(context.Background(), []string{dir}, files.Options{}, nil,
		func(e *audit.Event) (int, bool) { return int(e.Time.Sub(epoch).Seconds()), true },
		func(second int) {
			if second != next {
				t.Fatalf("event %d came at place %d", second, next)
			}
			if next++; next == 2*fileCount { // all of them have begun
				open, _ := os.ReadDir("/dev/fd")
				handles, held = len(open), liveHeap()
			}
		})
	if err != nil || next != fileCount*each || handles > 100 || held > base+32<<20 {
		t.Errorf("%d events, %d handles, heap from %d to %d, error %v", next, handles, base, held, err)
	}
}

func TestFirstSkipNamesFileAndLine(t *testing.T) {
	dir := t.TempDir()
	events := run(0, 5000, 1)
	events = slices.Insert(events, 4000, "E0301 something failed", "and again")
	path := write(t, filepath.Join(dir, "audit.log"), lines(indent(event(0)))+lines(events...))
	r := readFiles(files.Options{}, path)
	want := fmt.Sprintf("%s: line %d: not JSON", path, 4002+strings.Count(indent(event(0)), "\n"))
	if r.Events != 5001 || r.Skipped != 2 || r.FirstSkip != want {
		t.Errorf("got %+v, want %s", r.Stats, want)
	}
}

func TestAFileWithoutEvents(t *testing.T) {
	dir := t.TempDir()
	fails("no audit events")(t, readFiles(files.Options{}, dir))
	notes := write(t, filepath.Join(dir, "notes.csv"), "a,b\n")
	fails("notes.csv: no audit events")(t, readFiles(files.Options{}, dir))
	log := write(t, filepath.Join(dir, "audit.log"), lines(event(1)))
	gives("1", 1)(t, readFiles(files.Options{}, dir))
	fails("notes.csv: no audit events")(t, readFiles(files.Options{}, log, notes))
	if r := readFiles(files.Options{}, log, filepath.Join(dir, "missing")); !errors.Is(r.err, os.ErrNotExist) {
		t.Errorf("a missing file: %v", r.err)
	}
}

func TestProgressReachesTheTotal(t *testing.T) {
	content := gzipped(lines(run(0, 5000, 1)...))
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a.gz"), content)
	write(t, filepath.Join(dir, "b.gz"), content)
	var last [2]int64
	readFiles(files.Options{Progress: func(done, total int64) { last = [2]int64{done, total} }}, dir)
	if size := 2 * int64(len(content)); last != [2]int64{size, size} {
		t.Errorf("last progress %v of %d bytes", last, size)
	}
}

func TestCancelEndsAReadThatWaits(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.WriteString(out, lines(event(1)))
		cancel()
	}()
	if _, err := files.Read(ctx, []string{"-"}, files.Options{Stdin: in}, nil, keep, func(audit.Event) {}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnEventWithoutATimeTakesTheNearestAndIsCounted(t *testing.T) {
	const undated = `{"verb":"delete","requestURI":"/api/v1/nodes/a"}`
	dir := t.TempDir()
	alone := write(t, filepath.Join(dir, "alone"), lines(undated))
	if err := os.Chtimes(alone, at(99), at(99)); err != nil {
		t.Fatal(err)
	}
	mixed := write(t, filepath.Join(dir, "mixed"), lines(undated, event(5), event(7), undated, event(9)))
	r := readFiles(files.Options{}, mixed, alone)
	var seconds []float64
	for _, e := range r.events {
		seconds = append(seconds, e.Time.Sub(epoch).Seconds())
	}
	if !slices.Equal(seconds, []float64{5, 5, 7, 7, 9, 99}) || r.Undated != 3 || !r.Latest.Equal(at(9)) {
		t.Errorf("seconds %v, %+v", seconds, r.Stats)
	}
	if r := readString(undated); r.Undated != 1 || !r.events[0].Time.IsZero() {
		t.Errorf("in a request, whose arrival gives the time: %+v", r.Stats)
	}
}
