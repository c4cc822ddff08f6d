// Package repair mends the embedded NATS server's files before the server opens them.
//
// Left to itself, NATS cuts a file off at its first damaged message, and so drops every sound one
// behind it. It then gives the lost sequence numbers to new messages, which readers take for ones
// that they have dealt with. This package prevents both. It takes out only the damaged bytes, and
// it makes the stream go on from a number that has never been used.
//
// It works on every stream and key-value bucket alike, and knows nothing of what they hold:
//
//	jetstream/$G/streams/NAME/
//	    meta.inf, meta.sum    the stream's settings, and their checksum
//	    msgs/1.blk, 2.blk …   the messages (block.go)
//	    msgs/index.db         a summary of the blocks, which NATS can rebuild
//	    obs/READER/           a reader's settings and position (reader.go)
//	    block-sizes.json      our own note of how a clean stop left the blocks (sizes.go)
//
// These formats are NATS's own. The tests run the real server, so they fail if an upgrade changes
// one. A sound store is never changed, and the original of every rewritten block is kept.
package repair

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/highwayhash"

	"github.com/kubewitness/kubewitness/daemon/internal/damage"
)

// Store mends all streams in a data directory, and reports each damaged place. The server must not
// be running. An error means that a file could not be read or written.
func Store(dataDir string, reporter *damage.Reporter) error {
	return eachStream(dataDir, func(s *stream) error {
		s.reporter = reporter
		return s.repair()
	})
}

func eachStream(dataDir string, visit func(*stream) error) error {
	parent := filepath.Join(dataDir, "jetstream", "$G", "streams")
	names, err := folders(parent)
	for _, name := range names {
		s := &stream{name: name, dir: filepath.Join(parent, name), keepDir: filepath.Join(dataDir, "damaged")}
		if err := visit(s); err != nil {
			return fmt.Errorf("stream %s: %w", name, err)
		}
	}
	return err
}

// folders lists the folders in dir, which need not exist. It leaves out those that NATS has marked
// with a dot for removal.
func folders(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, ignoreMissing(err)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// checksum is NATS's hash for the files of one stream, block or reader.
func checksum(owner string) hash.Hash {
	key := sha256.Sum256([]byte(owner))
	h, _ := highwayhash.New64(key[:]) // It fails only on a key of the wrong length.
	return h
}

func sumOf(owner string, data []byte) []byte {
	h := checksum(owner)
	h.Write(data)
	return h.Sum(nil)
}

// checkSettings returns the settings in dir. If they are damaged it removes them and returns nil.
// The daemon then declares the stream or reader afresh, and NATS adopts the files that are there.
func (s *stream) checkSettings(dir, owner string) ([]byte, error) {
	settingsFile, sumFile := filepath.Join(dir, "meta.inf"), filepath.Join(dir, "meta.sum")
	settings, settingsErr := os.ReadFile(settingsFile)
	sum, sumErr := os.ReadFile(sumFile)
	if err := errors.Join(ignoreMissing(settingsErr), ignoreMissing(sumErr)); err != nil {
		return nil, err
	}
	if errors.Is(settingsErr, fs.ErrNotExist) && errors.Is(sumErr, fs.ErrNotExist) {
		return nil, nil // They have not been written yet.
	}
	if string(sum) == hex.EncodeToString(sumOf(owner, settings)) {
		return settings, nil
	}
	s.report("damaged settings will be written afresh; no message is lost", settingsFile)
	return nil, errors.Join(ignoreMissing(os.Remove(settingsFile)), ignoreMissing(os.Remove(sumFile)))
}

// checkIndex removes a damaged index, which ends in its own checksum.
func (s *stream) checkIndex() error {
	file := filepath.Join(s.dir, "msgs", "index.db")
	data, err := os.ReadFile(file)
	if err != nil {
		return ignoreMissing(err)
	}
	if end := len(data) - checksumSize; end > 0 && bytes.Equal(data[end:], sumOf(s.name, data[:end])) {
		return nil
	}
	s.report("a damaged index will be rebuilt; no message is lost", file)
	return os.Remove(file)
}

// replaceFile puts data in place of a file, so that a crash leaves either the old or the new.
func replaceFile(file string, data []byte) error {
	draft, err := os.OpenFile(file+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return os.Rename(draft.Name(), file)
}
