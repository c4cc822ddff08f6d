// Package lookahead has a buffered reader that can look as far ahead as its caller asks, and take
// back bytes that were read too soon. Unlike bufio.Reader it grows, and it counts lines.
package lookahead

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

// Reader is a buffered reader. The bytes that it returns are valid until the next call that reads.
type Reader struct {
	src  io.Reader
	buf  []byte
	pos  int
	err  error
	line int
}

// New returns a reader of r whose buffer starts out as buf.
func New(r io.Reader, buf []byte) *Reader { return &Reader{src: r, buf: buf[:0], line: 1} }

// Over returns a reader of data, which it may overwrite and which begins at the given line.
func Over(data []byte, line int) *Reader { return &Reader{buf: data, err: io.EOF, line: line} }

// Line is the number of the line that the next byte is on.
func (r *Reader) Line() int { return r.line }

// Err is the reader's error, if it has failed. The end of the input is no error.
func (r *Reader) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Peek returns all that is buffered: n bytes or more, unless the input ends first.
func (r *Reader) Peek(n int) []byte {
	for len(r.buf)-r.pos < n && r.err == nil {
		if len(r.buf) == cap(r.buf) {
			r.makeRoom()
		}
		var read int
		read, r.err = r.src.Read(r.buf[len(r.buf):cap(r.buf)])
		r.buf = r.buf[:len(r.buf)+read]
	}
	return r.buf[r.pos:]
}

// makeRoom leaves at least a third of the buffer free, so that no byte is moved often.
func (r *Reader) makeRoom() {
	held := copy(r.buf, r.buf[r.pos:])
	r.buf, r.pos = slices.Grow(r.buf[:held], held/2+1), 0
}

// Head returns the next n bytes, or as many as there are.
func (r *Reader) Head(n int) []byte {
	data := r.Peek(n)
	return data[:min(n, len(data))]
}

// Find looks for sep from offset from on, within the next limit bytes. It returns the bytes
// that it has looked at, and where in them sep begins, or -1.
func (r *Reader) Find(sep []byte, from, limit int) ([]byte, int) {
	for need := from + len(sep); ; {
		data := r.Peek(need)
		data = data[:min(len(data), limit)]
		if len(data) < need {
			return data, -1
		}
		if i := bytes.Index(data[from:], sep); i >= 0 {
			return data, from + i
		}
		from, need = len(data)-len(sep)+1, len(data)+1
	}
}

// Discard moves past n bytes that have been looked at.
func (r *Reader) Discard(n int) {
	r.line += bytes.Count(r.buf[r.pos:r.pos+n], newline)
	r.pos += n
}

// Skip moves past bytes that are in the ASCII set. It returns the byte after them, unless the input has ended.
func (r *Reader) Skip(set string) (next byte, ok bool) {
	for data := r.Peek(1); len(data) > 0; data = r.Peek(1) {
		if strings.IndexByte(set, data[0]) < 0 { // the usual case, and much quicker
			return data[0], true
		}
		rest := bytes.TrimLeft(data, set)
		r.Discard(len(data) - len(rest))
	}
	return 0, false
}

// SkipLine moves to the start of the next line.
func (r *Reader) SkipLine() {
	for data := r.Peek(1); len(data) > 0; data = r.Peek(1) {
		if i := bytes.IndexByte(data, '\n'); i >= 0 {
			r.Discard(i + 1)
			return
		}
		r.Discard(len(data))
	}
}

// Read implements io.Reader.
func (r *Reader) Read(p []byte) (int, error) {
	data := r.Peek(1)
	if len(data) == 0 {
		return 0, r.err
	}
	n := copy(p, data)
	r.Discard(n)
	return n, nil
}

// Unread makes data the next bytes of the input.
func (r *Reader) Unread(data []byte) {
	r.line -= bytes.Count(data, newline)
	if len(data) > r.pos {
		r.buf, r.pos = slices.Replace(r.buf, 0, r.pos, data...), 0
		return
	}
	r.pos -= len(data)
	copy(r.buf[r.pos:], data)
}

var newline = []byte("\n")
