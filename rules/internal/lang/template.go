package lang

import (
	"errors"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
)

const (
	// maxValue is the length of the longest value in a template, and maxText that of a whole text.
	maxValue = 600
	maxText  = 2000
)

// Template is text with CEL expressions between {{ and }}.
type Template []templatePart

// templatePart is literal text and the expression that follows it, if one does.
type templatePart struct {
	text string
	expr *Expr
}

func (c *compiler) template(env *environment, path, source string) Template {
	var t Template
	for rest := source; rest != ""; {
		literal, after, found := strings.Cut(rest, "{{")
		t = append(t, templatePart{text: literal})
		if !found {
			break
		}
		var expression string
		expression, rest, found = strings.Cut(after, "}}")
		if !found || strings.TrimSpace(expression) == "" {
			c.fail(path, "{{ needs an expression and then }}")
			break
		}
		before := source[:len(source)-len(after)]
		t[len(t)-1].expr = c.exprAfter(env, path, before, expression, nil)
	}
	return t
}

// Text fills the template in. A value that fails shows as "?", so that the alert still goes out.
func (t Template) Text(s *Scope) (string, error) {
	filled, err := t.fill(s, func(value string) string { return text.Cut(value, maxValue) })
	return text.Cut(filled, maxText), err
}

// Command is Text with each value quoted as one word for a shell.
func (t Template) Command(s *Scope) (string, error) {
	return t.fill(s, func(value string) string { return text.Shell(text.Cut(value, maxValue)) })
}

// Args gives the arguments of a command that is one plain call of kubewitness. It is nil for any
// other, such as a pipeline or one with quotes of its own.
func (t Template) Args(s *Scope) []string {
	const shellSyntax = "|&;<>()$`\\\"'*?[#~"
	if len(t) == 0 || !strings.HasPrefix(t[0].text, alert.Program+" ") ||
		slices.ContainsFunc(t, func(p templatePart) bool { return strings.ContainsAny(p.text, shellSyntax) }) {
		return nil
	}
	// Each value is first a zero byte, so that only the template's own spaces part the words.
	var values []string
	outline, _ := t.fill(s, func(value string) string { // Command reports the errors.
		values = append(values, text.Operand(text.Cut(value, maxValue)))
		return "\x00"
	})
	var args []string
	for _, word := range strings.Fields(outline)[1:] {
		var arg strings.Builder
		for _, r := range word {
			if r == 0 && len(values) > 0 {
				arg.WriteString(values[0])
				values = values[1:]
			} else {
				arg.WriteRune(r)
			}
		}
		args = append(args, arg.String())
	}
	return args
}

func (t Template) fill(s *Scope, quote func(string) string) (string, error) {
	var b strings.Builder
	var errs []error
	for _, p := range t {
		b.WriteString(p.text)
		if p.expr == nil {
			continue
		}
		if strings.TrimSpace(p.expr.Source) == impersonationFlags {
			b.WriteString(strings.Join(partyAsFlags(s, quote), " "))
			continue
		}
		value, err := p.expr.Text(s)
		if err != nil {
			value, errs = "?", append(errs, err)
		}
		b.WriteString(quote(value))
	}
	return strings.TrimSpace(b.String()), errors.Join(errs...)
}

// quotesAValue reports whether a command puts a value inside shell quotes of its own. They would
// cancel the quotes that Command adds, and let a name from an audit event run as code.
func (t Template) quotesAValue() bool {
	var open rune // the quote that has not been closed yet
	for _, p := range t {
		for _, r := range p.text {
			if r == open {
				open = 0
			} else if open == 0 && strings.ContainsRune("'\"`", r) {
				open = r
			}
		}
		if p.expr != nil && open != 0 {
			return true
		}
	}
	return false
}
