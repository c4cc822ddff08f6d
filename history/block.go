package history

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// A block packs deletions, with what they share said once:
//
//	block    format flags newest count(shared) shared... row...
//	row      time request cause party finalizers explanation version auditID count(objects) object...
//	object   namespace name
//
// Numbers are varints, times microseconds, and strings a length and bytes. A row's time is
// relative to the row before. Its request, cause, party, finalizers, explanation and namespaces are
// indexes into the shared strings, and all but the last are themselves packed lists. For its version, see
// versionOf. Names stand as they
// are, so that a search for one can pass over a block without decoding it.
//
// Rows of format 2 have no explanation and no version. Those of format 1 have no party and no finalizers either.
const (
	blockFormat = 3
	// flagUnknown marks a block with a deletecollection whose list is unknown, which any name may match.
	flagUnknown = 1
	// pieceObjects keeps a row well below the size of a message.
	pieceObjects = 100
)

// The order of these fields is part of the format.

func requestFields(d *rules.Deletion) [10]*string {
	a := &d.Actor
	return [...]*string{&d.Group, &d.Resource, &d.Namespace, &d.Verb, &d.Selector, (*string)(&d.Outcome),
		&a.User, &a.Impersonated, &a.UserAgent, &a.SourceIP}
}

func causeFields(c *alert.Cause) [11]*string {
	return [...]*string{&c.User, &c.Impersonated, &c.UserAgent, &c.SourceIP, &c.Verb, &c.Resource,
		&c.Namespace, &c.Name, &c.AuditID, (*string)(&c.Certainty), &c.Text}
}

// Pieces yields the deletions with long lists of objects split, so that a block can end between any two.
// A piece is valid only until the next is yielded.
func Pieces(deletions []rules.Deletion) iter.Seq[*rules.Deletion] {
	return func(yield func(*rules.Deletion) bool) {
		var piece rules.Deletion
		for _, piece = range deletions {
			for rest, first := piece.Objects, true; first || len(rest) > 0; first = false {
				n := min(len(rest), pieceObjects)
				if piece.Objects, rest = rest[:n], rest[n:]; !yield(&piece) {
					return
				}
			}
		}
	}
}

// Block builds a block. Its zero value is empty.
type Block struct {
	packer
	flags  byte
	time   int64
	newest int64
	// Rows come in runs with one explanation, which is packed only once.
	explained *incident.Explanation
	packed    []byte
}

// Reset empties the block, but keeps its memory for the rows to come.
func (b *Block) Reset() {
	clear(b.shared.index)
	*b = Block{packer: packer{shared: stringTable{data: b.shared.data[:0], index: b.shared.index}, rows: b.rows[:0], scratch: b.scratch}}
}

// Add appends a deletion.
func (b *Block) Add(d *rules.Deletion) {
	at := d.Time.UnixMicro()
	if len(b.rows) == 0 || at > b.newest {
		b.newest = at
	}
	b.rows, b.time = binary.AppendVarint(b.rows, at-b.time), at

	for _, field := range requestFields(d) {
		b.scratch = appendString(b.scratch, *field)
	}
	b.scratch = appendExtra(b.scratch, d.Actor.Extra)
	b.share()

	b.shareCause(d.Cause, nil)
	b.shareCause(d.Party, d.PartyExtra)
	b.shareList(d.Finalizers...)
	if d.Explanation != b.explained {
		b.explained, b.packed = d.Explanation, appendExplanation(b.packed[:0], d.Explanation)
	}
	b.scratch = append(b.scratch, b.packed...)
	b.share()
	b.rows = binary.AppendUvarint(b.rows, uint64(versionOf(d)))

	b.rows = binary.AppendUvarint(appendString(b.rows, d.AuditID), uint64(len(d.Objects)))
	if len(d.Objects) == 0 {
		b.flags |= flagUnknown
	}
	for _, object := range d.Objects {
		if object.Namespace != d.Namespace {
			b.scratch = append(b.scratch, object.Namespace...)
		}
		b.share()
		b.rows = appendString(b.rows, object.Name)
	}
}

func (b *Block) shareCause(c *alert.Cause, extra map[string]string) {
	if c != nil {
		b.scratch = binary.AppendVarint(b.scratch, c.Time.UnixMicro())
		for _, field := range causeFields(c) {
			b.scratch = appendString(b.scratch, *field)
		}
		b.scratch = appendExtra(b.scratch, extra)
	}
	b.share()
}

// appendExtra writes keys and values in turn. They take up the rest of their shared string.
func appendExtra(data []byte, extra map[string]string) []byte {
	if len(extra) == 0 {
		return data
	}
	keys := make([]string, 0, 8) // So few stay on the stack.
	for key := range extra {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		data = appendString(appendString(data, key), extra[key])
	}
	return data
}

// Bytes encodes the block.
func (b *Block) Bytes() []byte {
	return b.after(binary.AppendVarint([]byte{blockFormat, b.flags}, b.newest))
}
