// Package webhookbody writes the JSON that a webhook is sent for an incident. The config uses it to
// check a template, and the webhook sink to fill one in.
//
// A template is a text/template in which every action prints a whole JSON value. The template
//
//	{"text": {{.Headline}}}
//
// puts the quotes around the headline and escapes it, so no text from an event can add to the JSON.
package webhookbody

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/kubewitness/kubewitness/internal/text"
)

// The built-in templates.
const (
	PagerDuty = "pagerduty"
	Teams     = "teams"
)

// BuiltIn lists their names.
var BuiltIn = []string{PagerDuty, Teams}

//go:embed *.tmpl
var files embed.FS

// maxBody bounds what a template may write.
const maxBody = 2 << 20

// Template writes bodies.
type Template struct{ parsed *template.Template }

// New gives the built-in template with this name, or else the one with this source. If both are empty,
// the body is the incident itself.
func New(builtIn, source string) (*Template, error) {
	if builtIn != "" {
		data, err := files.ReadFile(builtIn + ".tmpl")
		if err != nil {
			return nil, err
		}
		source = string(data)
	}
	if source == "" {
		source = "{{.Incident}}"
	}
	parsed, err := template.New("body").Option("missingkey=zero").Funcs(template.FuncMap{
		encoder: encode,
		"cut":   func(limit int, s string) string { return text.Cut(s, limit) },
		"join":  func(separator string, list []string) string { return strings.Join(list, separator) },
	}).Parse(source)
	if err != nil {
		return nil, err
	}
	for _, defined := range parsed.Templates() {
		encodeActions(defined.Root)
	}
	return &Template{parsed}, nil
}

// encoder is the function that is added to the end of every action.
const encoder = "_json"

func encode(value any) (string, error) {
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// encodeActions rewrites {{X}} as {{X | _json}}, as html/template does with its escapers.
func encodeActions(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch n := node.(type) {
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 { // An assignment prints nothing.
				call := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: n.Pos, Args: []parse.Node{parse.NewIdentifier(encoder).SetPos(n.Pos)}}
				n.Pipe.Cmds = append(n.Pipe.Cmds, call)
			}
		case *parse.IfNode:
			branch = &n.BranchNode
		case *parse.RangeNode:
			branch = &n.BranchNode
		case *parse.WithNode:
			branch = &n.BranchNode
		}
		if branch != nil {
			encodeActions(branch.List)
			encodeActions(branch.ElseList)
		}
	}
}

// Render gives the body. It is empty if the template has nothing to say about this event. No error
// holds the API key.
func (t *Template) Render(data Data) ([]byte, error) {
	var out boundedBuffer
	if err := t.parsed.Execute(&out, data); err != nil {
		if data.APIKey != "" {
			return nil, errors.New(strings.ReplaceAll(err.Error(), data.APIKey, "***"))
		}
		return nil, err
	}
	body := bytes.TrimSpace(out.Bytes())
	if len(body) > 0 && !json.Valid(body) {
		return nil, fmt.Errorf("for the event %q the body is not JSON; an action prints a whole JSON value, so put no quotes around it", data.Event)
	}
	return body, nil
}

// Check fills the template in for every event, with an incident that has everything and with one that
// has nothing, so that a mistake shows when the config is loaded and not when a page is due.
func (t *Template) Check() error {
	for _, event := range []Event{Opened, Escalated, Acknowledged, Stopped, Merged, Updated, Resolved} {
		for _, inc := range samples() {
			if _, err := t.Render(NewData(event, inc, Links{}, "key")); err != nil {
				return err
			}
		}
	}
	return nil
}

type boundedBuffer struct{ bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxBody {
		return 0, fmt.Errorf("the body is larger than %d MiB", maxBody>>20)
	}
	return b.Buffer.Write(p)
}
