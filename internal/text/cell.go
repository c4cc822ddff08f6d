package text

import "strings"

// Cell makes s safe as a cell of a CSV file. A spreadsheet would run a cell that starts like a
// formula, so such a cell gets a leading apostrophe. Some spreadsheets split cells at semicolons
// and pay no heed to our quotes, so a formula after a semicolon gets one too.
func Cell(s string) string {
	parts := strings.Split(Plain(s), ";")
	for i, part := range parts {
		if start := strings.TrimLeft(part, ` "`); start != "" && strings.ContainsRune("=+-@＝＋－＠", []rune(start)[0]) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
