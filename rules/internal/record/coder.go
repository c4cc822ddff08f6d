package record

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// coder writes values in a compact form, or reads them back. Each method does whichever the coder is for, so one
// list of a struct's fields serves both ways. When it writes, it changes nothing that it is given.
//
// A reader that meets damage sets failed, and reads zeros from then on.
type coder struct {
	data          []byte // what has been written, or is left to read
	reads, failed bool

	words      repeated[string]
	actors     repeated[*Actor]
	operations repeated[*Operation]
	lastTime   Time
}

// take reads some bytes. It gives nil if there are too few.
func (c *coder) take(n uint64) (taken []byte) {
	if n > uint64(len(c.data)) {
		c.fail()
		return nil
	}
	taken, c.data = c.data[:n], c.data[n:]
	return taken
}

func (c *coder) fail() { c.data, c.failed = nil, true }

// exchange writes n, or reads a number in its place. Small ones take one byte.
func (c *coder) exchange(n uint64) uint64 {
	if !c.reads {
		c.data = binary.AppendUvarint(c.data, n)
		return n
	}
	n, length := binary.Uvarint(c.data)
	if length <= 0 {
		c.fail()
		return 0
	}
	c.data = c.data[length:]
	return n
}

func number[T ~int | ~uint8 | ~uint32](c *coder, n *T) {
	if read := c.exchange(uint64(*n)); c.reads {
		*n = T(read)
	}
}

func (c *coder) hash(h *uint64) {
	if !c.reads {
		c.data = binary.LittleEndian.AppendUint64(c.data, *h)
	} else if read := c.take(8); read != nil {
		*h = binary.LittleEndian.Uint64(read)
	}
}

// time codes the difference from the time before, with its sign in the lowest bit.
func (c *coder) time(t *Time) {
	step := int64(*t - c.lastTime)
	coded := c.exchange(uint64(step<<1 ^ step>>63))
	if c.lastTime += Time(int64(coded>>1) ^ -int64(coded&1)); c.reads {
		*t = c.lastTime
	}
}

// flags codes truth values as the bits of one number, the first lowest.
func (c *coder) flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	if bits = c.exchange(bits); c.reads {
		for i, flag := range flags {
			*flag = bits>>i&1 != 0
		}
	}
}

func (c *coder) text(s *string) {
	if length := c.exchange(uint64(len(*s))); c.reads {
		*s = string(c.take(length))
	} else {
		c.data = append(c.data, *s...)
	}
}

// word is text that is likely to come again.
func (c *coder) word(s *string) {
	if c.words.isNew(c, s) {
		c.text(s)
		c.words.add(c, *s)
	}
}

// repeated numbers the values that have come so far. Each is coded in full once, and after that by its number.
type repeated[T comparable] struct {
	numbers map[T]uint64 // for writing
	values  []T          // for reading
}

// The zero value has a number of its own, and so has the promise of a new one.
const zeroValue, newValue, firstNumber = 0, 1, 2

// isNew codes a value's number. If it has none yet, the caller must code it in full, and add it.
func (r *repeated[T]) isNew(c *coder, v *T) bool {
	var zero T
	n := uint64(zeroValue)
	if !c.reads && *v != zero {
		n = max(r.numbers[*v], newValue)
	}
	switch n = c.exchange(n); {
	case !c.reads || n < firstNumber:
	case n-firstNumber < uint64(len(r.values)):
		*v = r.values[n-firstNumber]
	default:
		c.fail()
	}
	return n == newValue
}

func (r *repeated[T]) add(c *coder, v T) {
	switch {
	case c.reads:
		r.values = append(r.values, v)
	case r.numbers == nil:
		r.numbers = map[T]uint64{v: firstNumber}
	default:
		r.numbers[v] = firstNumber + uint64(len(r.numbers))
	}
}

// shared codes a pointer that many records have.
func shared[T any](c *coder, known *repeated[*T], p **T, code func(*coder, *T)) {
	if known.isNew(c, p) {
		if c.reads {
			*p = new(T)
		}
		code(c, *p)
		known.add(c, *p)
	}
}

// optional codes a pointer that may be nil.
func optional[T any](c *coder, p **T, code func(*coder, *T)) {
	isSet := *p != nil
	if c.flags(&isSet); isSet {
		if c.reads {
			*p = new(T)
		}
		code(c, *p)
	}
}

// list reads into the room that the list has, which must be zeroed.
func list[T any](c *coder, items *[]T, code func(*coder, *T)) {
	length := c.exchange(uint64(len(*items)))
	if !c.reads {
		for i := range *items {
			code(c, &(*items)[i])
		}
		return
	}
	// A damaged length must not decide how much memory is taken.
	const mostAtOnce = 1024
	for left := length; left > 0 && !c.failed; left-- {
		n := len(*items)
		if n == cap(*items) {
			*items = slices.Grow(*items, int(min(left, mostAtOnce)))
		}
		*items = (*items)[:n+1]
		code(c, &(*items)[n])
	}
}

// asCBOR codes a part that few records have, by its tags.
func asCBOR[T any](c *coder, v *T) {
	if !c.reads {
		buffer := bytes.NewBuffer(c.data)
		if err := MarshalTo(buffer, v); err != nil {
			panic(err) // only a type that CBOR cannot hold fails, and a record has none
		}
		c.data = buffer.Bytes()
		return
	}
	var err error
	if c.data, err = UnmarshalFirst(c.data, v); err != nil {
		c.fail()
	}
}
