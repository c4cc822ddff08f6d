package logfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

// longLine is the length from which a line is streamed to the journal, and not held in memory.
const longLine = 4 << 20

// cursor reads the lines of one file during one pass.
type cursor struct {
	file *file
	// offset is where in the log the line in hand begins.
	offset int64
	// line is the line in hand, or its first part if long is true. It is nil if none is in hand.
	line []byte
	long bool
	// eventTime is the time of the last event that was asked for its time.
	eventTime time.Time
	// finished is true once a compressed file has been read to its end.
	finished bool
	// broken is the error that cut a long line short. Nothing is read after it.
	broken error

	text *bufio.Reader
}

// load takes the next line in hand, unless one is. It gives io.EOF if no whole line is left.
func (c *cursor) load() error {
	if c.line != nil || c.broken != nil {
		return c.broken
	}
	if c.text == nil {
		content, err := c.file.contentFrom(c.offset)
		if err != nil {
			return err
		}
		c.text = bufio.NewReaderSize(content, 64<<10)
	}
	var line []byte
	err := bufio.ErrBufferFull
	for errors.Is(err, bufio.ErrBufferFull) && len(line) < longLine {
		var part []byte
		part, err = c.text.ReadSlice('\n')
		line = append(line, part...)
	}
	c.long = errors.Is(err, bufio.ErrBufferFull)
	switch {
	case c.long:
		err = c.findLineEnd(c.offset + int64(len(line)))
	case errors.Is(err, io.EOF) && len(line) > 0 && (c.file.compressed || isWholeDocument(line)):
		// Nothing more will be added to this line, though it has no line break.
		err = nil
	}
	if err == nil {
		c.line = line
	}
	return err
}

// findLineEnd gives io.EOF if a long line is still being written.
func (c *cursor) findLineEnd(from int64) error {
	if c.file.compressed {
		return nil
	}
	content, err := c.file.contentFrom(from)
	if err != nil {
		return err
	}
	rest := &restOfLine{text: bufio.NewReaderSize(content, 64<<10)}
	if _, err := io.Copy(io.Discard, rest); err != nil {
		return err
	}
	if !rest.ended {
		return io.EOF
	}
	return nil
}

// take gives the line in hand, with no blanks before it, and moves past it.
func (c *cursor) take() []byte {
	line := c.line
	c.offset, c.line = c.offset+int64(len(line)), nil
	return bytes.TrimLeft(line, blank)
}

// readTime notes the time of the line in hand. A line that has none keeps that of the line before.
func (c *cursor) readTime() {
	if c.long {
		return
	}
	stats, err := unwrap.Read(bytes.NewReader(c.line), decode.Options{Want: func(*audit.Head) bool { return false }, Emit: func(*audit.Event) {}})
	if err == nil && !stats.Latest.IsZero() {
		c.eventTime = stats.Latest
	}
}

// park frees the cursor's buffers. The next load reads the line in hand again.
func (c *cursor) park() { c.line, c.text = nil, nil }

// restOfLine reads up to and including the next line break.
type restOfLine struct {
	text *bufio.Reader
	// length counts the bytes read, and ended is true once the line break is among them.
	length int64
	ended  bool
	// err is the file's error, if it had one other than its end.
	err error
}

func (r *restOfLine) Read(p []byte) (int, error) {
	if r.ended {
		return 0, io.EOF
	}
	if r.err != nil {
		return 0, r.err
	}
	if _, err := r.text.Peek(1); err != nil {
		if !errors.Is(err, io.EOF) {
			r.err = err
		}
		return 0, err
	}
	part, _ := r.text.Peek(min(len(p), r.text.Buffered())) // These bytes are in the buffer.
	if end := bytes.IndexByte(part, '\n'); end >= 0 {
		part, r.ended = part[:end+1], true
	}
	r.length += int64(len(part))
	return r.text.Discard(copy(p, part))
}
