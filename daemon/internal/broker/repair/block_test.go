package repair

import (
	"encoding/binary"
	"slices"
	"testing"
)

// message builds a stored message as NATS does. The broker's tests check the format against NATS itself.
func message(seq uint64, subject, header, data string) []byte {
	le := binary.LittleEndian
	m := le.AppendUint16(le.AppendUint64(le.AppendUint64(make([]byte, 4), seq), 1e18), uint16(len(subject)))
	sum := sumOf("S-1", slices.Concat(m[sequenceAt:subjectLengthAt], []byte(subject+header+data)))
	m = append(m, subject...)
	var flags uint32
	if header != "" {
		m, flags = append(le.AppendUint32(m, uint32(len(header))), header...), hasHeaderBit
	}
	m = append(append(m, data...), sum...)
	le.PutUint32(m, uint32(len(m))|flags)
	return m
}

func TestEveryFlippedBitCostsOneMessage(t *testing.T) {
	messages := [][]byte{
		message(1, "a.b", "", "\x01first"), message(2, "a.b", "NATS/1.0\r\nKey: value\r\n\r\n", "second"),
		message(1|tombstoneBit, "", "", ""), message(3, "a.b", "", "\x01third"),
	}
	block, subjects := slices.Concat(messages...), []string{"a.*"}
	if found := scanBlock(block, "S-1", subjects); len(found.damaged) > 0 || found.lastMessage != 3 || found.lastTombstone != 1 {
		t.Fatalf("the sound block gives %+v", found)
	}
	start := 0
	for _, m := range messages {
		want := []span{{start, start + len(m)}}
		for bit := range 8 * len(m) {
			spoiled := slices.Clone(block)
			spoiled[start+bit/8] ^= 1 << (bit % 8)
			if got := scanBlock(spoiled, "S-1", subjects).damaged; !slices.Equal(got, want) {
				t.Errorf("bit %d of the message at %d: got %v, want %v", bit, start, got, want)
			}
		}
		start += len(m)
	}
}
