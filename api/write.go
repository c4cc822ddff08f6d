package api

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
)

// longList is how many elements of a list are encoded at once.
const longList = 100

// writeJSON writes what json.Encoder would. That builds all of its output in memory first, which is
// too much for a hundred thousand deletions. So if the value is a struct with a long list, this encodes
// it with only the first element, and puts the others in after that.
func writeJSON(w io.Writer, value any) error {
	whole := reflect.ValueOf(value)
	field, length := longestList(whole)
	if length <= longList {
		return json.NewEncoder(w).Encode(value)
	}
	list, short := whole.FieldByIndex(field.Index), reflect.New(whole.Type()).Elem()
	short.Set(whole)
	short.FieldByIndex(field.Index).Set(list.Slice(0, 1))
	frame, err := json.Marshal(short.Interface())
	if err != nil {
		return err
	}
	first, err := json.Marshal(list.Slice(0, 1).Interface())
	if err != nil {
		return err
	}
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	shortList := slices.Concat([]byte(`"`+name+`":`), first)
	at := bytes.Index(frame, shortList)
	if at < 0 || bytes.Count(frame, shortList) > 1 { // The struct has its own way of encoding, or a second such list.
		return json.NewEncoder(w).Encode(value)
	}
	bracket := at + len(shortList) - len("]")
	if _, err := w.Write(frame[:bracket]); err != nil {
		return err
	}
	var piece bytes.Buffer
	encoder := json.NewEncoder(&piece)
	for i := 1; i < length; i += longList {
		piece.Reset()
		if err := encoder.Encode(list.Slice(i, min(i+longList, length)).Interface()); err != nil {
			return err
		}
		elements := bytes.TrimSuffix(piece.Bytes(), []byte("]\n"))
		elements[0] = ',' // in place of the opening bracket
		if _, err := w.Write(elements); err != nil {
			return err
		}
	}
	_, err = w.Write(append(frame[bracket:], '\n'))
	return err
}

// longestList finds the longest list in a struct, or in the structs within it. The field's Index leads there from v.
func longestList(v reflect.Value) (longest reflect.StructField, length int) {
	if v.Kind() != reflect.Struct {
		return longest, 0
	}
	for field, value := range v.Fields() {
		if !field.IsExported() {
			continue
		}
		if value.Kind() == reflect.Slice && value.Len() > length {
			longest, length = field, value.Len()
		} else if inner, n := longestList(value); n > length {
			longest, length = inner, n
			longest.Index = slices.Concat(field.Index, inner.Index)
		}
	}
	return longest, length
}
