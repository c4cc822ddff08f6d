package record

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
)

// fill gives a random value to each field that the journal holds, or leaves it zero.
func fill(v reflect.Value, random *rand.Rand) {
	if v.Kind() != reflect.Struct && random.IntN(2) == 0 {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Name != "ActorRef" {
				fill(value, random)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), random)
		fill(v.Index(1), random)
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, random)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("key"), value)
	case reflect.String:
		v.SetString([]string{"a", "b", "not UTF-8: \xff"}[random.IntN(3)])
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(int64(random.Uint64()) >> random.IntN(64))
	default:
		v.SetUint(random.Uint64())
	}
}

func randomRecords(n int) []Record {
	random, records := rand.New(rand.NewPCG(1, 2)), make([]Record, n)
	for i := range records {
		r := &records[i]
		fill(reflect.ValueOf(r).Elem(), random)
		if r.Actor == nil {
			r.Actor = records[max(i-1, 0)].Actor
		}
		r.Actor, r.Operation = cmp.Or(r.Actor, Nobody), cmp.Or(r.Operation, NoOperation)
	}
	return records
}

func TestEveryFieldOfARecordComesBack(t *testing.T) {
	want := Entry{Arrived: 7, Source: "s", Records: randomRecords(3000)}
	got, err := Decode(want.Encode(), nil)
	if err != nil || got.Arrived != 7 || got.Source != "s" || len(got.Records) != len(want.Records) {
		t.Fatal("the entry differs: ", err)
	}
	for i := range want.Records {
		if d := gocmp.Diff(want.Records[i], got.Records[i], gocmp.AllowUnexported(Actor{})); d != "" {
			t.Fatalf("record %d: %s", i, d)
		}
		if (want.Records[i].Actor == Nobody) != (got.Records[i].Actor == Nobody) {
			t.Fatalf("record %d has only a copy of Nobody", i)
		}
	}
}

func TestADamagedEntryIsAnErrorAndNoPanic(t *testing.T) {
	whole := Entry{Records: randomRecords(12)}.Encode()
	for i := range whole {
		if _, err := Decode(whole[:i], nil); err == nil {
			t.Fatalf("an entry that is cut to %d of %d bytes passes", i, len(whole))
		}
		for _, b := range []byte{0, 1, 0x7f, 0xff} {
			_, _ = Decode(slices.Replace(slices.Clone(whole), i, i+1, b), nil) // It may be another valid entry.
		}
	}
}

// The fixture has each field set in some record. It is never regenerated.
func TestVersion2StillReadsTheSame(t *testing.T) {
	stored, err := os.ReadFile("testdata/entry-2")
	if err != nil {
		t.Fatal(err)
	}
	var want Entry
	byTags, err := os.ReadFile("testdata/entry-2.cbor")
	if err := errors.Join(err, Unmarshal(byTags, &want)); err != nil {
		t.Fatal(err)
	}
	got, err := Decode(stored, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := range want.Records {
		r := &want.Records[i]
		r.Actor, r.Operation = cmp.Or(r.Actor, Nobody), cmp.Or(r.Operation, NoOperation)
	}
	if d := gocmp.Diff(&want, got, gocmp.AllowUnexported(Actor{})); d != "" || len(got.Records) == 0 {
		t.Error(d)
	}
}

func TestADamagedLengthTakesLittleMemory(t *testing.T) {
	const size = 1 << 20
	empty := Entry{}.Encode()
	damaged := append(binary.AppendUvarint(empty[:len(empty)-1], size), bytes.Repeat([]byte{0xff}, size)...)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Decode(damaged, nil)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken > 4*size {
		t.Errorf("it took %d bytes, and gave the error %v", taken, err)
	}
}
