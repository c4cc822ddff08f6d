// Package jsonview reads parts of a JSON value where they are, without decoding the rest.
//
// A value is validated once, which also notes where each object and array in it ends. After that, to find
// a member costs only a look at its neighbours, however much they hold.
//
// It reads JSON as the apiserver does: names are case-sensitive, the last of two members with one name
// counts, and invalid UTF-8 is replaced. A part that is missing, or has another type, reads as empty.
package jsonview

import (
	"bytes"
	"iter"
	"math"
	"strconv"
	"time"
	"unsafe"

	"github.com/goccy/go-json/jsontext"
)

// Value is valid JSON without white space, or nothing. It and the strings that it gives may share
// memory with the text that it was made from.
type Value struct {
	data  []byte
	jumps []jump
}

// Room is memory that serves one Value after another.
type Room struct{ jumps []jump }

// Parse gives nothing if the text is not one JSON value.
func Parse(text []byte) Value { return new(Room).Parse(text) }

// Parse is like the package's. The result is valid until the room is used again.
func (r *Room) Parse(text []byte) Value {
	if v := r.First(text); len(v.data) == len(text) {
		return v
	}
	compact := jsontext.Value(bytes.Clone(text))
	if compact.Compact() != nil {
		return Value{}
	}
	return r.First(compact)
}

// First gives the value with which some text begins, or nothing if that has white space or is not valid.
func (r *Room) First(text []byte) Value {
	const maxDepth = 10_000 // as in the JSON library
	var end int
	if end, r.jumps = scan(text[:min(len(text), math.MaxInt32)], 0, maxDepth, r.jumps[:0]); end < 0 {
		return Value{}
	}
	return Value{text[:end:end], r.jumps}
}

// Raw gives the value as JSON.
func (v Value) Raw() []byte { return v.data }

// Kind is the value's first byte, or zero for nothing.
func (v Value) Kind() byte {
	if len(v.data) == 0 {
		return 0
	}
	return v.data[0]
}

// IsObject reports whether the value is a JSON object.
func (v Value) IsObject() bool { return v.Kind() == '{' }

// IsSet reports whether there is a value other than null.
func (v Value) IsSet() bool { return v.Kind() != 0 && v.Kind() != 'n' }

// IsTrue reports whether the value is true.
func (v Value) IsTrue() bool { return v.Kind() == 't' }

// Text gives a string's text.
func (v Value) Text() string {
	if v.Kind() != '"' {
		return ""
	}
	_, isPlain := endOfString(v.data, 0)
	return unquote(v.data, isPlain)
}

func unquote(quoted []byte, isPlain bool) string {
	text := quoted[1 : len(quoted)-1]
	if !isPlain {
		text, _ = jsontext.AppendUnquote(make([]byte, 0, len(text)), quoted) // The only error left is invalid UTF-8, which is replaced.
	}
	return unsafe.String(unsafe.SliceData(text), len(text))
}

// Texts gives an object whose members are strings, such as labels. It is never nil.
func (v Value) Texts() map[string]string {
	texts := map[string]string{}
	for name, member := range v.Members() {
		texts[name] = member.Text()
	}
	return texts
}

// Time gives a time in the form of RFC 3339, or the zero time.
func (v Value) Time() (t time.Time) {
	if v.IsSet() {
		t, _ = time.Parse(time.RFC3339, v.Text())
	}
	return t
}

// Int gives a whole number, or zero.
func (v Value) Int() int64 {
	n, _ := WholeNumber(v.data)
	return n
}

// OptionalInt gives a whole number, or nil.
func (v Value) OptionalInt() *int64 {
	if n, ok := WholeNumber(v.data); ok {
		return new(n)
	}
	return nil
}

// WholeNumber reads JSON as a whole number. Log stores and data tools also write 30 as 30.0, 3.0E1 or "30".
func WholeNumber(raw []byte) (int64, bool) {
	if len(raw) == 0 {
		return 0, false
	}
	if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return n, true
	}
	f, err := strconv.ParseFloat(string(bytes.Trim(raw, `"`)), 64)
	if err != nil || f != math.Trunc(f) || math.Abs(f) > 1<<53 {
		return 0, false
	}
	return int64(f), true
}

// At follows a path of names through objects.
func (v Value) At(path ...string) Value {
	for _, wanted := range path {
		var found Value
		for name, member := range v.Members() {
			if name == wanted {
				found = member
			}
		}
		v = found
	}
	return v
}

// Members yields an object's members.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for p := v.parts('{'); p.more() && yield(p.name(), p.value()); {
		}
	}
}

// Items yields an array's items.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for p := v.parts('['); p.more() && yield(p.value()); {
		}
	}
}

// Len counts an array's items.
func (v Value) Len() (n int) {
	for range v.Items() {
		n++
	}
	return n
}

// parts is what is left to read of an object or an array, up to its closing bracket.
type parts struct {
	rest  []byte
	jumps []jump
}

func (v Value) parts(bracket byte) parts {
	if len(v.data) <= len("{}") || v.data[0] != bracket {
		return parts{}
	}
	return parts{v.data[1:], v.jumps[1:]}
}

func (p *parts) more() bool { return len(p.rest) > 0 }

// name reads a member's name and its colon.
func (p *parts) name() string {
	end, isPlain := endOfString(p.rest, 0)
	quoted := p.rest[:end]
	p.rest = p.rest[end+1:]
	return unquote(quoted, isPlain)
}

// value reads a value, and the comma or the bracket after it.
func (p *parts) value() (v Value) {
	var end int
	switch b := p.rest[0]; {
	case b == '"':
		end, _ = endOfString(p.rest, 0)
	case b != '{' && b != '[':
		end = endOfWord(p.rest, 0)
	case p.rest[1] == closerOf(b):
		end = len("{}")
	default:
		j := p.jumps[0]
		end, v.jumps, p.jumps = int(j.bytes), p.jumps[:j.jumps], p.jumps[j.jumps:]
	}
	v.data, p.rest = p.rest[:end:end], p.rest[end+1:]
	return v
}
