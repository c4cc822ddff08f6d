package snapshot

import (
	"bytes"
	"encoding/binary"
	"io"
	"reflect"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// maxElements is how many elements the lists and maps in a value may have before it is taken apart.
	maxElements = 1000
	// pieceBytes is about how much is written or read at a time.
	pieceBytes = 64 << 10
)

// Write writes the snapshot piece by piece.
func (e *Engine) Write(out io.Writer) error {
	w := writer{out: out}
	w.piece.WriteByte(Version)
	if err := w.value(reflect.ValueOf(e).Elem()); err != nil {
		return err
	}
	_, err := w.piece.WriteTo(out)
	return err
}

type writer struct {
	out   io.Writer
	piece bytes.Buffer
}

func (w *writer) value(v reflect.Value) error {
	if w.piece.Len() >= pieceBytes {
		if _, err := w.piece.WriteTo(w.out); err != nil {
			return err
		}
	}
	if countElements(v, maxElements) <= maxElements {
		if v.CanAddr() {
			v = v.Addr() // This saves a copy.
		}
		return record.MarshalTo(&w.piece, v.Interface())
	}
	switch v.Kind() {
	case reflect.Pointer:
		return w.value(v.Elem())
	case reflect.Slice:
		return w.list(v)
	case reflect.Map:
		return w.pairs(v)
	default:
		return w.fields(v)
	}
}

func (w *writer) list(v reflect.Value) error {
	w.head(cborArray, uint64(v.Len()))
	for i := range v.Len() {
		if err := w.value(v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) pairs(v reflect.Value) error {
	w.head(cborMap, uint64(v.Len()))
	key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	for pair := v.MapRange(); pair.Next(); {
		key.SetIterKey(pair)
		value.SetIterValue(pair)
		if err := w.value(key); err != nil {
			return err
		}
		if err := w.value(value); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) fields(v reflect.Value) error {
	var set []field
	for _, f := range layoutOf(v.Type()).fields {
		if !v.FieldByIndex(f.index).IsZero() {
			set = append(set, f)
		}
	}
	w.head(cborMap, uint64(len(set)))
	for _, f := range set {
		w.head(cborUint, f.number)
		if err := w.value(v.FieldByIndex(f.index)); err != nil {
			return err
		}
	}
	return nil
}

// head starts an item. CBOR lets any number take eight bytes, and few heads are written here.
func (w *writer) head(major byte, number uint64) {
	const eightBytesFollow = 27
	w.piece.Write(binary.BigEndian.AppendUint64([]byte{major<<5 | eightBytesFollow}, number))
}

// countElements counts the elements of the lists and maps in v that can be taken apart. It stops once
// there are more than enough.
func countElements(v reflect.Value, enough int) (n int) {
	if !hasParts(v.Kind()) || v.Kind() != reflect.Struct && v.IsNil() {
		return 0
	}
	layout := layoutOf(v.Type())
	if layout.whole {
		return 0
	}
	switch v.Kind() {
	case reflect.Pointer:
		return countElements(v.Elem(), enough)
	case reflect.Slice:
		n = v.Len()
		for i := 0; i < v.Len() && n <= enough && hasParts(v.Type().Elem().Kind()); i++ {
			n += countElements(v.Index(i), enough-n)
		}
	case reflect.Map:
		n = v.Len()
		for pair := v.MapRange(); n <= enough && hasParts(v.Type().Elem().Kind()) && pair.Next(); {
			n += countElements(pair.Value(), enough-n)
		}
	default:
		for _, f := range layout.fields {
			n += countElements(v.FieldByIndex(f.index), enough-n)
		}
	}
	return n
}

func hasParts(k reflect.Kind) bool {
	return k == reflect.Struct || k == reflect.Pointer || k == reflect.Slice || k == reflect.Map
}
