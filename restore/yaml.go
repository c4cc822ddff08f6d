package restore

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// YAML is written here and not by a library, for two reasons. The library changes some strings, such as
// one that holds U+0085, and a manifest must be exact. It also takes hundreds of times a body's size in memory.

const (
	// maxIndent is where nesting goes on in one line, since indentation grows with the square of the depth.
	maxIndent = 60
	// maxSimpleKey is the length from which YAML wants a question mark before a key.
	maxSimpleKey = 1000
)

var (
	// isPlain matches the strings that need no quotes, unless they are among yamlWords. One that
	// starts with a digit is plain only if it is a quantity, which no number or date looks like.
	isPlain   = regexp.MustCompile(`^([A-Za-z/]([\w./@=-]|:[\w/]| [\w/])*|\d+([KMGTP]i|[mkMGs]))$`).MatchString
	yamlWords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// appendYAML writes a document that kubectl reads back exactly.
func appendYAML(to []byte, d document) []byte { return appendMembers(to, d, 0, false) }

// appendMembers writes a member to a line. With inItem, the first goes on the current line, after a dash.
func appendMembers(to []byte, members map[string]any, indent int, inItem bool) []byte {
	for i, key := range slices.Sorted(maps.Keys(members)) {
		if i > 0 || !inItem {
			to = appendIndent(to, indent)
		}
		start := len(to)
		if to = appendString(to, key); len(to)-start >= maxSimpleKey {
			to = appendIndent(append(slices.Insert(to, start, '?', ' '), '\n'), indent)
		}
		to = appendValue(append(to, ':'), members[key], indent, false)
	}
	return to
}

// appendValue writes what follows a colon or a dash, up to the end of its last line.
func appendValue(to []byte, value any, indent int, inItem bool) []byte {
	if d, ok := value.(document); ok {
		value = map[string]any(d)
	}
	switch v := value.(type) {
	case map[string]any:
		if len(v) > 0 && indent < maxIndent && inItem {
			return appendMembers(append(to, ' '), v, indent+2, true)
		} else if len(v) > 0 && indent < maxIndent {
			return appendMembers(append(to, '\n'), v, indent+2, false)
		}
	case []any:
		if len(v) > 0 && indent < maxIndent && !inItem {
			to = append(to, '\n')
			for _, item := range v {
				to = appendValue(append(appendIndent(to, indent), '-'), item, indent, true)
			}
			return to
		}
	case string:
		if fitsBlock(v) {
			return appendBlock(to, v, indent+2)
		}
		return append(appendString(append(to, ' '), v), '\n')
	}
	return append(appendFlow(append(to, ' '), value), '\n')
}

// appendFlow writes any value on one line.
func appendFlow(to []byte, value any) []byte {
	switch v := value.(type) {
	case document:
		return appendFlow(to, map[string]any(v))
	case map[string]any:
		to = append(to, '{')
		for i, key := range slices.Sorted(maps.Keys(v)) {
			if i > 0 {
				to = append(to, ", "...)
			}
			start := len(to)
			if to = strconv.AppendQuoteToGraphic(to, key); len(to)-start >= maxSimpleKey {
				to = slices.Insert(to, start, '?', ' ')
			}
			to = appendFlow(append(to, ": "...), v[key])
		}
		return append(to, '}')
	case []any:
		to = append(to, '[')
		for i, item := range v {
			if i > 0 {
				to = append(to, ", "...)
			}
			to = appendFlow(to, item)
		}
		return append(to, ']')
	case string:
		return strconv.AppendQuoteToGraphic(to, v)
	case json.Number:
		return append(to, v...)
	case nil:
		return append(to, "null"...)
	}
	return fmt.Append(to, value) // a bool or an integer
}

// appendString relies on Go's escapes all meaning the same in YAML, given valid UTF-8.
func appendString(to []byte, s string) []byte {
	// Most strings are one word, and the pattern takes far longer to say so.
	isWord := s != "" && !strings.ContainsFunc(s, func(r rune) bool { return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') })
	if (isWord || isPlain(s)) && (len(s) > len("false") || !slices.Contains(yamlWords, strings.ToLower(s))) {
		return append(to, s...)
	}
	return strconv.AppendQuoteToGraphic(to, s)
}

// fitsBlock reports whether a string is some lines that can be written as they are, such as a config file.
func fitsBlock(s string) bool {
	return strings.Contains(s, "\n") && !unicode.IsSpace(rune(s[0])) && !strings.HasSuffix(s, "\n\n") &&
		!strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) })
}

func appendBlock(to []byte, s string, indent int) []byte {
	s, endsLine := strings.CutSuffix(s, "\n")
	if to = append(to, " |"...); !endsLine {
		to = append(to, '-')
	}
	for line := range strings.SplitSeq(s, "\n") {
		if to = append(to, '\n'); line != "" {
			to = append(appendIndent(to, indent), line...)
		}
	}
	return append(to, '\n')
}

func appendIndent(to []byte, indent int) []byte {
	for range indent {
		to = append(to, ' ')
	}
	return to
}
