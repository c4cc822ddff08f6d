package snapshot

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// Read reads a snapshot of this format or of an earlier one, piece by piece.
func Read(in io.Reader) (*Engine, error) {
	r := reader{in: in}
	if err := r.fill(pieceBytes); err != nil {
		return nil, err
	}
	version, body, err := record.SplitVersion(r.unread, Version)
	if err != nil {
		return nil, err
	}
	r.unread = body
	if version == 1 {
		rest, err := io.ReadAll(in)
		if err != nil {
			return nil, err
		}
		if r.unread, err = format1.upgrade(append(body, rest...)); err != nil {
			return nil, fmt.Errorf("format 1: %w", err)
		}
		r.ended = true
	}
	var e Engine
	if err := r.value(reflect.ValueOf(&e).Elem()); err != nil {
		return nil, err
	}
	if err := r.fill(1); err != nil {
		return nil, err
	}
	if len(r.unread) > 0 {
		return nil, errors.New("there is more after its end")
	}
	return &e, nil
}

type reader struct {
	in     io.Reader
	ended  bool
	buffer []byte
	unread []byte // the end of buffer
}

// fill makes at least n bytes unread, unless the input ends first.
func (r *reader) fill(n int) error {
	if len(r.unread) >= n || r.ended {
		return nil
	}
	// Reading twice what is wanted means that each byte is moved only about once.
	if size := 2 * max(n, pieceBytes); len(r.buffer) < size {
		r.buffer = make([]byte, size)
	}
	r.unread = r.buffer[:copy(r.buffer, r.unread)]
	for len(r.unread) < len(r.buffer) && !r.ended {
		got, err := r.in.Read(r.buffer[len(r.unread):])
		r.unread, r.ended = r.buffer[:len(r.unread)+got], errors.Is(err, io.EOF)
		if err != nil && !r.ended {
			return err
		}
	}
	return nil
}

// value reads the next item into v, which is zero.
func (r *reader) value(v reflect.Value) error {
	for window := pieceBytes; ; window = 2 * len(r.unread) {
		if err := r.fill(window); err != nil {
			return err
		}
		// The library changes nothing unless it has found the item's end.
		rest, err := record.UnmarshalFirst(r.unread, v.Addr().Interface())
		switch {
		case err == nil:
			r.unread = rest
			return nil
		case errors.Is(err, io.EOF):
			return io.ErrUnexpectedEOF
		case r.ended || !errors.Is(err, io.ErrUnexpectedEOF):
			return err
		case !layoutOf(v.Type()).whole:
			return r.parts(v)
		}
	}
}

func (r *reader) parts(v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return r.value(v.Elem())
	case reflect.Slice:
		return r.list(v)
	case reflect.Map:
		return r.pairs(v)
	default:
		return r.fields(v)
	}
}

// maxAhead bounds the room that is made for elements that have yet to be read. A damaged length then costs little.
const maxAhead = 1 << 18

func (r *reader) list(v reflect.Value) error {
	n, err := r.head(cborArray)
	for i := 0; err == nil && uint64(i) < n; i++ {
		if i == v.Cap() {
			v.Grow(int(min(n-uint64(i), uint64(max(3*i, maxAhead)))))
		}
		v.SetLen(i + 1)
		err = r.value(v.Index(i))
	}
	return err
}

func (r *reader) pairs(v reflect.Value) error {
	n, err := r.head(cborMap)
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMapWithSize(v.Type(), int(min(n, maxAhead))))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for range n {
		key.SetZero()
		value.SetZero()
		if err := r.value(key); err != nil {
			return err
		}
		if err := r.value(value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func (r *reader) fields(v reflect.Value) error {
	fields := layoutOf(v.Type()).fields
	n, err := r.head(cborMap)
	if err != nil {
		return err
	}
	for range n {
		number, err := r.head(cborUint)
		if err != nil {
			return err
		}
		into := reflect.ValueOf(new(cbor.RawMessage)).Elem() // for a field that is no longer in use
		if i := slices.IndexFunc(fields, func(f field) bool { return f.number == number }); i >= 0 {
			into = v.FieldByIndex(fields[i].index)
		}
		if err := r.value(into); err != nil {
			return err
		}
	}
	return nil
}

// head reads the start of an item of a major type, and gives its length or number.
func (r *reader) head(major byte) (number uint64, err error) {
	// A number below 24 stands in the first byte. From 24 to 27, it follows in 1, 2, 4 or 8 bytes.
	const firstLong, lastLong, longest = 24, 27, 9
	if err := r.fill(longest); err != nil {
		return 0, err
	}
	if len(r.unread) == 0 {
		return 0, io.ErrUnexpectedEOF
	}
	first, low := r.unread[0], r.unread[0]&31
	if first>>5 != major || low > lastLong {
		return 0, fmt.Errorf("an item starts with %#x, where one of CBOR's major type %d should be", first, major)
	}
	r.unread = r.unread[1:]
	if low < firstLong {
		return uint64(low), nil
	}
	size := 1 << (low - firstLong)
	if len(r.unread) < size {
		return 0, io.ErrUnexpectedEOF
	}
	for _, b := range r.unread[:size] {
		number = number<<8 | uint64(b)
	}
	r.unread = r.unread[size:]
	return number, nil
}
