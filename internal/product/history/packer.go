package history

import (
	"encoding/binary"
	"slices"
)

// packer writes the rows of a block, and the strings that they share. Its zero value is empty.
type packer struct {
	index  map[string]uint64 // of each shared string; nil after Shrink
	count  uint64            // of the shared strings
	shared []byte
	rows   []byte
	// scratch is where the next shared string is put together.
	scratch []byte
}

// Size is about how many bytes the block has.
func (p *packer) Size() int { return len(p.shared) + len(p.rows) }

// Reserve makes room for some more rows of the usual size, which is much cheaper than to grow row by row.
func (p *packer) Reserve(rows int) {
	const usualRow = 80 // bytes
	p.rows = slices.Grow(p.rows, rows*usualRow)
}

// share moves scratch into the shared strings, and writes its index in the row.
func (p *packer) share() {
	if p.index == nil {
		p.buildIndex()
	}
	n, known := p.index[string(p.scratch)]
	if !known {
		n = p.count
		p.count++
		p.index[string(p.scratch)] = n
		p.shared = appendString(p.shared, p.scratch)
	}
	p.rows, p.scratch = binary.AppendUvarint(p.rows, n), p.scratch[:0]
}

// shareList shares several strings as one.
func (p *packer) shareList(list ...string) {
	for _, s := range list {
		p.scratch = appendString(p.scratch, s)
	}
	p.share()
}

// Shrink frees the block's index, which takes more memory than its contents. Call it before the
// block is left alone for a while. The next Add builds the index again.
func (p *packer) Shrink() { p.index, p.scratch = nil, nil }

func (p *packer) buildIndex() {
	p.index = make(map[string]uint64, p.count)
	all := string(p.shared) // The keys share this one copy.
	for n, at := uint64(0), 0; n < p.count; n++ {
		length, size := binary.Uvarint(p.shared[at:])
		start := at + size
		at = start + int(length)
		p.index[all[start:at]] = n
	}
}

// after gives a whole block: the header, the shared strings with their count, and the rows.
func (p *packer) after(header []byte) []byte {
	data := append(make([]byte, 0, len(header)+binary.MaxVarintLen64+p.Size()), header...)
	data = binary.AppendUvarint(data, p.count)
	return append(append(data, p.shared...), p.rows...)
}

func appendString[S string | []byte](data []byte, s S) []byte {
	return append(binary.AppendUvarint(data, uint64(len(s))), s...)
}

func appendFlag(data []byte, set bool) []byte {
	if set {
		return append(data, 1)
	}
	return append(data, 0)
}
