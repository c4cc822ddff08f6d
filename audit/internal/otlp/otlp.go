// Package otlp turns a structured OTLP log body back into the JSON that a collector parsed it from.
package otlp

import (
	"bytes"

	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

type keyValueList struct {
	Values []struct {
		Key   string   `json:"key"`
		Value anyValue `json:"value"`
	} `json:"values"`
}

type anyValue struct {
	String jsontext.Value `json:"stringValue"`
	Bool   jsontext.Value `json:"boolValue"`
	Double jsontext.Value `json:"doubleValue"`
	Int    jsontext.Value `json:"intValue"` // quoted, as protobuf writes 64 bits
	List   *keyValueList  `json:"kvlistValue"`
	Array  *struct {
		Values []anyValue `json:"values"`
	} `json:"arrayValue"`
}

// Object returns the JSON object that a kvlistValue stands for.
func Object(kvlist []byte) []byte {
	var list keyValueList
	jsonwalk.UnmarshalLenient(kvlist, &list)
	return list.appendTo(nil)
}

func (l *keyValueList) appendTo(out []byte) []byte {
	out = append(out, '{')
	for _, member := range l.Values {
		out = member.Value.appendTo(jsonwalk.AppendName(out, member.Key))
	}
	return append(out, '}')
}

func (v *anyValue) appendTo(out []byte) []byte {
	switch {
	case v.List != nil:
		return v.List.appendTo(out)
	case v.Array != nil:
		out = append(out, '[')
		for i, element := range v.Array.Values {
			if i > 0 {
				out = append(out, ',')
			}
			out = element.appendTo(out)
		}
		return append(out, ']')
	}
	for _, scalar := range [][]byte{v.String, v.Bool, v.Double, bytes.Trim(v.Int, `"`)} {
		if len(scalar) > 0 {
			return append(out, scalar...)
		}
	}
	return append(out, "null"...)
}
