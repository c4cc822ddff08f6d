package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
)

// jsonObject writes the same bytes as printJSON would for a struct, one value at a time. The standard
// encoder builds its whole output in memory twice over, which is too much for months of alerts.
type jsonObject struct {
	out    *bufio.Writer // It keeps its first error, which close reports.
	fields int
	buffer bytes.Buffer
	err    error
}

func newJSONObject(w io.Writer) *jsonObject { return &jsonObject{out: bufio.NewWriter(w)} }

const jsonIndent = "  "

// field writes one field whole.
func (o *jsonObject) field(name string, value any) {
	o.name(name)
	o.value(value, jsonIndent)
}

// listField writes a field that holds a list, one element at a time.
func listField[T any](o *jsonObject, name string, list []T) {
	o.name(name)
	if len(list) == 0 {
		fmt.Fprint(o.out, "[]")
		return
	}
	separator := "["
	for i := range list {
		fmt.Fprint(o.out, separator, "\n", jsonIndent, jsonIndent)
		o.value(&list[i], jsonIndent+jsonIndent)
		separator = ","
	}
	fmt.Fprint(o.out, "\n", jsonIndent, "]")
}

func (o *jsonObject) name(name string) {
	separator := ","
	if o.fields == 0 {
		separator = "{"
	}
	o.fields++
	fmt.Fprintf(o.out, "%s\n%s%q: ", separator, jsonIndent, name)
}

func (o *jsonObject) value(value any, indent string) {
	if o.err != nil {
		return
	}
	o.buffer.Reset()
	o.err = newJSONEncoder(&o.buffer, indent).Encode(value)
	if o.err == nil {
		_, o.err = o.out.Write(bytes.TrimSuffix(o.buffer.Bytes(), []byte("\n")))
	}
}

// close ends an object that has at least one field.
func (o *jsonObject) close() error {
	if o.err != nil {
		return o.err
	}
	fmt.Fprint(o.out, "\n}\n")
	return o.out.Flush()
}

// newJSONEncoder writes JSON for people to read, with every line after the first beginning with indent.
func newJSONEncoder(w io.Writer, indent string) *json.Encoder {
	e := json.NewEncoder(w)
	e.SetIndent(indent, jsonIndent)
	e.SetEscapeHTML(false)
	return e
}
