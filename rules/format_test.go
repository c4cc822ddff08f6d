package rules

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// CBOR passes over a key that it does not know, so a field whose number changed would restore as zero with no error.
func TestStoredFieldsStay(t *testing.T) {
	const file = "testdata/stored-fields.txt"
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	released := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(data), "\r", "")), "\n")
	fields := storedFields{}
	fields.walk(reflect.TypeFor[snapshot.Engine]())
	fields.walk(reflect.TypeFor[record.Entry]())
	var current []string
	for _, lines := range fields {
		current = append(current, lines...)
		// CBOR silently drops both of two fields that have one number.
		keys := map[string]bool{}
		for _, line := range lines {
			key := strings.Fields(line)[1]
			if keys[key] {
				t.Errorf("two fields have the same key: %s", line)
			}
			keys[key] = true
		}
	}
	current = slices.Compact(slices.Sorted(slices.Values(current)))
	for _, line := range released {
		if !slices.Contains(current, line) {
			t.Errorf("stored data has a field that would no longer be read, and needs a migration: %s", line)
		}
	}
	for _, line := range current {
		if !slices.Contains(released, line) {
			t.Errorf("if older data may lack this field, add it to %s: %s", file, line)
		}
	}
}

// storedFields has, for each struct, a line for each field: the struct, the field's key, and its type.
type storedFields map[reflect.Type][]string

func (s storedFields) walk(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return s.walk(t.Elem())
	case reflect.Slice, reflect.Array:
		return "[]" + s.walk(t.Elem())
	case reflect.Map:
		return "map[" + s.walk(t.Key()) + "]" + s.walk(t.Elem())
	case reflect.Struct:
		name, _, _ := strings.Cut(t.String(), "[")
		if _, known := s[t]; !known {
			s[t] = nil
			s[t] = s.fields(name, t)
		}
		return name
	}
	return t.Kind().String()
}

func (s storedFields) fields(name string, t reflect.Type) (lines []string) {
	_, byPlace := t.FieldByName("_") // it carries the tag toarray
	for f := range t.Fields() {
		key, _, _ := strings.Cut(cmp.Or(f.Tag.Get("cbor"), f.Tag.Get("json")), ",")
		if byPlace {
			key = fmt.Sprint("#", f.Index[0])
		}
		if key != "-" && (f.IsExported() || f.Anonymous) {
			lines = append(lines, name+" "+cmp.Or(key, f.Name)+" "+s.walk(f.Type))
		}
	}
	return lines
}
