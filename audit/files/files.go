// Package files reads saved audit logs on every core, and merges them by time.
//
// Each file has a goroutine that cuts it into chunks of whole documents (chunks.go). Other goroutines
// decode the chunks, and turn each wanted event into a small value of the caller's. The caller's
// goroutine takes the chunks of each file in order, and always emits the earliest value of any file
// (merge.go). Memory stays bounded, because a file may have only so many chunks waiting.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

// maxString is the longest JSON string in a file that is decoded.
const maxString = 64 << 20

// Options adjusts Read.
type Options struct {
	Stdin io.Reader // what the path "-" reads; os.Stdin if nil
	// Progress is told now and then, on emit's goroutine, how many bytes have been read. The
	// total is 0 if a pipe makes it unknown.
	Progress func(done, total int64)
	// MaxBody is the largest list that is kept whole. It is 256 KiB if zero.
	MaxBody int
}

// Read reads files, the files below directories, and standard input for "-". It calls want
// and convert from several goroutines at once, and emit from the caller's, in order of
// time. A file that runs newest first is turned round. Other disorder is corrected within 32 MiB, which the files share.
//
// Every event is given a time. One that has none takes that of the event before it, else that of the
// file's first event that has one, else the time at which the file was last written.
//
// Damage in a file is skipped and counted. It is an error if there is no event at all, or none in
// a file that paths names and that is not empty.
func Read[T any](ctx context.Context, paths []string, o Options, want audit.Filter, convert func(*audit.Event) (T, bool), emit func(T)) (decode.Summary, error) {
	files, err := listFiles(paths, o.Stdin)
	if err != nil {
		return decode.Summary{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	j := &job[T]{want: want, convert: convert, maxBody: o.MaxBody, plan: planFor(len(files))}
	if o.Progress != nil {
		total := totalSize(files)
		j.progress = func() { o.Progress(j.done.Load(), total) }
	}
	if err := j.merge(ctx, files, emit); err != nil {
		return j.summary, err
	}
	if j.summary.Events > 0 {
		return j.summary, nil
	}
	if j.summary.FirstSkip != "" {
		return j.summary, errors.New(j.summary.FirstSkip)
	}
	return j.summary, fmt.Errorf("%s: %w", strings.Join(paths, ", "), unwrap.NoEvents(""))
}

// job is one call of Read.
type job[T any] struct {
	plan
	want     audit.Filter
	convert  func(*audit.Event) (T, bool)
	progress func()
	done     atomic.Int64
	summary  decode.Summary
	maxBody  int
}

// plan shares out memory, cores and file handles among files that may all be read at once.
type plan struct {
	chunkSize int
	ahead     int  // chunks of one file that may wait to be emitted
	window    int  // chunks of one file within which disorder is corrected
	reopen    bool // hold no handle between reads
	cores     chan struct{}
}

const maxOpenFiles = 64

func planFor(files int) plan {
	cores := runtime.GOMAXPROCS(0)
	files = max(files, 1)
	return plan{
		chunkSize: min(max((4<<20)/files, 16<<10), 512<<10),
		ahead:     max(2*cores/files, 1),
		window:    max(64/files, 1),
		reopen:    files > maxOpenFiles,
		cores:     make(chan struct{}, cores),
	}
}

// file is one input.
type file struct {
	path  string
	named bool        // by the caller, and not found in a directory
	info  fs.FileInfo // nil for standard input
	stdin io.Reader
	start time.Time // no later than its first events
}

func (f *file) regular() bool { return f.info != nil && f.info.Mode().IsRegular() }

func listFiles(paths []string, stdin io.Reader) ([]*file, error) {
	if stdin == nil {
		stdin = os.Stdin
	}
	var files []*file
	seen := map[string]bool{} // a file may be named twice, or linked to
	add := func(f *file) {
		resolved, err := filepath.EvalSymlinks(f.path)
		if err != nil {
			resolved = f.path
		}
		if !seen[resolved] {
			seen[resolved], files = true, append(files, f)
		}
	}
	for _, path := range paths {
		if path == "-" {
			add(&file{path: "standard input", named: true, stdin: stdin})
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = walk(path, add)
		default:
			add(&file{path: path, named: true, info: info})
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// walk finds the regular files below dir, but for hidden ones.
func walk(dir string, add func(*file)) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if entry.IsDir() {
			if err := walk(path, add); err != nil {
				return err
			}
		} else if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			add(&file{path: path, info: info})
		}
	}
	return nil
}

func totalSize(files []*file) (total int64) {
	for _, f := range files {
		if !f.regular() {
			return 0
		}
		total += f.info.Size()
	}
	return total
}

func (f *file) open(reopen bool) (io.ReadCloser, error) {
	switch {
	case f.stdin != nil:
		return io.NopCloser(f.stdin), nil
	case !reopen || !f.regular():
		return os.Open(f.path)
	}
	var offset int64
	return io.NopCloser(lookahead.ReadFunc(func(p []byte) (int, error) {
		n, err := f.readAt(p, offset)
		offset += int64(n)
		return n, err
	})), nil
}

var openFiles = make(chan struct{}, maxOpenFiles)

// readAt holds a handle only while it reads.
func (f *file) readAt(p []byte, offset int64) (int, error) {
	openFiles <- struct{}{}
	defer func() { <-openFiles }()
	h, err := os.Open(f.path)
	if err != nil {
		return 0, err
	}
	defer h.Close()
	if info, err := h.Stat(); err == nil && !os.SameFile(info, f.info) {
		return 0, errors.New("the file was replaced while it was being read")
	}
	return h.ReadAt(p, offset)
}
