package report

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
)

var (
	// markdownSigns can start emphasis, code, a link, a table cell, a heading or a formula.
	markdownSigns = regexp.MustCompile("[\\\\`*_\\[\\]|~#$]")
	// bareLink finds the sign by which a renderer would take a bare address for a link.
	bareLink    = regexp.MustCompile(`(?i)(www)(\.)|(\w)(://)`)
	htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

// escapeMarkdown makes s read as plain text, on one line, anywhere after the start of a line.
func escapeMarkdown(s string) string {
	s = markdownSigns.ReplaceAllString(text.Plain(s), `\$0`)
	return htmlEscaper.Replace(bareLink.ReplaceAllString(s, `$1$3\$2$4`))
}

// markdown writes a document. Its methods escape every string but a format.
type markdown struct{ *bufio.Writer }

func newMarkdown(w io.Writer) markdown { return markdown{bufio.NewWriter(w)} }

// linef writes a line in which each %s of the format stands for a value.
func (m markdown) linef(format string, values ...string) {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = escapeMarkdown(value)
	}
	fmt.Fprintf(m, format+"\n", escaped...)
}

func (m markdown) section(title string) { m.linef("\n## %s\n", title) }

func (m markdown) table(header []string, rows [][]string) {
	format := "|" + strings.Repeat(" %s |", len(header))
	m.linef(format, header...)
	m.linef("|" + strings.Repeat("---|", len(header)))
	for _, row := range rows {
		m.linef(format, row...)
	}
}

// command writes a command as a code block within a list item. The fence is longer than any in the command.
func (m markdown) command(command string) {
	fence := "```"
	for strings.Contains(command, fence) {
		fence += "`"
	}
	fmt.Fprintf(m, "  %ssh\n  %s\n  %s\n", fence, text.Plain(command), fence)
}
