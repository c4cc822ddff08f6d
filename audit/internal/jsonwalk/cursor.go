package jsonwalk

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf8"

	"github.com/goccy/go-json/jsontext"
)

// Cursor reads JSON whose layout the caller expects, several times faster than a decoder that must be ready for any.
//
// It knows only JSON without white space. Whatever it does not expect makes it fail, after which its
// methods do nothing, and the caller turns to a decoder. All that it has passed over is valid.
type Cursor struct {
	data   []byte
	at     int
	failed bool
}

// NewCursor starts at the beginning of data, which may go on after the value.
func NewCursor(data []byte) Cursor { return Cursor{data: data} }

// End gives how many bytes have been read, or zero if the cursor has failed.
func (c *Cursor) End() int {
	if c.failed {
		return 0
	}
	return c.at
}

func (c *Cursor) fail() { c.failed, c.at = true, len(c.data) }

// Take moves past some text if that comes next, and reports whether it did.
func (c *Cursor) Take(text string) bool {
	if len(c.data)-c.at < len(text) || string(c.data[c.at:c.at+len(text)]) != text {
		return false
	}
	c.at += len(text)
	return true
}

// Open enters the object that must come next, and reports whether it did.
func (c *Cursor) Open() bool {
	if !c.Take("{") {
		c.fail()
	}
	return !c.failed
}

// Close leaves an object, which must have no more members.
func (c *Cursor) Close() {
	if !c.Take("}") {
		c.fail()
	}
}

// Member moves to the value of an object's next member if that has this name, which is given with its quotes and its colon.
func (c *Cursor) Member(name string) bool {
	at := c.at
	if at >= len(c.data) {
		return false
	}
	if c.data[at-1] != '{' {
		if c.data[at] != ',' {
			return false
		}
		at++
	}
	if len(c.data)-at < len(name) || c.data[at+1] != name[1] || string(c.data[at:at+len(name)]) != name {
		return false
	}
	c.at = at + len(name)
	return true
}

// Text reads the named member, which must be a string, if that comes next. The result is a part of the data, or else of spare.
func (c *Cursor) Text(name string, spare *[]byte) []byte {
	if !c.Member(name) {
		return nil
	}
	start := c.at
	end, isPlain := endOfString(c.data, start)
	if end < 0 {
		c.fail()
		return nil
	}
	if c.at = end; isPlain {
		return c.data[start+1 : end-1]
	}
	before := len(*spare)
	*spare, _ = jsontext.AppendUnquote(*spare, c.data[start:end]) // The only error left is invalid UTF-8, which is replaced.
	return (*spare)[before:]
}

// Raw reads the named member if that comes next, and gives its value as it is written.
func (c *Cursor) Raw(name string) []byte {
	if !c.Member(name) {
		return nil
	}
	start := c.at
	if c.at = endOfValue(c.data, start); c.at < 0 {
		c.fail()
		return nil
	}
	return c.data[start:c.at:c.at]
}

// endOfString gives the position after the string that begins at i, or -1. IsPlain is set if it is ASCII without escapes.
func endOfString(data []byte, i int) (end int, isPlain bool) {
	if i >= len(data) || data[i] != '"' {
		return -1, false
	}
	isPlain = true
	for i++; i < len(data); {
		if len(data)-i >= 8 {
			// This sets the top bit of the first of eight bytes that is a quote, a backslash, a control or not ASCII.
			const ones, tops = 0x0101010101010101, 0x8080808080808080
			w := binary.LittleEndian.Uint64(data[i:])
			found := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ') | w) & tops
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch b := data[i]; {
		case b == '"':
			return i + 1, isPlain
		case b == '\\':
			length := escapeLength(data[i:])
			if length == 0 {
				return -1, false
			}
			i, isPlain = i+length, false
		case b < ' ':
			return -1, false
		default:
			i, isPlain = i+1, isPlain && b < utf8.RuneSelf
		}
	}
	return -1, false
}

// escapeLength gives the length of the escape with which some text begins, or zero if it is not valid.
func escapeLength(text []byte) int {
	if len(text) < 2 {
		return 0
	}
	switch text[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		var code [2]byte
		if n, _ := hex.Decode(code[:], text[2:min(len(text), 6)]); n == len(code) {
			return 6
		}
	}
	return 0
}

// endOfValue gives the position after the value that begins at i, or -1.
func endOfValue(data []byte, i int) int {
	// Each open bracket is a bit of inObject, the innermost lowest.
	var inObject uint64
	for depth := 0; ; {
		if inObject&1 != 0 {
			if i, _ = endOfString(data, i); i < 0 || i >= len(data) || data[i] != ':' {
				return -1
			}
			i++
		}
		if i+1 >= len(data) {
			return -1
		}
		switch b := data[i]; {
		case b == '"':
			i, _ = endOfString(data, i)
		case b != '{' && b != '[':
			i = endOfWord(data, i)
		case data[i+1] == b+2: // In ASCII, each closing bracket is two after its opening one.
			i += 2
		case depth == 64:
			return -1
		default:
			if i, depth, inObject = i+1, depth+1, inObject<<1; b == '{' {
				inObject |= 1
			}
			continue
		}
		for ; depth > 0 && uint(i) < uint(len(data)) && data[i] == "]}"[inObject&1]; depth-- {
			i, inObject = i+1, inObject>>1
		}
		if depth == 0 {
			return i
		}
		if uint(i) >= uint(len(data)) || data[i] != ',' {
			return -1
		}
		i++
	}
}

// endOfWord gives the position after the number, true, false or null that begins at i, or -1.
func endOfWord(data []byte, i int) int {
	end, onlyDigits := i, true
	for ; end < len(data) && data[end] != ',' && data[end] != '}' && data[end] != ']'; end++ {
		onlyDigits = onlyDigits && data[end]-'0' <= 9
	}
	switch word := data[i:end]; {
	case len(word) == 0:
	case onlyDigits && (word[0] != '0' || len(word) == 1), string(word) == "true", string(word) == "false", string(word) == "null":
		return end
	case (word[0] == '-' || word[0]-'0' <= 9) && word[len(word)-1]-'0' <= 9 && Valid(word):
		return end
	}
	return -1
}
