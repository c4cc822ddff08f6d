// Package unwrap finds audit events in whatever forwarders and log stores make of them.
//
// An apiserver's own output goes straight to package decode, and meets none of the guesswork here.
// Everything else is taken apart in three steps, each with its own word:
//
//   - A document is one JSON value at the top of the input. It may stand after a prefix, share its
//     line with others, or run over many lines. documents.go finds them.
//   - A record is a document, or an item of a document that is a list. It ought to be an event or
//     to hold events, so one that gives none is counted as skipped. records.go keeps that count.
//   - A wrapper is an object, array or string that is no event, but may hold some. Wrappers are not
//     known by name: search.go looks into all of them, and recognize.go says what is an event.
//
// For example, this line from a node's log is one document after a prefix:
//
//	node-1 {"logGroup":"/aws/eks/prod/cluster","logEvents":[{"message":"{\"verb\":\"delete\",…}"}]}
//
// The document is one record. It is no event, so it is a wrapper, and so are the array in it and
// that array's element. The string in "message" mentions a verb, so its text is read as an input of
// its own, and there the event is found. The outer wrapper gives the event the managed cluster
// "prod".
//
// The search never enters an event's own fields, where any client of the cluster can write. What a
// ConfigMap holds can therefore never pass for an event.
package unwrap

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/form"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// Limits on input. docs/inputs.md states them.
const (
	maxInflated    = 512 << 20 // what the gzip data in one request may decompress to
	maxDepth       = 32        // levels of a wrapper that are searched for events
	maxStringDepth = 4         // strings within strings that are searched
	maxListDepth   = 4         // lists within lists whose items are records
)

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// Read emits each wanted event in one request body or message, whatever its shape.
//
// A line or list item that is no readable event is skipped and counted. Read fails if a list is
// not valid JSON, if there is no event, EventList or empty list, if the input decompresses to too
// much (audit.ErrTooLarge) or if body fails. It may have emitted events by then.
func Read(body io.Reader, o decode.Options) (decode.Summary, error) {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	r := &Reader{events: decode.New(o), isRequest: true}
	err := r.readRequest(body, buffer[:0])
	return r.Close(), err
}

func (r *Reader) readRequest(body io.Reader, buffer []byte) error {
	in, err := lookahead.Open(body, buffer, r.limitInflated)
	if err != nil {
		return err
	}
	if decode.AtBatch(in) {
		return r.ReadAll(in)
	}
	head := bytes.Clone(in.Head(form.HeadSize))
	if reason := form.Unreadable(head); reason != "" {
		return errors.New(reason)
	}
	if rows := FromCSV(in); rows != nil {
		in = lookahead.New(rows, nil)
	}
	if err := r.ReadAll(in); err != nil {
		return err
	}
	stats := r.events.Stats()
	// A sender would only repeat an EventList that was refused, so one of bad events is accepted.
	if stats.Events > 0 || r.sawEventList || r.emptyLists > 0 && stats.Skipped == 0 {
		return nil
	}
	if r.sawLongString {
		return fmt.Errorf("%w: %s", audit.ErrTooLarge, stats.FirstSkip)
	}
	return NoEvents(cmp.Or(form.Guess(head), stats.FirstSkip))
}

// NoEvents is the error for an input without events. The reason is empty if the input is.
func NoEvents(reason string) error {
	return errors.New("no audit events: " + cmp.Or(reason, "the input is empty"))
}

// Reader finds the events in one input. It is for one goroutine.
type Reader struct {
	events *decode.Decoder
	// isRequest is set if the sender can be told of a failure and try again. A broken list then
	// fails the read, whereas in a file it is skipped.
	isRequest bool

	emptyLists    int
	sawEventList  bool
	sawLongString bool
	inflated      int64  // bytes decompressed
	lastInRecord  string // identifies the last event that was found in the record in hand
}

// NewFileReader returns a reader for a stretch of a file, which skips and counts all damage. It
// fails only if the file itself does. The reader takes over the decoder, and must be closed.
func NewFileReader(events *decode.Decoder) *Reader { return &Reader{events: events} }

// Close gives up the reader's memory, and returns what it has met.
func (r *Reader) Close() decode.Summary { return r.events.Close() }

// limitInflated counts what is read from a decompressor, and fails past the limit.
func (r *Reader) limitInflated(decompressor io.Reader) io.Reader {
	return lookahead.ReadFunc(func(p []byte) (int, error) {
		n, err := decompressor.Read(p)
		r.inflated += int64(n)
		if r.inflated > maxInflated {
			return 0, fmt.Errorf("%w: it decompresses to more than %d MiB", audit.ErrTooLarge, maxInflated>>20)
		}
		return n, err
	})
}
