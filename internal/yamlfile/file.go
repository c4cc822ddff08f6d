// Package yamlfile reads an operator's YAML strictly, and says where each mistake is.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the largest file that is read.
const MaxSize = 4 << 20

// Doc is one YAML document. After Decode it knows the place of every field, by paths such as
// "slack.routes[0].channel". A nil Doc stands for defaults that came from no file.
type Doc struct {
	name   string
	lines  []string
	root   *yaml.Node
	places map[string]*yaml.Node
}

// Read parses the documents of a file, leaving out empty ones.
func Read(name string) ([]*Doc, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than %d MiB", name, MaxSize>>20)
	}
	return Parse(name, data)
}

// InFolder lists a folder's YAML files but for tests and hidden ones, which include a mounted
// ConfigMap's own folders.
func InFolder(dir string) (files []string, err error) { return inFolder(dir, false) }

// TestsInFolder lists the tests that InFolder leaves out: the files with names such as mine_test.yaml.
func TestsInFolder(dir string) (files []string, err error) { return inFolder(dir, true) }

func inFolder(dir string, wantTests bool) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		base, extension := entry.Name(), strings.ToLower(filepath.Ext(entry.Name()))
		isTest := strings.HasSuffix(strings.TrimSuffix(base, filepath.Ext(base)), "_test")
		if (extension == ".yaml" || extension == ".yml") && !strings.HasPrefix(base, ".") && isTest == wantTests {
			files = append(files, filepath.Join(dir, base))
		}
	}
	return files, err
}

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// Parse is Read for a file that is already in memory.
func Parse(name string, data []byte) ([]*Doc, error) {
	data, err := Text(name, data)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(string(data), "\n")
	var docs []*Doc
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		if err := dec.Decode(&node); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, located(name, data, err)
		}
		if len(node.Content) == 1 && node.Content[0].Tag != "!!null" {
			docs = append(docs, &Doc{name, lines, node.Content[0], map[string]*yaml.Node{}})
		}
	}
}

var tabIndent = regexp.MustCompile(`(?m)^ *\t+ *[^\s#]`)

func located(name string, data []byte, err error) error {
	if at := tabIndent.FindIndex(data); at != nil {
		return fmt.Errorf("%s:%d: indented with a tab; YAML needs spaces", name, 1+bytes.Count(data[:at[0]], []byte("\n")))
	}
	line, message := "1", err.Error()
	if m := syntaxError.FindStringSubmatch(message); m != nil {
		message = message[len(m[0]):]
		if m[1] != "" {
			line = m[1]
		}
	}
	return fmt.Errorf("%s:%s: %s", name, line, message)
}

// Text gives a file's bytes as UTF-8, by its byte-order mark if it has one, and undoes what editors
// and web pages do to white space.
func Text(name string, data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	s := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ", "\ufeff", "", "\u200b", "").Replace(string(data))
	s = strings.TrimRight(s, "\x1a\x00")
	for i, line := range strings.Split(s, "\n") {
		switch {
		case strings.ContainsRune(line, 0):
			return nil, fmt.Errorf("%s:%d: has zero bytes, as UTF-16 without a byte-order mark does; save it as UTF-8", name, i+1)
		case !utf8.ValidString(line):
			return nil, fmt.Errorf("%s:%d: not UTF-8, but perhaps Windows-1252; save it as UTF-8", name, i+1)
		}
	}
	return []byte(s), nil
}

// Has reports whether the document sets the field at path.
func (d *Doc) Has(path string) bool { return d != nil && d.places[path] != nil }

// Errorf makes an error that gives the file, line, column and field. For a field that is
// missing, it points at what should have held it.
func (d *Doc) Errorf(path, format string, args ...any) error {
	return d.ErrorAt(path, 0, 0, fmt.Sprintf(format, args...))
}

// ErrorAt is Errorf for a place inside a text value: line and column count from 1 within it.
func (d *Doc) ErrorAt(path string, line, column int, message string) error {
	if path != "" {
		message = path + ": " + message
	}
	if d == nil {
		return errors.New(message)
	}
	node := d.root
	for p := path; p != ""; p = p[:max(strings.LastIndexAny(p, ".["), 0)] {
		if n := d.places[p]; n != nil {
			node = n
			break
		}
	}
	l, c := d.inside(node, line, column)
	return fmt.Errorf("%s:%d:%d: %s", d.name, l, c, message)
}

// inside finds a place in a scalar's value in the file, by walking both past their white space.
func (d *Doc) inside(n *yaml.Node, line, column int) (int, int) {
	value := strings.Split(n.Value, "\n")
	if line < 1 || line > len(value) || n.Kind != yaml.ScalarNode {
		return n.Line, n.Column
	}
	last := []rune(value[line-1])
	before := strings.Join(value[:line-1], "") + string(last[:min(max(column-1, 0), len(last))])
	skip := utf8.RuneCountInString(strings.Join(strings.Fields(before), ""))
	l, c := n.Line, n.Column
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		l, c = l+1, 1
	} else if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		c++
	}
	for ; l <= len(d.lines); l, c = l+1, 1 {
		for runes := []rune(d.lines[l-1]); c <= len(runes); c++ {
			if runes[c-1] == ' ' || runes[c-1] == '\t' {
				continue
			}
			if skip--; skip < 0 {
				return l, c
			}
		}
	}
	return n.Line, n.Column
}
