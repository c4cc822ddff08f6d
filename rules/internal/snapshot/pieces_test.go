package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kubewitness/kubewitness/internal/testenv/must"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// fillIn sets every stored field. The list or map at the end of the path gets many elements, and all others one.
func fillIn(v reflect.Value, seed int, path []string, many, depth int) {
	size := 1
	if path != nil && len(path) == 0 {
		size, path = many, nil
	}
	switch kind := v.Kind(); {
	case depth == 0:
	case kind == reflect.String:
		v.SetString(fmt.Sprint("text-", seed))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(seed) + 1)
	case v.CanUint():
		v.SetUint(uint64(seed) + 1)
	case kind == reflect.Pointer && !layoutOf(v.Type().Elem()).whole:
		v.Set(reflect.New(v.Type().Elem()))
		fillIn(v.Elem(), seed, path, many, depth)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), size, size))
		for i := range size {
			fillIn(v.Index(i), seed+i, path, many, depth)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for i := range size {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fillIn(key, seed+i, nil, many, depth)
			fillIn(value, seed+i, path, many, depth)
			v.SetMapIndex(key, value)
		}
	case kind == reflect.Struct:
		for _, f := range layoutOf(v.Type()).fields {
			if len(path) > 0 && v.Type().FieldByIndex(f.index).Name == path[0] {
				fillIn(v.FieldByIndex(f.index), seed, path[1:], many, depth)
			} else {
				fillIn(v.FieldByIndex(f.index), seed, nil, many, depth-1)
			}
		}
	}
}

type largestWrite struct {
	bytes.Buffer
	largest int
}

func (w *largestWrite) Write(p []byte) (int, error) {
	w.largest = max(w.largest, len(p))
	return w.Buffer.Write(p)
}

func large(path string) *Engine {
	var e Engine
	fillIn(reflect.ValueOf(&e).Elem(), 0, strings.Split(path, "."), 20_000, 2)
	return &e
}

func TestPiecesAreWhatTheLibraryWritesAndReads(t *testing.T) {
	for _, path := range []string{"Shared.Requests", "Correlator.Rules.Keys.Episodes.Distinct.New", "Correlator.Rules.Keys.Pending", "Facts.Seen.IDs"} {
		t.Run(path, func(t *testing.T) {
			whole := must.Get(record.Marshal(Version, large(path), 0))
			var want, byLibrary Engine
			must.OK(t, record.Unmarshal(whole[1:], &want))
			var pieces largestWrite
			must.OK(t, want.Write(&pieces))
			if pieces.largest > 2*pieceBytes {
				t.Errorf("%d of %d bytes were written at once", pieces.largest, pieces.Len())
			}
			must.OK(t, record.Unmarshal(pieces.Bytes()[1:], &byLibrary))
			for name, got := range map[string]*Engine{
				"written in pieces": &byLibrary,
				"read in pieces":    must.Get(Read(iotest.HalfReader(bytes.NewReader(whole)))),
				"both":              must.Get(Read(&pieces.Buffer)),
			} {
				if !reflect.DeepEqual(got, &want) {
					t.Errorf("%s: the state differs", name)
				}
			}
		})
	}
}

func TestALongStringAndALargeRetiredFieldAreRead(t *testing.T) {
	type older struct {
		Rules   []byte `cbor:"1,keyasint"`
		Retired []int  `cbor:"999,keyasint"`
	}
	saved := older{bytes.Repeat([]byte("r"), 9*pieceBytes), make([]int, 5*pieceBytes)}
	if got := must.Get(Read(bytes.NewReader(must.Get(record.Marshal(Version, saved, 0))))); !bytes.Equal(got.Rules, saved.Rules) {
		t.Errorf("got %d bytes of rules", len(got.Rules))
	}
}

func TestASnapshotThatIsNotWholeIsAnError(t *testing.T) {
	var whole bytes.Buffer
	must.OK(t, large("Shared.Requests").Write(&whole))
	data := whole.Bytes()
	for name, damaged := range map[string][]byte{
		"empty": nil, "only a version": data[:1], "half": data[:len(data)/2], "one byte short": data[:len(data)-1], "one byte more": append(data, 0),
	} {
		if _, err := Read(bytes.NewReader(damaged)); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	away := errors.New("the store is away")
	if _, err := Read(io.MultiReader(bytes.NewReader(data[:len(data)/2]), iotest.ErrReader(away))); !errors.Is(err, away) {
		t.Errorf("got %v", err)
	}
}
