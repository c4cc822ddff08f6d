package history

import (
	"encoding/binary"
	"slices"
)

// usualRowBytes is about the size of a row with one object.
const usualRowBytes = 80

// packer writes the rows of a block, and the strings that they share. Its zero value is empty.
type packer struct {
	shared stringTable
	rows   []byte
	// scratch is where the next shared string is put together.
	scratch []byte
}

// Size is about how many bytes the block has.
func (p *packer) Size() int { return len(p.shared.data) + len(p.rows) }

// Reserve makes room for some more rows of the usual size, which is much cheaper than to grow row by row.
func (p *packer) Reserve(rows int) { p.rows = slices.Grow(p.rows, rows*usualRowBytes) }

// share moves scratch into the shared strings, and writes its index in the row.
func (p *packer) share() {
	p.rows, p.scratch = binary.AppendUvarint(p.rows, p.shared.add(p.scratch)), p.scratch[:0]
}

// shareList shares several strings as one.
func (p *packer) shareList(list ...string) {
	p.scratch = appendStrings(p.scratch, list...)
	p.share()
}

// Shrink frees the block's index, which takes more memory than its contents. Call it before the
// block is left alone for a while. The next Add builds the index again.
func (p *packer) Shrink() { p.shared.index, p.scratch = nil, nil }

// after gives a whole block: the header, the shared strings with their count, and the rows.
func (p *packer) after(header []byte) []byte {
	data := append(make([]byte, 0, len(header)+binary.MaxVarintLen64+p.Size()), header...)
	return append(p.shared.appendTo(data), p.rows...)
}

// stringTable holds distinct strings, in the order in which they first came. Its zero value is empty.
type stringTable struct {
	data  []byte
	count uint64
	index map[string]uint64 // It is built from data when it is nil.
	// Most strings of most rows are empty, so that one's index is at hand, once hasEmpty is set.
	hasEmpty bool
	empty    uint64
}

// add gives the index of a string, which it appends if that is new.
func (t *stringTable) add(s []byte) uint64 {
	if len(s) == 0 && t.hasEmpty {
		return t.empty
	}
	if t.index == nil {
		t.buildIndex()
	}
	n, known := t.index[string(s)]
	if !known {
		n = t.count
		t.count++
		t.index[string(s)] = n
		t.data = appendString(t.data, s)
	}
	if len(s) == 0 {
		t.hasEmpty, t.empty = true, n
	}
	return n
}

func (t *stringTable) buildIndex() {
	t.index = make(map[string]uint64, t.count)
	all := string(t.data) // The keys share this one copy.
	for n, at := uint64(0), 0; n < t.count; n++ {
		length, size := binary.Uvarint(t.data[at:])
		start := at + size
		at = start + int(length)
		t.index[all[start:at]] = n
	}
}

// appendTo writes the number of strings, and then each of them.
func (t *stringTable) appendTo(data []byte) []byte {
	return append(binary.AppendUvarint(data, t.count), t.data...)
}

func appendString[S string | []byte](data []byte, s S) []byte {
	return append(binary.AppendUvarint(data, uint64(len(s))), s...)
}

func appendStrings(data []byte, list ...string) []byte {
	for _, s := range list {
		data = appendString(data, s)
	}
	return data
}

func appendFlag(data []byte, set bool) []byte {
	if set {
		return append(data, 1)
	}
	return append(data, 0)
}
