package unwrap

import (
	"bytes"
	"errors"
	"io"
	"regexp"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// Log services cut long lines, and the long lines are the large deletions. An event says who did
// what before its bodies begin, so
//
//	{"verb":"deletecollection","user":{…},"objectRef":{…},"responseObject":{"items":[{"me[Truncated...]
//
// is still worth having. It is delivered with the members that came whole before the cut.

// cutEvent is what is left of an event that was cut short.
type cutEvent struct {
	fields *decode.Fields
	cutIn  string // the name of the last member that was begun
}

// maxCutMark is the longest mark that is known by cutMark.
const maxCutMark = 48

// cutMark is what providers put in place of the rest.
var cutMark = regexp.MustCompile(`(?i)[ .…]*[\[<(]? ?truncated[\w .…]*[\]>)]?[.…]*\z|(\.\.\.|…)\z`)

// parseCutEvent reports whether text is the beginning of an event, valid as far as it goes.
func (r *Reader) parseCutEvent(text []byte) (cutEvent, bool) {
	tail := max(len(text)-maxCutMark, 0)
	if mark := cutMark.FindIndex(text[tail:]); mark != nil {
		text = text[:tail+mark[0]]
	}
	cut := cutEvent{fields: r.events.NewFields()}
	walk := jsonwalk.Over(text)
	if walk.Kind() != '{' {
		return cut, false
	}
	hasID := false
	err := walk.Members(func(name string) error {
		cut.cutIn = name
		hasID = hasID || name == "auditID"
		return keepField(cut.fields, walk, name)
	})
	return cut, errors.Is(err, io.ErrUnexpectedEOF) && (hasID || cut.fields.HasVerb)
}

// salvage delivers what is left of an event if that says who did what, and counts it as skipped
// if not. hasBreak says that a line break came after the cut.
func (r *Reader) salvage(cut cutEvent, hasBreak bool, at path) {
	// A wrapper that is whole shows that the cut was made on purpose, and so does the end of a line
	// that had reached the large fields. Any other line is damaged, or still being written.
	inLargeField := cut.cutIn == "requestObject" || cut.cutIn == "responseObject" || cut.cutIn == "annotations"
	onPurpose := at.inString() || hasBreak && inLargeField
	if !onPurpose || !cut.fields.HasVerb || !cut.fields.HasUser {
		r.events.Skip(jsonwalk.Reason(io.ErrUnexpectedEOF))
		return
	}
	if !at.inString() {
		r.lastInRecord = ""
	}
	// The timestamps come last in an event, so they are usually lost. The wrapper's time is the
	// next best, and then the last time that was met.
	at.fallbackTime = r.events.Recent
	r.take(cut.fields.Object(), cut.fields.Bodies, at)
}

// salvageLongLine deals with a long line that began as an event, and then could not be read to its
// end. If it broke at its very end, it was cut, and its beginning is salvaged. Otherwise the error is returned.
func (r *Reader) salvageLongLine(in *lookahead.Reader, cut cutEvent, err error, at path) error {
	if in.Err() != nil {
		return err
	}
	broken, _ := errors.AsType[jsonwalk.Break](err)
	reach := broken.Offset + maxCutMark
	rest := in.Head(reach)
	hasBreak := bytes.Contains(rest, []byte("\n"))
	if !hasBreak && len(rest) == reach {
		return err
	}
	r.salvage(cut, hasBreak, at)
	skipRestOfDocument(in)
	return nil
}
