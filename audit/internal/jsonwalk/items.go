package jsonwalk

import (
	"bytes"
	"errors"
	"io"

	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// Space is JSON's white space.
const Space = " \t\r\n"

// ItemReader reads the items of a long array of objects that are alike, faster than Elements can.
//
// To find where an item ends costs as much as to decode it, so ItemReader guesses that the next
// item begins with the same name as this one. In
//
//	[{"level":"Metadata","user":{"username":"ann"}},{"level":"Request"}]
//
// it searches for the next `,{"level":`, and hands the text before that to Try. Decoding checks the
// guess, because text that begins an object is valid JSON only if it stops at that object's end.
// After a wrong guess, the item is read by Exact.
type ItemReader struct {
	MaxString int
	// Begin is called before each item.
	Begin func()
	// Quick, if set, comes first. It reads the item with which some text begins and gives its length, or does nothing and gives zero.
	Quick func(text []byte) (length int)
	// Try reads text as the item if it is valid JSON, and does nothing if it is not.
	Try func(text []byte) (valid bool, err error)
	// Exact reads the item where there was no guess, or a wrong one.
	Exact func(*Decoder) error

	prefix       []byte // how the items begin
	hits, misses int
}

// Read reads from the first item of an array up to its closing bracket, which it leaves in in.
func (r *ItemReader) Read(in *lookahead.Reader) error {
	for {
		if _, ok := in.Skip(Space); !ok {
			return Break{io.ErrUnexpectedEOF, 0}
		}
		r.Begin()
		if err := r.item(in); err != nil {
			return err
		}
		line := in.Line()
		switch next, ok := in.Skip(Space); {
		case next == ',':
			in.Discard(1)
			continue
		case next == ']':
			return nil
		case in.Line() > line:
			in.Unread([]byte("\n")) // the next line may be sound
		case ok:
			return Break{errors.New("not valid JSON: no comma after a list item"), 0}
		}
		return Break{io.ErrUnexpectedEOF, 0}
	}
}

func (r *ItemReader) item(in *lookahead.Reader) error {
	if r.Quick != nil {
		const usualItem = 4 << 10
		text := in.Peek(usualItem)
		if length := r.Quick(text[:min(len(text), MaxWhole)]); length > 0 {
			r.hits++
			in.Discard(length)
			return nil
		}
	}
	if text := r.guess(in); text != nil {
		if valid, err := r.Try(text); valid {
			r.hits++
			in.Discard(len(text))
			return err
		}
	}
	r.misses++
	d := New(in, r.MaxString)
	return d.Close(r.Exact(d))
}

// guess returns the text before the next comma that is followed by this item's prefix. If there is
// none, it takes this for the last item. It returns nil if it has no guess.
func (r *ItemReader) guess(in *lookahead.Reader) []byte {
	if r.misses > 4+r.hits/4 { // Wrong guesses cost more than right ones save.
		return nil
	}
	if head := in.Head(48); len(r.prefix) == 0 || !bytes.HasPrefix(head, r.prefix) {
		r.prefix = append(r.prefix[:0], prefixOf(head)...)
	}
	for from := 1; len(r.prefix) > 0; {
		data, next := in.Find(r.prefix, from, MaxWhole)
		if next < 0 {
			return lastItem(data)
		}
		end := next - 1
		for end > 0 && data[end] <= ' ' {
			end--
		}
		if data[end] == ',' {
			return data[:end]
		}
		from = next + 1
	}
	return nil
}

// lastItem returns the text before the "]}" that ends data, or nil. Most batches have few items, so
// it matters that their last one is as cheap as the others.
func lastItem(data []byte) []byte {
	text, found := bytes.CutSuffix(bytes.TrimRight(data, Space), []byte("]}"))
	if !found {
		return nil
	}
	return text
}

// prefixOf returns an object's text up to its first colon, or nil. If the name is "kind", it adds the
// value's first letter, because the lists inside Kubernetes objects are full of other kinds.
func prefixOf(head []byte) []byte {
	name, _, ok := bytes.Cut(head, []byte(":"))
	switch {
	case !ok || head[0] != '{':
		return nil
	case bytes.HasSuffix(name, []byte(`"kind"`)):
		return head[:min(len(name)+len(`: "E`), len(head))]
	}
	return head[:len(name)+1]
}

// Items reads the next value, an array that is a member of an object, with r.
func (d *Decoder) Items(r ItemReader) error {
	depth := d.dec.StackDepth()
	start := d.madeUpStart(depth)
	d.giveBack()
	d.in.Skip(Space + ":")
	d.in.Discard(len("["))
	if next, _ := d.in.Skip(Space); next != ']' {
		r.MaxString = d.maxString
		if err := r.Read(d.in); err != nil {
			return err
		}
	}
	// The array's closing bracket is still in the input, so the decoder sees an empty array.
	return d.resume(start + "[")
}
