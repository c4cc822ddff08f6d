package jsonview

import (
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

// Value reads the named member if that comes next. The result is valid until room is used again.
func (c *Cursor) Value(name string, room *Room) Value {
	if !c.Member(name) {
		return Value{}
	}
	// Anything deeper is left to a decoder, which knows the limit for the text as a whole.
	const maxDepth = 64
	start := c.at
	if c.at, room.jumps = scan(c.data, start, maxDepth, room.jumps[:0]); c.at < 0 {
		c.fail()
		return Value{}
	}
	return Value{c.data[start:c.at:c.at], room.jumps}
}
