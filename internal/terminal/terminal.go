// Package terminal lays text out so that it fits a terminal. Nothing is ever cut off: what is too long
// goes on to further lines. All text passes through text.Plain, so none of it can move the cursor.
package terminal

import (
	"bufio"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	// usualWidth is used for a pipe or a file.
	usualWidth = 120
	minWidth   = 40
)

// Page writes lines of a limited width. It remembers the first error, which Flush returns.
type Page struct {
	out   *bufio.Writer
	width int
}

// NewPage takes its width from $COLUMNS, or else from standard output if that is a terminal.
func NewPage(w io.Writer) *Page {
	width := usualWidth
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		width = columns
	} else if columns, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && columns > 0 {
		width = columns
	}
	return &Page{out: bufio.NewWriter(w), width: max(width, minWidth)}
}

// Flush writes what is buffered.
func (p *Page) Flush() error { return p.out.Flush() }

// Line writes one line and never wraps it, so that a command can be copied whole.
func (p *Page) Line(s string) {
	_, _ = p.out.WriteString(strings.TrimRight(text.Plain(s), " ") + "\n") // Flush returns the error.
}

// Wrap writes s after a prefix. Further lines are indented as far as the prefix is long.
func (p *Page) Wrap(prefix, s string) {
	p.Hang(prefix, strings.Repeat(" ", length(text.Plain(prefix))), s)
}

// Hang writes s with one prefix on its first line, and another on the rest.
func (p *Page) Hang(first, rest, s string) {
	room := p.width - max(length(text.Plain(first)), length(rest))
	for _, line := range wrap(text.Plain(s), max(room, minWidth/2)) {
		p.Line(first + line)
		first = rest
	}
}

// wrap breaks s at spaces. Only a word that is longer than a whole line is broken within.
func wrap(s string, width int) []string {
	var lines []string
	rest := []rune(s)
	for len(rest) > width {
		end := width
		for end > 0 && rest[end] != ' ' {
			end--
		}
		if end == 0 {
			end = width
		}
		lines = append(lines, strings.TrimRight(string(rest[:end]), " "))
		for rest = rest[end:]; len(rest) > 0 && rest[0] == ' '; {
			rest = rest[1:]
		}
	}
	if len(rest) > 0 || len(lines) == 0 {
		lines = append(lines, string(rest))
	}
	return lines
}

func length(s string) int { return utf8.RuneCountInString(s) }
