package unwrap

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// The clouds' consoles download a query's results as CSV. Each row becomes one line of JSON, which
// is then searched like any wrapper. So
//
//	@timestamp,@log,@message
//	2026-03-01 12:00:00.000,111122223333:/aws/eks/prod/cluster,"{""verb"":""delete"",…}"
//
// is read as
//
//	{"@timestamp":"2026-03-01 12:00:00.000","@log":"111122223333:/aws/eks/prod/cluster","@message":"{\"verb\":\"delete\",…}"}

const (
	// csvHead is how far into a file its first cell of JSON must begin.
	csvHead = 256 << 10
	// maxRow bounds the memory for one row. A quote that is never closed makes a row of all that follows.
	maxRow = 64 << 20
)

// jsonCell is how a quoted cell begins that holds a JSON object. No valid JSON has this in it.
var jsonCell = regexp.MustCompile(`(?m)(?:^(?:\x{feff})?|([,;\t]) ?)"\{\s*""[\w@]`)

// FromCSV gives the rows of a CSV file as JSON lines, or nil if the input is no CSV with JSON in
// its cells. Each row stays on its line, so that a report of damage names the right one.
func FromCSV(in *lookahead.Reader) io.Reader {
	if first := bytes.TrimLeft(in.Head(16), byteOrderMark+jsonwalk.Space); len(first) > 0 && (first[0] == '{' || first[0] == '[') {
		return nil // This spares nearly every input the search.
	}
	head := in.Head(csvHead)
	cell := jsonCell.FindSubmatchIndex(head)
	if cell == nil {
		return nil
	}
	t, endsLinesWithCR := &table{line: 1}, !bytes.Contains(head, []byte("\n"))
	t.rows = csv.NewReader(lookahead.ReadFunc(func(p []byte) (int, error) {
		if t.given-t.rows.InputOffset() > maxRow {
			return 0, fmt.Errorf("%w: the row after line %d has over %d MiB, so the rest of the file was not read", audit.ErrTooLarge, t.line, maxRow>>20)
		}
		n, err := in.Read(p)
		t.given += int64(n)
		if endsLinesWithCR { // as Excel's "CSV (Macintosh)" does
			copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
		}
		return n, err
	}))
	t.rows.Comma, t.rows.FieldsPerRecord = separator(head, cell), -1
	t.rows.TrimLeadingSpace = t.rows.Comma != '\t'
	if bytes.HasPrefix(head, []byte(byteOrderMark)) {
		in.Discard(len(byteOrderMark))
	}
	return t
}

var afterCell = regexp.MustCompile(`\}\s*"([,;\t\r\n])[^"]`)

// separator is the character before the first cell of JSON, or else the one after it.
func separator(head []byte, cell []int) rune {
	if cell[2] >= 0 {
		return rune(head[cell[2]])
	}
	if after := afterCell.FindSubmatch(head[cell[1]:]); after != nil && after[1][0] != '\r' && after[1][0] != '\n' {
		return rune(after[1][0])
	}
	return ','
}

// table reads a CSV file as JSON lines.
type table struct {
	rows  *csv.Reader
	given int64 // bytes that rows has read
	// header is the fullest row before the first that holds JSON, since a title may come above it.
	header []string
	begun  bool // a row has held JSON
	out    bytes.Buffer
	line   int // of the end of out
}

func (t *table) Read(p []byte) (int, error) {
	for t.out.Len() == 0 {
		row, err := t.rows.Read()
		damage, damaged := errors.AsType[*csv.ParseError](err)
		switch {
		case damaged:
			if t.begun {
				t.write(damage.StartLine, []byte(`"a damaged row, which is counted as skipped"`))
			}
		case err != nil:
			return 0, err
		default:
			t.take(row)
		}
	}
	return t.out.Read(p)
}

func (t *table) take(row []string) {
	t.begun = t.begun || slices.ContainsFunc(row, func(cell string) bool { return strings.HasPrefix(cell, "{") })
	switch {
	case !t.begun && filled(row) > filled(t.header):
		t.header = row
	case t.begun && filled(row) > 0 && !slices.Equal(row, t.header):
		line, _ := t.rows.FieldPos(0)
		t.write(line, t.object(row))
	}
}

func filled(row []string) (cells int) {
	for _, cell := range row {
		if strings.TrimSpace(cell) != "" {
			cells++
		}
	}
	return cells
}

func (t *table) object(row []string) []byte {
	isAKSTable := slices.Contains(t.header, "AuditId")
	out := []byte("{")
	for i, cell := range row {
		var name string
		if i < len(t.header) {
			name = strings.TrimSuffix(strings.TrimSpace(t.header[i]), " [UTC]")
		}
		if strings.HasPrefix(name, "@") {
			name = strings.ToLower(name)
		}
		// A query may show some of the event's fields beside it. They must neither pass for the event, nor be searched for one.
		if cell == "" || !isAKSTable && isEventField(name) && !strings.EqualFold(name, "timestamp") {
			continue
		}
		out, _ = jsontext.AppendQuote(jsonwalk.AppendName(out, name), cell) // The only error is invalid UTF-8, which is replaced.
	}
	return append(out, '}')
}

func (t *table) write(line int, value []byte) {
	for ; t.line < line; t.line++ {
		t.out.WriteByte('\n')
	}
	t.out.Write(value)
	t.out.WriteByte('\n')
	t.line++
}
