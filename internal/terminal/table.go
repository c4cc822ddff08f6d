package terminal

import (
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	gap = "  "
	// minLastColumn is the least room in which a table's last column is wrapped.
	minLastColumn = 40
	// overflowIndent starts the further lines of a row that does not fit beside its neighbours.
	overflowIndent = "    "
)

// Table writes rows in columns. The last column is for prose, and is wrapped in the room that the
// others leave. If they leave too little, the columns that fit stay aligned, and the rest of each
// row goes on to indented lines.
func (p *Page) Table(header []string, rows [][]string) {
	rows = append([][]string{header}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], length(text.Plain(cell)))
		}
	}
	aligned, used := 0, 0
	for aligned < len(header)-1 && used+widths[aligned]+len(gap) <= p.width {
		used += widths[aligned] + len(gap)
		aligned++
	}
	lastFits := aligned == len(header)-1 && p.width-used >= min(widths[aligned], minLastColumn)
	for _, row := range rows {
		var start strings.Builder
		for i, cell := range row[:aligned] {
			cell = text.Plain(cell)
			start.WriteString(cell + strings.Repeat(" ", widths[i]-length(cell)) + gap)
		}
		rest := strings.TrimSpace(strings.Join(row[aligned:], gap))
		switch {
		case length(text.Plain(rest)) <= p.width-used:
			p.Line(start.String() + rest)
		case lastFits:
			p.Wrap(start.String(), rest)
		case aligned == 0:
			p.Hang("", overflowIndent, rest)
		default:
			p.Line(start.String())
			p.Wrap(overflowIndent, rest)
		}
	}
}
