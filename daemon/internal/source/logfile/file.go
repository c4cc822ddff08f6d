package logfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzip"
)

const (
	// maxHead bounds the start of a log that its fingerprint is made from.
	maxHead = 4 << 10
	// blank is what may lie around a line's text. Zero bytes fill the hole that a truncation
	// leaves when the writer goes on at its old offset.
	blank = " \t\r\n\x00"

	byteOrderMark = "\xef\xbb\xbf"
	gzipMagic     = "\x1f\x8b"
)

// errReplaced ends the reading of a file that has been truncated, and now holds another log.
var errReplaced = errors.New("the file was truncated")

// file is an open file. It is held open so that it can be read to its end after it has been
// renamed or deleted.
type file struct {
	path   string
	handle *os.File
	// info is what the file looked like at the last poll. A pass reads no further than its size.
	info fs.FileInfo
	// goneSince is when the patterns stopped naming the file, or zero while they name it.
	goneSince time.Time
	// exhausted is true if all that the file held at info has been read.
	exhausted bool

	compressed bool
	// fingerprint says which log the file holds. It is empty until the first event is whole.
	fingerprint string
	// head is what the fingerprint was made from, and headOffset is where in the log it lies.
	head       []byte
	headOffset int64
}

func openFile(path string) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, handle: handle}
	if err := f.refresh(); err != nil {
		handle.Close()
		return nil, err
	}
	return f, nil
}

// refresh notices that the file has grown or has been truncated.
func (f *file) refresh() error {
	info, err := f.handle.Stat()
	if err != nil {
		return err
	}
	if f.info != nil && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime()) {
		return nil
	}
	f.info, f.exhausted = info, false
	if f.fingerprint == "" || f.compressed || !f.holdsSameLog() {
		f.identify()
	}
	return nil
}

// holdsSameLog reports whether an uncompressed file still starts as it did.
func (f *file) holdsSameLog() bool {
	now := make([]byte, len(f.head))
	_, err := f.handle.ReadAt(now, f.headOffset)
	return err == nil && bytes.Equal(now, f.head)
}

// identify makes the fingerprint from the log's text up to the end of its first JSON line. That
// line has an audit ID and a time in it, so no two logs share it.
func (f *file) identify() {
	f.fingerprint, f.head, f.headOffset = "", nil, 0
	var content io.Reader = io.NewSectionReader(f.handle, 0, f.info.Size())
	magic := make([]byte, len(gzipMagic))
	_, err := f.handle.ReadAt(magic, 0)
	f.compressed = err == nil && string(magic) == gzipMagic
	if f.compressed {
		if content, err = gzip.NewReader(content); err != nil {
			return // The header is not whole yet.
		}
	}

	text := bufio.NewReaderSize(content, maxHead)
	var head []byte
	for {
		// An error only makes the head shorter, and a head that is too short is not used.
		head, _ = text.Peek(maxHead)
		blanks := len(head) - len(bytes.TrimLeft(head, blank))
		if blanks == 0 {
			break
		}
		skipped, _ := text.Discard(blanks)
		f.headOffset += int64(skipped)
	}

	complete := len(head) == maxHead || isWholeDocument(head)
	if brace := bytes.IndexByte(head, '{'); brace >= 0 {
		if length := bytes.IndexByte(head[brace:], '\n'); length >= 0 {
			head, complete = head[:brace+length], true
		}
	}
	if complete {
		f.head = bytes.Clone(bytes.TrimRight(head, blank))
		f.fingerprint = strconv.FormatUint(xxhash.Sum64(f.head), 36)
	}
}

// isWholeDocument reports whether a last line that has no line break is complete all the same.
// No part of a JSON object is valid JSON, so a half-written event never is.
func isWholeDocument(line []byte) bool {
	line = bytes.Trim(bytes.TrimPrefix(line, []byte(byteOrderMark)), blank)
	return bytes.HasSuffix(line, []byte("}")) && json.Valid(line)
}

// contentFrom gives the log's text from an offset, which counts uncompressed bytes.
func (f *file) contentFrom(offset int64) (io.Reader, error) {
	if !f.compressed {
		return &checkedReader{f, io.NewSectionReader(f.handle, offset, max(0, f.info.Size()-offset))}, nil
	}
	content, err := gzip.NewReader(io.NewSectionReader(f.handle, 0, f.info.Size()))
	if err != nil {
		return nil, err
	}
	_, err = io.CopyN(io.Discard, content, offset)
	return content, err
}

// checkedReader never gives bytes of the log that follows a truncation for those of the log before it.
type checkedReader struct {
	file    *file
	section io.Reader
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.section.Read(p)
	// The check comes after the read, so that it also covers a truncation during the read.
	if !r.file.holdsSameLog() {
		return 0, errReplaced
	}
	return n, err
}
