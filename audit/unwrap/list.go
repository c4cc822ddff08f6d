package unwrap

import (
	"bytes"
	"regexp"

	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// listHead matches an EventList or an array up to its first item, if that is an object.
var listHead = regexp.MustCompile(`\A(\{\s*(("kind":\s*"EventList"|"apiVersion":\s*"[\w./]*"|"metadata":\s*\{\}),\s*)*"items":\s*)?\[\s*\{`)

// listStart returns how many bytes come before the first item of the list that begins next in the
// input, or 0 if there is none that readList may read.
func listStart(in *lookahead.Reader) int {
	head := in.Head(256)
	if head[0] != '[' && !bytes.Contains(head, []byte(`"items":`)) {
		return 0
	}
	start := listHead.Find(head)
	if start == nil || bytes.IndexByte(start, '\f') >= 0 { // A form feed is space to a regexp, and not to JSON.
		return 0
	}
	length := len(start) - len("{")
	if bytes.Contains(start, []byte(`"EventList"`)) {
		return length
	}
	// A small list that does not name its kind may be part of a body, in the tail of a cut event.
	// That shows only in what follows it, so it must not be read item by item.
	if _, err := jsonwalk.Over(in.Head(jsonwalk.MaxWhole)).Whole(); err == nil {
		return 0
	}
	return length
}

// readList reads a list whose first item comes after startLength bytes. It finds the same events as
// readDocuments would, but faster.
func (r *Reader) readList(in *lookahead.Reader, startLength int, at path) error {
	start := bytes.Clone(in.Head(startLength))
	in.Discard(startLength)
	items := jsonwalk.ItemReader{
		MaxString: r.events.MaxString(),
		Begin:     func() { r.events.Line, r.events.Item = in.Line(), r.events.Item+1 },
		Try:       func(raw []byte) (bool, error) { return r.tryRecord(raw, at.intoList()) },
		Exact:     func(walk *jsonwalk.Decoder) error { return r.readRecord(walk, at.intoList()) },
	}
	if err := items.Read(in); err != nil {
		return err
	}
	// With its items gone, what is left of the list is a document like any other.
	in.Unread(start)
	return r.readDocuments(in, "", at)
}
