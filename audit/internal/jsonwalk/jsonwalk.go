// Package jsonwalk walks JSON of any size in bounded memory. A small value is taken whole, and a
// large one is walked member by member.
//
// All input is validated, with one exception. A value that is past a limit, because it nests more
// than 10,000 levels deep or is a very long string, is passed over by counting its brackets and
// quotes. It then costs nothing but itself.
package jsonwalk

import (
	"bytes"
	"errors"
	"io"

	v1 "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// MaxWhole is the size of the largest object or array that is taken whole.
const MaxWhole = 256 << 10

// errLongValue stops the JSON library from buffering a value that is longer than a limit.
var errLongValue = errors.New("a value is too long")

// asKubernetes reads JSON as the apiserver's codec does: names are case-sensitive and may
// repeat, a null changes nothing, and invalid UTF-8 is replaced.
var asKubernetes = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), v1.MergeWithLegacySemantics(true))

// Unmarshal decodes data into v, and stops at the first value of a wrong type.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, asKubernetes) }

var pastWrongTypes = json.JoinOptions(asKubernetes, v1.ReportErrorsWithLegacySemantics(true), rewrittenNumbers)

// UnmarshalLenient decodes what fits v, and reports whether data is valid JSON.
func UnmarshalLenient(data []byte, v any) bool {
	err := json.Unmarshal(data, v, pastWrongTypes)
	return err == nil || v1.Valid(data)
}

// Unquote returns the text of a valid JSON string, with any invalid UTF-8 replaced.
func Unquote(raw []byte) []byte { return AppendUnquoted(make([]byte, 0, len(raw)), raw) }

// AppendUnquoted is Unquote into memory of the caller's.
func AppendUnquoted(to, raw []byte) []byte {
	to, _ = jsontext.AppendUnquote(to, raw) // the only error left is the invalid UTF-8
	return to
}

// Decoder reads JSON values. The bytes that it returns are valid until its next call.
type Decoder struct {
	dec       jsontext.Decoder
	in        *lookahead.Reader // nil if the data is in memory
	fed       int64             // how many bytes dec has been given
	limit     int               // how far dec may read past what it has returned
	refused   bool              // whether dec has asked for more than limit
	maxString int
}

// New returns a decoder that takes strings of up to maxString bytes from in.
func New(in *lookahead.Reader, maxString int) *Decoder {
	d := &Decoder{in: in, limit: maxString, maxString: maxString}
	d.dec.Reset((*feed)(d), asKubernetes)
	return d
}

// Over returns a decoder of data, which takes every value whole.
func Over(data []byte) *Decoder {
	d := new(Decoder)
	d.dec.Reset(bytes.NewBuffer(data), asKubernetes)
	return d
}

// feed is the decoder's view of the input, which ends where a value has grown too big.
type feed Decoder

func (f *feed) Read(p []byte) (int, error) {
	room := f.limit - int(f.fed-f.dec.InputOffset())
	if room <= 0 {
		f.refused = true
		return 0, errLongValue
	}
	n, err := f.in.Read(p[:min(len(p), room, MaxWhole/4)])
	f.fed += int64(n)
	return n, err
}

// Kind returns the next value's first byte ('0' for any number), or 0 if reading it will fail.
func (d *Decoder) Kind() byte { return byte(d.dec.PeekKind()) }

// Ahead returns the first few KiB of the next value, and perhaps what follows it, without moving.
func (d *Decoder) Ahead() []byte {
	const size = 4 << 10
	d.Kind()
	held := d.dec.UnreadBuffer()
	ahead := bytes.Clone(held[:min(len(held), size)])
	if d.in != nil {
		ahead = append(ahead, d.in.Head(size-len(ahead))...)
	}
	return bytes.TrimLeft(ahead, Space+":,")
}

// Whole returns the next value. If that is an object or array above MaxWhole, or is past a limit,
// it returns nil and stays where it was. The caller then walks the value or skips it.
func (d *Decoder) Whole() ([]byte, error) { return d.WholeUpTo(MaxWhole) }

// WholeUpTo is Whole with another size in place of MaxWhole.
func (d *Decoder) WholeUpTo(size int) ([]byte, error) {
	if kind := d.Kind(); kind == '{' || kind == '[' {
		d.limit = size
	}
	d.refused = false
	raw, err := d.dec.ReadValue()
	d.limit = d.maxString
	if d.isPastLimit(err) {
		return nil, nil
	}
	return raw, err
}

// Skip moves past the next value, however deep or long it is.
func (d *Decoder) Skip() error {
	depth := d.dec.StackDepth()
	d.refused = false
	err := d.dec.SkipValue()
	if d.isPastLimit(err) {
		return d.abandon(depth)
	}
	return err
}

// Members calls read, which must consume one value, for each member of the next value, an object.
func (d *Decoder) Members(read func(name string) error) error {
	depth := d.dec.StackDepth()
	if _, err := d.dec.ReadToken(); err != nil {
		return err
	}
	for d.Kind() != '}' {
		d.refused = false
		name, err := d.dec.ReadToken()
		if d.isPastLimit(err) {
			return d.abandon(depth) // The name is too long, and the rest of the object goes with it.
		}
		if err != nil {
			return err
		}
		if err := read(name.String()); err != nil {
			return err
		}
	}
	_, err := d.dec.ReadToken()
	return err
}

// Elements calls read, which must consume one value, for each element of the next value, an array.
func (d *Decoder) Elements(read func() error) error {
	_, err := d.dec.ReadToken()
	for err == nil && d.Kind() != ']' {
		err = read()
	}
	if err == nil {
		_, err = d.dec.ReadToken()
	}
	return err
}

// Break is a syntax error, and how far ahead in the input it is.
type Break struct {
	error
	Offset int
}

func (b Break) Unwrap() error { return b.error }

// Close puts back in the input what the decoder has taken and not used. It returns err, the
// outcome of the decoding, as a Break if it is a syntax error. The last value read stays valid.
func (d *Decoder) Close(err error) error {
	_, located := errors.AsType[Break](err)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && !located {
		err = Break{err, max(int(syntax.ByteOffset-d.dec.InputOffset()), 0)}
	}
	d.giveBack()
	return err
}

// giveBack returns the unused bytes to the input, and starts the library's decoder afresh.
func (d *Decoder) giveBack() {
	d.in.Unread(d.dec.UnreadBuffer())
	d.fed = 0
	d.dec.Reset((*feed)(d), asKubernetes)
}

// AppendName starts a member of the object that out holds the beginning of.
func AppendName(out []byte, name string) []byte {
	if out[len(out)-1] != '{' {
		out = append(out, ',')
	}
	out, _ = jsontext.AppendQuote(out, name) // the only error is invalid UTF-8, which it replaces
	return append(out, ':')
}

// Reason words a decoding error for people, without the names of Go's types and packages.
func Reason(err error) string {
	var syntax *jsontext.SyntacticError
	var semantic *json.SemanticError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return "the JSON is cut short"
	case errors.As(err, &syntax) && syntax.Err != nil:
		return "not valid JSON: " + syntax.Err.Error()
	case errors.As(err, &semantic):
		return string(semantic.JSONPointer) + " has a value of the wrong type"
	}
	return err.Error()
}

// Valid reports whether data is one JSON value.
func Valid(data []byte) bool { return v1.Valid(data) }
