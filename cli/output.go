package cli

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// timeLayout writes a time that stands in a sentence.
const timeLayout = "2006-01-02 15:04:05 MST"

// format is a value of --output.
type format string

const (
	asText     format = "text"
	asJSON     format = "json"
	asCSV      format = "csv"
	asMarkdown format = "markdown"
	asHTML     format = "html"
)

// outputFlag is --output. It accepts only the formats that its command offers.
type outputFlag struct {
	chosen  format
	offered []format
}

// addOutputFlag offers text, JSON and any further formats.
func addOutputFlag(cmd *cobra.Command, further ...format) *format {
	f := &outputFlag{chosen: asText, offered: append([]format{asText, asJSON}, further...)}
	cmd.Flags().VarP(f, "output", "o", f.choices())
	return &f.chosen
}

func (f *outputFlag) String() string { return string(f.chosen) }
func (f *outputFlag) Type() string   { return "format" }

func (f *outputFlag) Set(s string) error {
	if !slices.Contains(f.offered, format(s)) {
		return errors.New("want " + f.choices())
	}
	f.chosen = format(s)
	return nil
}

// choices writes "text, json or csv".
func (f *outputFlag) choices() string {
	names := make([]string, len(f.offered))
	for i, offered := range f.offered {
		names[i] = string(offered)
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

func printJSON(w io.Writer, v any) error { return newJSONEncoder(w, "").Encode(v) }
