package history

import "encoding/binary"

// reader reads what a packer wrote. It gives zeros once it has met damage.
type reader struct {
	data []byte
	// at is where the next value begins. To move an index costs much less than to move a slice.
	at  int
	err error
}

func (r *reader) fail() { r.at, r.err = len(r.data), ErrDamaged }

func (r *reader) more() bool { return r.at < len(r.data) }

// fields reads a string for each field. They share one copy of the data, which is cheaper than a copy each.
func (r *reader) fields(fields []*string) {
	all := string(r.data)
	for _, field := range fields {
		length := len(r.bytes())
		*field = all[r.at-length : r.at]
	}
}

// extra reads keys and values up to the end.
func (r *reader) extra() map[string]string {
	if !r.more() {
		return nil
	}
	extra := map[string]string{}
	for r.more() {
		key := string(r.bytes())
		extra[key] = string(r.bytes())
	}
	return extra
}

func (r *reader) unsigned() uint64 {
	if at := r.at; at < len(r.data) && r.data[at] < 0x80 { // Nearly every number has one byte.
		r.at++
		return uint64(r.data[at])
	}
	value, n := binary.Uvarint(r.data[r.at:])
	if n <= 0 {
		r.fail()
		return 0
	}
	r.at += n
	return value
}

func (r *reader) signed() int64 {
	zigzag := r.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (r *reader) flag() bool { return r.unsigned() == 1 }

// count is a number of things that each take a byte at least.
func (r *reader) count() int {
	n := r.unsigned()
	if n > uint64(len(r.data)-r.at) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) bytes() []byte {
	n := r.count()
	r.at += n
	return r.data[r.at-n : r.at]
}
