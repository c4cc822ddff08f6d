package unwrap

import (
	"bytes"
	"regexp"

	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// maxPrefix is how much text may stand before the JSON on a line.
const maxPrefix = 1024

// A line is what can be seen of the next line without consuming it. Its slices are valid until the
// input is next read.
type line struct {
	prefix []byte // the text before the JSON, such as a node's name or a time
	json   []byte // from the start of the JSON to the end of what was seen, without trailing space
	length int    // of all that was seen
	// tooLong is set if only the line's first 256 KiB were seen.
	tooLong bool
	// hasBreak is set if a line break was seen. The last line of an input may have none.
	hasBreak bool
}

// peekLine looks at the next line, which must not be blank. It returns false if the line has no JSON.
func peekLine(in *lookahead.Reader) (line, bool) {
	text, end := in.Find([]byte("\n"), 0, jsonwalk.MaxWhole)
	if end >= 0 {
		text = text[:end]
	}
	start := jsonStart(text)
	if start < 0 {
		return line{}, false
	}
	return line{
		prefix: bytes.Clone(text[:start]), json: bytes.TrimRight(text[start:], jsonwalk.Space), length: len(text),
		tooLong: end < 0 && len(text) >= jsonwalk.MaxWhole, hasBreak: end >= 0,
	}, true
}

// endsWith reports whether all of the line was seen, and its last character is c.
func (l line) endsWith(c byte) bool { return !l.tooLong && l.json[len(l.json)-1] == c }

// continuation matches a line break after which an indented document goes on.
var continuation = regexp.MustCompile(`\A\n[ \t",\]}]`)

// continues reports whether the line after this one belongs to the same document.
func (l line) continues(in *lookahead.Reader) bool {
	return continuation.Match(in.Head(l.length + 2)[l.length:])
}

// fluentBitPrefix matches the start of a line of Fluent Bit's file output: TAG: [TIME, RECORD].
var fluentBitPrefix = regexp.MustCompile(`\A(\[\d+\] )?[\w.-]+: \[[\d.]+, \z`)

// suffixStarts returns the characters with which text after the JSON may begin. Only a line with
// a prefix may have such text, because its JSON may be one column of several.
func (l line) suffixStarts() string {
	switch {
	case len(l.prefix) == 0:
		return ""
	case fluentBitPrefix.Match(l.prefix):
		return "]"
	}
	return " \t"
}

// arrayStart tells a JSON array from a prefix such as [pod/kube-apiserver].
var arrayStart = regexp.MustCompile(`\A\[\s*([\[\]{"]|\z)`)

// jsonStart returns where a line's JSON begins, after any node name, file name or time, or -1.
func jsonStart(line []byte) int {
	if line[0] == '{' || line[0] == '"' || line[0] == '[' && arrayStart.Match(line) {
		return 0
	}
	start := bytes.Index(line[:min(len(line), maxPrefix)], []byte(`{"`))
	if spaced := bytes.Index(line[:min(len(line), maxPrefix)], []byte(`{ "`)); spaced >= 0 && (start < 0 || spaced < start) {
		start = spaced
	}
	if start < 0 || bytes.Contains(line[:start], []byte(`":`)) || bytes.HasPrefix(line[start:], []byte(`{""`)) {
		return -1 // This is the tail of an event that was cut, or CSV.
	}
	return start
}
