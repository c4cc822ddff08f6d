package unwrap

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// This file finds the documents in an input. It works line by line, so that damage costs one line.
// Given
//
//	{"kind":"Event","verb":"delete",…}
//	node-1 {"verb":"delete",…}
//	{"verb":"delete","user":{…},"responseObject":{"items":[{"meta
//	E0301 something failed
//	{
//	  "log": "…"
//	}
//
// the first line is an apiserver's, and goes to package decode. The second is one document after a
// prefix. The third was cut short, and salvage.go keeps what is left of it. The fourth has no JSON,
// and damage.go skips it. The fifth begins a document that runs to the seventh.

const byteOrderMark = "\ufeff"

var (
	errNotJSON      = errors.New("not JSON")
	errTrailingText = errors.New("not valid JSON: text follows the value")
)

// ReadAll reads to the end of the input.
func (r *Reader) ReadAll(in *lookahead.Reader) error { return r.readAll(in, path{}) }

// ReadNext reads the documents that begin on the next line with any text, or skips that line. It
// returns false at the end of the input.
func (r *Reader) ReadNext(in *lookahead.Reader) (more bool, err error) { return r.readNext(in, path{}) }

func (r *Reader) readAll(in *lookahead.Reader, at path) error {
	for {
		if more, err := r.readNext(in, at); !more {
			return err
		}
	}
}

func (r *Reader) readNext(in *lookahead.Reader, at path) (more bool, err error) {
	// A log that was truncated under its writer begins with zero bytes.
	if _, ok := in.Skip(jsonwalk.Space + "\x00"); !ok {
		return false, inputError(in)
	}
	if string(in.Head(len(byteOrderMark))) == byteOrderMark {
		in.Discard(len(byteOrderMark))
		return true, nil
	}
	if !at.inString() {
		r.events.Line, r.events.Item = in.Line(), 0
	}
	before := r.events.Stats().Events
	err = r.readLine(in, at)
	if err != nil {
		err = r.skipDamage(in, at, err, r.events.Stats().Events > before)
	}
	return err == nil, err
}

// readLine chooses how to read what begins on the next line. The apiserver's own forms come first.
func (r *Reader) readLine(in *lookahead.Reader, at path) error {
	if at.inString() {
		return r.readOtherLine(in, at)
	}
	if r.events.ReadLine(in) {
		return nil
	}
	if decode.AtBatch(in) {
		r.sawEventList = true
		if err := r.events.ReadBatch(in); err != nil {
			return err
		}
		_, err := skipToNextDocument(in, "")
		return err
	}
	if length := listStart(in); length > 0 {
		return r.readList(in, length, at)
	}
	return r.readOtherLine(in, at)
}

// readOtherLine reads a line of any layout. It tries the cheapest way first.
func (r *Reader) readOtherLine(in *lookahead.Reader, at path) error {
	line, ok := peekLine(in)
	if !ok {
		return errNotJSON
	}
	if len(line.prefix) > 0 {
		at = at.within(line.prefix)
	}

	// Nearly every line is one whole object.
	if line.endsWith('}') {
		if valid, err := r.tryRecord(line.json, at); valid {
			if err == nil {
				in.Discard(line.length)
			}
			return err
		}
	}

	// A line that was cut must be known as such now, or it would take the next line for its missing value.
	cut, isCut := r.parseCutEvent(line.json)
	lacksValue := line.endsWith(':') && !at.inString()
	if !line.tooLong && (isCut || lacksValue) && !line.continues(in) {
		in.Discard(line.length)
		r.salvage(cut, line.hasBreak, at)
		return nil
	}

	// The document is long, or spans lines, or is one of several on its line.
	in.Discard(len(line.prefix))
	before := r.accounted()
	err := r.readDocuments(in, line.suffixStarts(), at)
	if err != nil && line.tooLong && isCut && r.accounted() == before {
		return r.salvageLongLine(in, cut, err, at)
	}
	return err
}

// readDocuments reads documents of any size and layout, until one ends its line or is followed by
// one of the characters in suffixStarts.
func (r *Reader) readDocuments(in *lookahead.Reader, suffixStarts string, at path) error {
	for {
		walk := jsonwalk.New(in, r.events.MaxString())
		raw, err := walk.Whole()
		if raw == nil {
			// The document is large or broken. If it is broken, the events before the break are still good.
			err = r.walkRecord(walk, at)
		}
		if err := walk.Close(err); err != nil {
			return err
		}
		// What follows is checked first. It tells a document from an object in the tail of a cut event.
		more, err := skipToNextDocument(in, suffixStarts)
		if err == nil && raw != nil {
			_, err = r.tryRecord(raw, at)
		}
		if err != nil || !more {
			return err
		}
	}
}

var commaAtLineEnd = regexp.MustCompile(`\A,\r?(\n|\z)`)

// skipToNextDocument moves past what follows a document, and reports whether another begins on the
// same line.
func skipToNextDocument(in *lookahead.Reader, suffixStarts string) (more bool, err error) {
	hasSuffix := bytes.ContainsAny(in.Head(1), suffixStarts)
	next, ok := in.Skip(" \t\r")
	switch {
	case !ok || next == '\n':
		return false, nil
	case next == '{' || next == '[':
		return true, nil
	case hasSuffix || commaAtLineEnd.Match(in.Head(3)):
		in.SkipLine()
		return false, nil
	}
	return false, errTrailingText
}
