package terminal

import (
	"strconv"
	"strings"
	"testing"
)

func TestATableFitsAnyWidthAndLosesNothing(t *testing.T) {
	header := []string{"WHO", "OBJECT", "HOW"}
	rows := [][]string{
		{"alice@example.com", "pods/web-57c65df45-g6ffv", "by the garbage collector, after a deployment was deleted"},
		{"bob\x1b[2J", "secrets/" + strings.Repeat("x", 50), "directly"},
	}
	squeeze := strings.NewReplacer(" ", "", "\n", "")
	var whole string
	for width := 200; width >= minWidth; width-- {
		t.Setenv("COLUMNS", strconv.Itoa(width))
		var out strings.Builder
		page := NewPage(&out)
		page.Table(header, rows)
		if err := page.Flush(); err != nil {
			t.Fatal(err)
		}
		if whole == "" {
			whole = out.String()
		}
		if squeeze.Replace(out.String()) != squeeze.Replace(whole) || strings.Contains(out.String(), "\x1b") {
			t.Fatalf("at %d columns the text changed:\n%s", width, &out)
		}
		for line := range strings.SplitSeq(out.String(), "\n") {
			if length(line) > width {
				t.Fatalf("at %d columns a line is too long: %s", width, line)
			}
		}
	}
	if lines := strings.Split(whole, "\n"); len(lines) != 4 || strings.Index(lines[0], "HOW") != strings.Index(lines[2], "directly") {
		t.Errorf("a wide table is not aligned:\n%s", whole)
	}
}
