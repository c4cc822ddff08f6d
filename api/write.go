package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
)

// longList is how many elements make a list worth writing one by one.
const longList = 100

// writeJSON writes what json.Encoder would. That builds all of its output in memory first, which is
// too much for a hundred thousand deletions. So if the value is a struct with a long list, this encodes
// it with only the first element, and puts the others in after that.
func writeJSON(w io.Writer, value any) error {
	whole := reflect.ValueOf(value)
	field, found := longestList(whole)
	if !found {
		return json.NewEncoder(w).Encode(value)
	}
	list, short := whole.FieldByIndex(field.Index), reflect.New(whole.Type()).Elem()
	short.Set(whole)
	short.FieldByIndex(field.Index).Set(list.Slice(0, 1))
	frame, err := json.Marshal(short.Interface())
	if err != nil {
		return err
	}
	first, err := json.Marshal(list.Index(0).Addr().Interface())
	if err != nil {
		return err
	}
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	start := slices.Concat([]byte(`"`+name+`":[`), first)
	before, after, found := bytes.Cut(frame, slices.Concat(start, []byte("]")))
	if !found { // The struct has its own way of encoding.
		return json.NewEncoder(w).Encode(value)
	}
	out := bufio.NewWriter(w)
	if _, err := out.Write(slices.Concat(before, start)); err != nil {
		return err
	}
	var element bytes.Buffer
	encoder := json.NewEncoder(&element)
	for i := 1; i < list.Len(); i++ {
		element.Reset()
		element.WriteByte(',')
		if err := encoder.Encode(list.Index(i).Addr().Interface()); err != nil {
			return err
		}
		if _, err := out.Write(bytes.TrimSuffix(element.Bytes(), []byte("\n"))); err != nil {
			return err
		}
	}
	if _, err := out.Write(slices.Concat([]byte("]"), after, []byte("\n"))); err != nil {
		return err
	}
	return out.Flush()
}

// longestList finds the longest of a struct's own lists, if that is long.
func longestList(v reflect.Value) (longest reflect.StructField, found bool) {
	if v.Kind() != reflect.Struct {
		return longest, false
	}
	most := longList
	for field, value := range v.Fields() {
		if field.IsExported() && value.Kind() == reflect.Slice && value.Len() > most {
			longest, most, found = field, value.Len(), true
		}
	}
	return longest, found
}
