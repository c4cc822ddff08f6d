package repair

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
)

// maxAhead is how far a reader may be past the end of its stream before it is the reader that is
// taken to be damaged, and not the stream.
const maxAhead = 1 << 32

// checkReaders checks what NATS keeps for the stream's readers, which it calls consumers.
func (s *stream) checkReaders() error {
	names, err := folders(filepath.Join(s.dir, "obs"))
	if err != nil {
		return err
	}
	for _, name := range names {
		dir := filepath.Join(s.dir, "obs", name)
		if _, err := s.checkSettings(dir, s.name+"/"+name); err != nil {
			return err
		}
		if err := s.checkPosition(filepath.Join(dir, "o.dat")); err != nil {
			return err
		}
	}
	return nil
}

// checkPosition makes sure that a reader will be given every new message.
func (s *stream) checkPosition(file string) error {
	data, err := os.ReadFile(file)
	if err != nil || len(data) == 0 {
		return ignoreMissing(err) // The reader has had nothing yet.
	}
	switch delivered, ok := parsePosition(data); {
	case !ok || delivered > s.lastSeq+maxAhead:
		s.report("a reader's position is damaged, so it starts again from the oldest message", file)
		return os.Remove(file)
	case delivered > s.lastSeq:
		s.report("a reader has had messages that the stream no longer has; all others are kept", file, "messages", delivered-s.lastSeq)
		s.lastSeq, s.changed = delivered, true
	}
	return nil
}

// parsePosition gives the sequence of the last message that a reader was sent. The file has no
// checksum, so all that can be checked is its shape: two fixed bytes, and then numbers.
func parsePosition(data []byte) (delivered uint64, ok bool) {
	data, ok = bytes.CutPrefix(data, []byte{22, 2})
	next := func() uint64 {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			ok = false
			return 0
		}
		data = data[size:]
		return value
	}
	acknowledgedCount, acknowledged, deliveredCount, delivered := next(), next(), next(), next()
	// The messages that await an acknowledgement follow, each by its distance from the last that has one.
	pending := next()
	if pending > 0 {
		next() // The time from which their times are counted.
	}
	for ; ok && pending > 0; pending-- {
		distance, _, _ := next(), next(), next()
		ok = ok && acknowledged+distance > 0
	}
	for redelivered := next(); ok && redelivered > 0; redelivered-- {
		next()
		next()
	}
	return delivered, ok && acknowledged <= delivered && acknowledgedCount <= deliveredCount
}
