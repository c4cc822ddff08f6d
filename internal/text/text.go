// Package text makes words that a client chose safe to keep and to show.
package text

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Cut returns a copy of s as valid UTF-8 of at most limit bytes, ending in "…" if it was cut.
func Cut(s string, limit int) string {
	if !utf8.ValidString(s) { // Checking is several times quicker than mending.
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	if len(s) <= limit {
		return strings.Clone(s)
	}
	end := max(limit-len("…"), 0)
	for end > 0 && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + "…"
}

// Plain escapes whatever could move a terminal's cursor, start a line or reverse the text.
func Plain(s string) string {
	ascii := 0 // Most text is all printable ASCII, which is far quicker to check.
	for ascii < len(s) && ' ' <= s[ascii] && s[ascii] <= '~' {
		ascii++
	}
	if rest := s[ascii:]; utf8.ValidString(rest) && !strings.ContainsFunc(rest, unprintable) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unprintable(r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Lines is Plain for text whose line breaks are our own.
func Lines(s string) string {
	lines := strings.Split(s, "\n")
	for i := range lines {
		lines[i] = Plain(lines[i])
	}
	return strings.Join(lines, "\n")
}

func unprintable(r rune) bool { return !unicode.IsGraphic(r) }

var shellWord = regexp.MustCompile(`^[A-Za-z0-9_@%+:,./-][A-Za-z0-9_@%+=:,./-]*$`)

// Shell quotes s as one word of a POSIX shell, which no program takes for a flag.
func Shell(s string) string { return quote(Operand(s)) }

// Operand escapes a leading dash, since quotes alone would still hand it to a program as a flag.
func Operand(s string) string {
	if strings.HasPrefix(s, "-") {
		return `\` + s
	}
	return s
}

// Command writes a call of a program for a POSIX shell.
func Command(program string, args []string) string {
	words := []string{program}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ")
}

func quote(s string) string {
	if shellWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(Plain(s), "'", `'\''`) + "'"
}

// Glob reports whether s matches pattern, in which * stands for any run of characters.
func Glob(pattern, s string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == s
	}
	s, ok := strings.CutPrefix(s, head)
	for ok {
		head, rest, wild = strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(s, head)
		}
		_, s, ok = strings.Cut(s, head)
	}
	return false
}

// GlobAny reports whether s matches one of the patterns. No patterns match everything.
func GlobAny(patterns []string, s string) bool {
	for _, p := range patterns {
		if Glob(p, s) {
			return true
		}
	}
	return len(patterns) == 0
}
