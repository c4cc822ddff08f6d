// Package form names the kinds of input that people mistake for a JSON audit log, and says what to do instead.
package form

import "regexp"

// HeadSize is how much of an input's beginning it takes to tell its form.
const HeadSize = 4096

type form struct {
	pattern *regexp.Regexp
	advice  string
}

var binary = []struct {
	at           int
	magic, named string
}{
	{0, "PK\x03\x04", "a zip archive or a spreadsheet: unpack it, or export JSON"},
	{257, "ustar", "a tar archive: unpack it and name the directory"},
	{0, "\x28\xb5\x2f\xfd", "zstd data: decompress it with `zstd -d`"},
	{0, "\xfd7zXZ\x00", "xz data: decompress it with `xz -d`"},
	{4, "1AY&SY", "bzip2 data: decompress it with `bzip2 -d`"},
	{0, "PAR1", "a Parquet file: export the rows as JSON"},
	{0, "k8s\x00", "Kubernetes protobuf: send JSON"},
}

// wideText has zero bytes between its characters.
var wideText = regexp.MustCompile(`\A\x00{0,3}([^\x00]{1,2}\x00{1,3}){4}`)

var gcloudYAML = regexp.MustCompile(`\A\x{feff}?(---\r?\n)?(insertId|protoPayload): ?`)

// Unreadable names a form that must not be searched for events, or returns "". Whatever JSON
// such input holds is there by accident, and would pass for the whole log.
func Unreadable(head []byte) string {
	for _, b := range binary {
		if end := b.at + len(b.magic); len(head) >= end && string(head[b.at:end]) == b.magic && head[0] != '{' {
			return "this is " + b.named
		}
	}
	if wideText.Match(head) {
		return "this is UTF-32, or UTF-16 without a byte-order mark: save it as UTF-8"
	}
	if gcloudYAML.Match(head) {
		return "this is YAML from gcloud: export JSON with `gcloud logging read --format=json`"
	}
	return ""
}

var guesses = []form{
	{regexp.MustCompile(`\bAUDIT: id="`),
		"the legacy text format of the audit log: run the apiserver with --audit-log-format=json"},
	{regexp.MustCompile(`"Entry":\s*\{\s*"Timestamp"`),
		"a dump of Cloud Logging's Go client: export JSON with `gcloud logging read --format=json`"},
	{regexp.MustCompile(`"(involvedObject|regarding)":`),
		"a list of Kubernetes Events, as `kubectl get events` prints: the audit log is the file at the apiserver's --audit-log-path"},
	{regexp.MustCompile(`"columns":\s*\[`),
		"a table of columns and rows: export JSON with one object a row, as `az monitor log-analytics query` does"},
	{regexp.MustCompile(`(?m)^kind: Policy\b`),
		"an audit policy in YAML: the log is the JSON file at the apiserver's --audit-log-path"},
	{regexp.MustCompile(`(?i)\A\s*<(!doctype|html|\?xml)`),
		"HTML or XML: check that the download worked, and export JSON"},
	{regexp.MustCompile(`\A\x{feff}?(#.*\n)*(---\s*\n|(- )?[\w@]+:( .*)?\r?\n[ -]*[\w@./]+:\s)`),
		"YAML: export JSON instead (gcloud: --format=json; az and aws: --output json)"},
	{regexp.MustCompile(`\A(\x{feff}[^{\[]|[^{\[\s\x{feff}])(.*,.*\n.*,|.*;.*\n.*;|.*\t.*\n.*\t)`),
		"CSV in which no cell holds a whole audit event: export the column with the event itself, such as @message, or export JSON"},
}

// Guess names the form of an input in which no event was found, or returns "".
func Guess(head []byte) string {
	for _, f := range guesses {
		if f.pattern.Match(head) {
			return "this looks like " + f.advice
		}
	}
	return ""
}
