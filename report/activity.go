package report

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	lines "github.com/rogpeppe/go-internal/diff"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/terminal"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore/diff"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// Write is a write, in words.
type Write struct{ *history.Write }

// Writes puts writes into words.
func Writes(writes []history.Write) []Write {
	inWords := make([]Write, len(writes))
	for i := range writes {
		inWords[i] = Write{&writes[i]}
	}
	return inWords
}

// Who names the sender.
func (w Write) Who() string {
	if w.Impersonated != "" {
		return wording.Name(w.User, w.Extra) + " as " + w.Impersonated
	}
	return wording.Name(w.User, w.Extra)
}

// Request gives the verb, with the subresource.
func (w Write) Request() string { return strings.TrimSpace(w.Verb + " " + w.Subresource) }

// Deed is Request as a word that can stand alone.
func (w Write) Deed() string {
	past := map[string]string{"create": "Created", "update": "Updated", "patch": "Patched", "delete": "Deleted", "deletecollection": "Deleted in bulk", "evict": "Evicted"}
	if w.Subresource != "" || past[w.Verb] == "" {
		return wording.Capital(w.Request())
	}
	return past[w.Verb]
}

// Program is the user agent, without what follows its version.
func (w Write) Program() string {
	program, _, _ := strings.Cut(w.UserAgent, " ")
	return program
}

// Steps give the commands that show a write's hidden values, and that undo it.
func (w Write) Steps() (steps []alert.Step) {
	object := []string{text.Operand(w.Object()), "--cluster", w.Cluster}
	if w.Namespace != "" {
		object = append(object, "-n", w.Namespace)
	}
	if slices.ContainsFunc(w.Changes, func(f diff.Field) bool { return f.Hidden }) {
		at := w.Time.UTC().Format(time.RFC3339Nano)
		steps = append(steps, alert.Call("See the hidden values, with a token that may read bodies",
			slices.Concat([]string{"activity"}, object, []string{"--diff", "--since", at, "--until", at})...))
	}
	if !w.UndoAt.IsZero() && len(w.Changes) > 0 {
		steps = append(steps, alert.Call("Undo this and all later changes to it: read the manifest, and pipe it to kubectl replace -f -",
			slices.Concat([]string{"restore"}, object, []string{"--at", w.UndoAt.Format(time.RFC3339Nano)})...))
	}
	return steps
}

func (w Write) changedNothing() bool {
	return w.ChangesNote == "" && w.Changes != nil && len(w.Changes) == 0 && w.IsEdit()
}

// Object writes resource/name.
func (w Write) Object() string { return kube.Qualified(w.Group, w.Resource) + "/" + Name(w.Name) }

func (w Write) client() string {
	return wording.Client(w.User, w.Impersonated, w.SourceIP, w.UserAgent, w.Extra)
}

// Remark says what the fields do not: why they are unknown, or that there are none.
func (w Write) Remark() string {
	if w.changedNothing() {
		return "no field changed"
	}
	return w.ChangesNote
}

// Changed gives the first few changed fields in one line.
func (w Write) Changed() string {
	const mostFields, longestValue = 3, 80
	var fields []string
	for _, f := range w.Fields() {
		field := strings.TrimPrefix(f.Path, "spec.template.spec.")
		if from, to := f.Old(), f.New(); !f.Hidden && len(from) <= longestValue && len(to) <= longestValue {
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

// Old gives the value before the write, on one line.
func (f Field) Old() string {
	if f.FromUnknown {
		return "?"
	}
	return valueInLine(f.From)
}

// New gives the value after the write, on one line.
func (f Field) New() string { return valueInLine(f.To) }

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
	for _, w := range Writes(writes) {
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
	for _, w := range Writes(writes) {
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
		if !w.UndoAt.IsZero() && len(w.Changes) > 0 {
			page.Line("    As it was before: " + w.undoCommand(showCluster))
		}
		clients.add(w.client())
	}
	page.Line("")
	clients.write(page, "who")
}

// undoCommand prints the written object as it was before.
func (w *Write) undoCommand(withCluster bool) string {
	args := []string{"restore", kube.Qualified(w.Group, w.Resource) + "/" + w.Name, "--at", w.UndoAt.Format(time.RFC3339Nano)}
	if w.Namespace != "" {
		args = append(args, "-n", w.Namespace)
	}
	if withCluster {
		args = append(args, "--cluster", w.Cluster)
	}
	return text.Command(alert.Program, args)
}
