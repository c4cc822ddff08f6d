package repair

import (
	"bytes"
	"encoding/binary"
	"hash"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// A block is a row of messages. Each is laid out like this, with little-endian numbers:
//
//	length(4) sequence(8) time(8) subjectLength(2) subject [headerLength(4) header] data checksum(8)
//
// The checksum covers all but the three lengths. A tombstone is a message with no subject or data,
// which says that the message with its sequence number has been removed.
const (
	sequenceAt       = 4
	timeAt           = 12
	subjectLengthAt  = 20
	subjectAt        = 22
	checksumSize     = 8
	emptyMessageSize = subjectAt + checksumSize

	hasHeaderBit = 1 << 31 // in the length
	erasedBit    = 1 << 63 // in the sequence
	tombstoneBit = 1 << 62 // in the sequence
)

// span is the bytes of a block from start up to end.
type span struct{ start, end int }

// findings are what scanBlock learns of one block. A sequence number is zero if there is none.
type findings struct {
	damaged                    []span
	lastMessage, lastTombstone uint64
}

// scanBlock finds the parts of a block that are not sound messages.
//
// Damage may have hit a length, so it cannot be trusted to lead to the next message. Instead every
// later byte is tried as the start of one, until a checksum matches. Say that a block has messages
// at 0, 100 and 200, and byte 150 is wrong. The message at 0 is sound and leads to 100. No sound
// message starts at 100, 101, … 199. One does at 200, so the damage is the span from 100 to 200.
func scanBlock(data []byte, owner string, subjects []string) (found findings) {
	check := messageCheck{hash: checksum(owner), subjects: subjects}
	for at := 0; at < len(data); {
		length := check.soundLength(data[at:])
		if length == 0 {
			if last := len(found.damaged) - 1; last >= 0 && found.damaged[last].end == at {
				found.damaged[last].end++
			} else {
				found.damaged = append(found.damaged, span{at, at + 1})
			}
			at++
			continue
		}
		if seq := binary.LittleEndian.Uint64(data[at+sequenceAt:]); seq&tombstoneBit != 0 {
			found.lastTombstone = max(found.lastTombstone, seq&^tombstoneBit)
		} else {
			found.lastMessage = max(found.lastMessage, seq&^erasedBit)
		}
		at += length
	}
	return found
}

type messageCheck struct {
	hash     hash.Hash
	sum      [checksumSize]byte
	subjects []string
}

// soundLength is the length of the message that data starts with, or zero if there is no sound one.
func (c *messageCheck) soundLength(data []byte) int {
	if len(data) < emptyMessageSize {
		return 0
	}
	lengthField := binary.LittleEndian.Uint32(data)
	length, subjectEnd := int(lengthField&^hasHeaderBit), subjectAt+int(binary.LittleEndian.Uint16(data[subjectLengthAt:]))
	if length > len(data) || subjectEnd+checksumSize > length {
		return 0
	}
	subject, rest := data[subjectAt:subjectEnd], data[subjectEnd:length-checksumSize]
	// The tests before the checksum find damage to the lengths, which it does not cover. They also
	// turn nearly every false start away cheaply.
	switch seq := binary.LittleEndian.Uint64(data[sequenceAt:]); {
	case lengthField&hasHeaderBit != 0:
		if !startsWithHeader(rest) {
			return 0
		}
		rest = rest[4:]
	case seq&(tombstoneBit|erasedBit) != 0:
		// NATS erases a message's contents only on request, and the daemon never asks it to.
		if length != emptyMessageSize {
			return 0
		}
	case !c.isOurs(subject):
		return 0
	}
	c.hash.Reset()
	c.hash.Write(data[sequenceAt:subjectLengthAt])
	c.hash.Write(subject)
	c.hash.Write(rest)
	if !bytes.Equal(c.hash.Sum(c.sum[:0]), data[length-checksumSize:length]) {
		return 0
	}
	return length
}

// startsWithHeader reports whether data is a header's length and then a header of just that length.
func startsWithHeader(data []byte) bool {
	const first, last = "NATS/1.0", "\r\n\r\n"
	if len(data) < 4 || !bytes.HasPrefix(data[4:], []byte(first)) {
		return false
	}
	return bytes.Index(data[4:], []byte(last))+len(last) == int(binary.LittleEndian.Uint32(data))
}

// isOurs reports whether a message without a header could have been sent to the stream under this subject.
func (c *messageCheck) isOurs(subject []byte) bool {
	if len(subject) == 0 || slices.ContainsFunc(subject, func(b byte) bool { return b <= ' ' || b > '~' }) {
		return false
	}
	return c.subjects == nil || slices.ContainsFunc(c.subjects, func(pattern string) bool {
		return server.SubjectMatchesFilter(string(subject), pattern)
	})
}

// without copies data, but for some spans in ascending order.
func without(data []byte, spans []span) (kept []byte) {
	from := 0
	for _, s := range spans {
		kept, from = append(kept, data[from:s.start]...), s.end
	}
	return append(kept, data[from:]...)
}

func tombstone(seq uint64, at time.Time, owner string) []byte {
	message := make([]byte, subjectAt)
	binary.LittleEndian.PutUint32(message, emptyMessageSize)
	binary.LittleEndian.PutUint64(message[sequenceAt:], seq|tombstoneBit)
	binary.LittleEndian.PutUint64(message[timeAt:], uint64(at.UnixNano()))
	return append(message, sumOf(owner, message[sequenceAt:subjectLengthAt])...)
}
