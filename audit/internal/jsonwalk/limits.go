package jsonwalk

import (
	"errors"
	"io"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// TooDeep reports whether decoding failed on a value that nests more than 10,000 levels deep.
func TooDeep(err error) bool {
	// The library does not export this error, so it is known by its text.
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	return ok && syntax.Err != nil && syntax.Err.Error() == "exceeded max depth"
}

// isPastLimit reports whether err only means that a value is too long or too deep to decode.
// Data in memory has been taken whole before, so there such an error stays an error.
func (d *Decoder) isPastLimit(err error) bool {
	return err != nil && d.in != nil && (d.refused || errors.Is(err, errLongValue) || TooDeep(err))
}

// abandon moves past the rest of the value that began at the given depth, without decoding it.
func (d *Decoder) abandon(depth int) error {
	start, open := d.madeUpStart(depth), d.dec.StackDepth()-depth
	d.giveBack()
	if open == 0 {
		d.in.Skip(Space + ":,")
	}
	if err := skipUnchecked(d.in, open); err != nil {
		return err
	}
	return d.resume(start + "[]")
}

// madeUpStart returns JSON that leads into the same objects and arrays as the decoder is in, down
// to the given depth. Inside {"items":[{"spec": it gives {"":[{"":.
//
// The library's decoder cannot be told to pass over input. To pass over some, we start the decoder
// afresh behind it, and bring it back to its depth with this text.
func (d *Decoder) madeUpStart(depth int) string {
	var start strings.Builder
	for level := 1; level <= depth; level++ {
		if kind, _ := d.dec.StackIndex(level); kind == '{' {
			start.WriteString(`{"":`)
		} else {
			start.WriteString("[")
		}
	}
	return start.String()
}

// resume has a fresh decoder read a made-up start, which ends with an empty array in place of the
// value that was passed over.
func (d *Decoder) resume(start string) error {
	d.in.Unread([]byte(start))
	for {
		token, err := d.dec.ReadToken()
		if err != nil || token.Kind() == ']' {
			return err
		}
	}
}

// skipUnchecked moves to the end of a value, of which open brackets have been read already. It only
// counts brackets outside strings. It stops with an error at a line break that shows that the
// value was cut short, so that the next line of a log is not lost with it.
func skipUnchecked(in *lookahead.Reader, open int) error {
	var inString, escaped bool
	for {
		data := in.Peek(2)
		if len(data) == 0 {
			return Break{io.ErrUnexpectedEOF, 0}
		}
		// The last byte waits for the next round, so that the byte after a line break is known.
		count := max(len(data)-1, 1)
		for i, c := range data[:count] {
			ended := false
			switch {
			case c == '\n' && (inString || i+1 < len(data) && data[i+1] == '{'):
				in.Discard(i)
				return Break{io.ErrUnexpectedEOF, 0}
			case escaped:
				escaped = false
			case c == '"':
				inString = !inString
				ended = !inString && open == 0
			case inString:
				escaped = c == '\\'
			case c == '{' || c == '[':
				open++
			case open == 0 && strings.IndexByte(Space+",]}", c) >= 0: // The value was a number.
				in.Discard(i)
				return nil
			case c == '}' || c == ']':
				open--
				ended = open == 0
			}
			if ended {
				in.Discard(i + 1)
				return nil
			}
		}
		in.Discard(count)
	}
}
