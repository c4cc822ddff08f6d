package snapshot

import (
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// A snapshot is one CBOR item, which may take a hundred megabytes. The CBOR library wants a whole item
// in memory, so write.go and read.go take the large structs, lists and maps apart, and give the library
// only their small parts. What is stored is the same as if the library had done it all.

// The major types of CBOR that are taken apart.
const (
	cborUint  = 0
	cborArray = 4
	cborMap   = 5
)

// layout says how the values of a type can be taken apart.
type layout struct {
	// whole is set if they cannot, so that the library gets them however large they are.
	whole bool
	// fields are those of a struct, with those of the structs that it embeds.
	fields []field
}

type field struct {
	number uint64
	index  []int
}

var layouts sync.Map // reflect.Type -> *layout

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	s := &layout{}
	switch t.Kind() {
	case reflect.Struct:
		s.fields, s.whole = numberedFields(t)
	case reflect.Slice:
		s.whole = t.Elem().Kind() == reflect.Uint8 // It is stored as a string.
	case reflect.Map, reflect.Pointer:
	default:
		s.whole = true
	}
	if methods := reflect.PointerTo(t); methods.Implements(reflect.TypeFor[cbor.Marshaler]()) {
		s.whole = true
	}
	layouts.Store(t, s)
	return s
}

// numberedFields gives whole unless every stored field of the struct has a number.
func numberedFields(t reflect.Type) (fields []field, whole bool) {
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("cbor"), ",")
		number, err := strconv.ParseUint(name, 10, 64)
		switch {
		case f.Anonymous && (name != "" || f.Type.Kind() != reflect.Struct), strings.Contains(options, "toarray"):
			return nil, true
		case f.Anonymous || name == "-" || !f.IsExported():
		case err != nil || !strings.Contains(options, "keyasint"):
			return nil, true
		default:
			fields = append(fields, field{number, f.Index})
		}
	}
	return fields, len(fields) == 0
}
