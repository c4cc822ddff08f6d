package report

import (
	"bytes"
	"encoding/json"
	"strings"

	lines "github.com/rogpeppe/go-internal/diff"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore/diff"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Write is a write, in words.
type Write struct{ *history.Write }

// Who names the sender.
func (w Write) Who() string {
	if w.Impersonated != "" {
		return wording.Name(w.User, w.Extra) + " as " + w.Impersonated
	}
	return wording.Name(w.User, w.Extra)
}

// Request gives the verb, with the subresource.
func (w Write) Request() string { return strings.TrimSpace(w.Verb + " " + w.Subresource) }

// Object writes resource/name.
func (w Write) Object() string { return kube.Qualified(w.Group, w.Resource) + "/" + Name(w.Name) }

func (w Write) client() string {
	return wording.Client(w.User, w.Impersonated, w.SourceIP, w.UserAgent, w.Extra)
}

// Remark says what the fields do not: why they are unknown, or that there are none.
func (w Write) Remark() string {
	if w.ChangesNote == "" && w.Changes != nil && len(w.Changes) == 0 && w.IsEdit() {
		return "no field changed"
	}
	return w.ChangesNote
}

// Changed gives the first few changed fields in one line.
func (w Write) Changed() string {
	const mostFields, longestValue = 3, 80
	var fields []string
	for _, f := range w.Changes {
		field := strings.TrimPrefix(f.Path, "spec.template.spec.")
		if from, to := (Field{f}).Values(); !f.Hidden && len(from) <= longestValue && len(to) <= longestValue {
			field += ": " + from + " → " + to
		}
		fields = append(fields, field)
	}
	if len(fields) > mostFields {
		fields = append(fields[:mostFields], wording.Number(len(fields)-mostFields)+" more")
	}
	line := strings.Join(fields, "; ")
	if remark := w.Remark(); remark != "" {
		line = strings.TrimSpace(line + " (" + remark + ")")
	}
	return line
}

// Fields gives the changed fields.
func (w Write) Fields() []Field {
	fields := make([]Field, len(w.Changes))
	for i, f := range w.Changes {
		fields[i] = Field{f}
	}
	return fields
}

// Field is a changed field, in words.
type Field struct{ diff.Field }

// Values gives the old and the new value, each on one line. The old one is "?" if it is unknown.
func (f Field) Values() (from, to string) {
	if f.FromUnknown {
		return "?", valueInLine(f.To)
	}
	return valueInLine(f.From), valueInLine(f.To)
}

func isAbsent(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// valueInLine drops the quotes of a plain word, unless it would then pass for a number or the like.
func valueInLine(value json.RawMessage) string {
	var word string
	switch {
	case isAbsent(value):
		return "(none)"
	case json.Unmarshal(value, &word) == nil && word != "" && !json.Valid([]byte(word)) && !strings.ContainsAny(word, " \t\n("):
		return word
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // It has been decoded before.
	return compact.String()
}

// Lines shows the change as a diff does: each line starts with "-", "+", or a space if it is unchanged.
// Of a text with several lines, such as a config file, it gives only those around the changes.
func (f Field) Lines() []string {
	var from, to string
	isText := (isAbsent(f.From) || json.Unmarshal(f.From, &from) == nil) && (isAbsent(f.To) || json.Unmarshal(f.To, &to) == nil)
	if trimmedFrom, trimmedTo := strings.TrimSuffix(from, "\n"), strings.TrimSuffix(to, "\n"); isText && trimmedFrom != trimmedTo && strings.Contains(trimmedFrom+trimmedTo, "\n") {
		return changedLines(trimmedFrom, trimmedTo)
	}
	var shown []string
	if !isAbsent(f.From) {
		shown = append(shown, "- "+valueInLine(f.From))
	} else if f.FromUnknown {
		shown = append(shown, "- (unknown)")
	}
	if !isAbsent(f.To) {
		shown = append(shown, "+ "+valueInLine(f.To))
	}
	return shown
}

func changedLines(from, to string) (shown []string) {
	ended := func(s string) []byte {
		if s == "" {
			return nil
		}
		return []byte(s + "\n")
	}
	const header = 4 // three lines of file names, and the first hunk's position
	for _, line := range strings.Split(strings.TrimSuffix(string(lines.Diff("", ended(from), "", ended(to))), "\n"), "\n")[header:] {
		if line[0] == '@' {
			line = " …"
		}
		shown = append(shown, line[:1]+" "+strings.ReplaceAll(line[1:], "\t", "    "))
	}
	return shown
}

// WriteActivity writes a table of writes, and below it the clients that sent them.
func WriteActivity(page *terminal.Page, writes []history.Write, showCluster bool) {
	var table [][]string
	var clients notes
	for i := range writes {
		w := Write{&writes[i]}
		table = append(table, []string{wording.Time(w.Time), w.Who(), w.Request(), place(w.Cluster, w.Namespace, showCluster), w.Object(), w.Changed()})
		clients.add(w.client())
	}
	page.Table([]string{"TIME (UTC)", "USER", "VERB", "NAMESPACE", "OBJECT", "CHANGED"}, table)
	page.Line("")
	clients.write(page, "who")
}

// WriteDiffs writes each write with the old and new values of its fields.
func WriteDiffs(page *terminal.Page, writes []history.Write, showCluster bool) {
	var clients notes
	for i := range writes {
		w := Write{&writes[i]}
		heading := wording.Time(w.Time) + "  " + w.Who() + "  " + w.Request() + " " + w.Object()
		if w.Namespace != "" || showCluster {
			heading += " in " + place(w.Cluster, w.Namespace, showCluster)
		}
		page.Hang("", "  ", heading)
		for _, f := range w.Fields() {
			page.Line("    " + f.Path)
			for _, line := range f.Lines() {
				page.Line("      " + line)
			}
		}
		if remark := w.Remark(); remark != "" {
			page.Wrap("    ", "("+remark+")")
		}
		clients.add(w.client())
	}
	page.Line("")
	clients.write(page, "who")
}
