// Package logfile follows audit log files as they are written, rotated and compressed.
//
// A log is known by a fingerprint of its first line, not by its file's name or inode. Every way
// of rotating is then the same case: the log turns up in another file, and is read on from its
// offset there. For example, the daemon stops 300 bytes into audit.log, whose first line is A.
// While it is down, the apiserver writes 200 more bytes, compresses the file to
// audit-2026-03-01T12-00-00.000.log.gz, and starts a new audit.log whose first line is B. The
// stored position says {A: 300}. So the daemon reads the gzip file from its 300th uncompressed
// byte, and audit.log from its start.
package logfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	// Polling works on every file system, which change notifications do not.
	pollEvery = 250 * time.Millisecond
	// lingerTime is how long a file that was renamed away or deleted is watched for last writes.
	lingerTime = 10 * time.Second
)

// Source follows the files that some patterns name.
type Source struct{ config config.Files }

// New makes a source, and opens nothing.
func New(files config.Files) *Source { return &Source{config: files} }

// Read delivers each line once. A file that cannot be read is reported, and holds up no other.
func (s *Source) Read(ctx context.Context, feed *source.Feed) error {
	stored := &position{Logs: map[string]*progress{}}
	resumed, err := feed.Position(stored)
	if err != nil {
		return err
	}
	var files openFiles
	defer files.close()

	discard := !resumed && s.config.Start == config.StartNewest
	failed := false
	for {
		problem := files.update(s.config.Paths)
		stored.forgetOld(files)
		p := &pass{feed: feed, position: stored, discard: discard, cursors: files.unread(stored)}
		if len(p.cursors) > 0 {
			if problem == nil && !failed {
				// A first pass may be long, and the lines come in order, so deadlines need not wait for its end.
				feed.Working()
			}
			if err := p.run(ctx); err != nil {
				return err
			}
		}
		if discard {
			discard = false
			if err := feed.Advance(stored); err != nil {
				return err
			}
		}
		failed = p.failure != nil
		switch err := errors.Join(problem, p.failure); {
		case err == nil:
			feed.Working()
		case len(files) > 0:
			feed.Impaired(err)
		default:
			feed.Failed(err)
		}
		if err := source.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// Check opens every file, and reads the start of the newest.
func (s *Source) Check(context.Context) (string, error) {
	var files openFiles
	defer files.close()
	if err := files.update(s.config.Paths); err != nil {
		return "", err
	}
	found := "can read " + text.Count(len(files), "files")
	newest := slices.IndexFunc(files, func(f *file) bool { return f.info.Size() > 0 })
	if newest < 0 {
		return found + ", with nothing written yet", nil
	}
	content, err := files[newest].contentFrom(files[newest].headOffset)
	if err == nil {
		var stats decode.Summary
		stats, err = unwrap.Read(io.LimitReader(content, longLine), decode.Options{Want: func(*audit.Head) bool { return false }, Emit: func(*audit.Event) {}})
		if stats.Events > 0 {
			return found + ", and the newest holds audit events", nil
		}
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", files[newest].path, err)
	}
	return found + ", with no audit event yet", nil
}
