package slack

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"
	"github.com/slack-go/slack/slackutilsx"

	"github.com/kubewitness/kubewitness/internal/text"
)

// Words from an audit event reach a message only through prose, inert, code and codeBlock. Sizes
// are in bytes after escaping, which is never less than what Slack counts.
const (
	maxSection = 2900
	maxField   = 1900
	maxText    = 1000
	maxValue   = 300
)

// escape makes s safe among Slack's markup, in at most limit bytes, cutting no entity in two.
func escape(s string, limit int) string {
	for room := limit; ; room = room * 3 / 4 {
		if escaped := slackutilsx.EscapeMessage(text.Cut(s, room)); len(escaped) <= limit {
			return escaped
		}
	}
}

// magic finds what Slack might turn into a link or a ping with no markup at all.
var magic = regexp.MustCompile(`(?i)(:)(//)|\b(www)(\.)|(@)(channel|here|everyone)`)

// defuse cuts s, and parts those with an invisible word joiner.
func defuse(s string, limit int) string {
	return magic.ReplaceAllString(text.Plain(text.Cut(s, limit)), "$1$3$5\u2060$2$4$6")
}

// inert is for a notification's text.
func inert(s string) string { return escape(defuse(cmp.Or(s, "…"), maxText), maxText) }

// prose is a section of plain lines. In mrkdwn, a name such as system:serviceaccount:cloud:x
// would grow an emoji.
func prose(lines ...string) *slack.SectionBlock {
	safe := make([]string, len(lines))
	for i, line := range lines {
		safe[i] = defuse(line, maxSection)
	}
	return slack.NewSectionBlock(plain(escape(cmp.Or(strings.Join(safe, "\n"), "…"), maxSection)), nil, nil)
}

func plain(s string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, s, false, false)
}

// A backtick cannot be escaped, so one that looks like it stands in.
func noBackticks(s string) string { return strings.ReplaceAll(s, "`", "ˋ") }

// code is a value among mrkdwn. It is empty if s is.
func code(s string) string {
	if strings.TrimSpace(s) == "" {
		return ""
	}
	return "`" + escape(noBackticks(defuse(s, maxValue)), maxValue) + "`"
}

// codeBlock is for text that will be copied, so nothing invisible is put in it.
func codeBlock(s string) *slack.SectionBlock {
	return markup("```" + escape(noBackticks(text.Lines(s)), maxSection) + "```")
}

func fitsCodeBlock(s string) bool {
	return len(slackutilsx.EscapeMessage(noBackticks(text.Lines(s)))) <= maxSection
}

func codes(values []string) []string {
	list := make([]string, len(values))
	for i, v := range values {
		list[i] = code(v)
	}
	return list
}

func (m *message) add(blocks ...slack.Block) { m.blocks = append(m.blocks, blocks...) }

// addMarkup adds a section, unless it would be empty.
func (m *message) addMarkup(s string) {
	if s != "" {
		m.add(markup(s))
	}
}

// ping adds a line of mentions. A notification shows only the text, so they go there too.
func (m *message) ping(names []string) {
	var pings []string
	for _, name := range names {
		pings = append(pings, mention(name))
	}
	m.text = join(" ", m.text, strings.Join(pings, " "))
	m.addMarkup(strings.Join(pings, " "))
}

func mrkdwn(s string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.MarkdownType, s, false, true)
}

func markup(s string) *slack.SectionBlock { return slack.NewSectionBlock(mrkdwn(s), nil, nil) }

func footnote(s string) *slack.ContextBlock { return slack.NewContextBlock("", mrkdwn(s)) }

// field is a title over lines of mrkdwn, as many as fit. It is empty if they are.
func field(title string, lines ...string) string {
	body := ""
	for _, line := range lines {
		if line != "" && len(body)+len(line) < maxField {
			body += "\n" + line
		}
	}
	if body == "" {
		return ""
	}
	return "*" + title + "*" + body
}

func fields(texts ...string) *slack.SectionBlock {
	var list []*slack.TextBlockObject
	for _, s := range texts {
		if s != "" {
			list = append(list, mrkdwn(s))
		}
	}
	return slack.NewSectionBlock(nil, list, nil)
}

func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}

// after puts a word before a value, unless there is no value.
func after(word, value string) string {
	if value == "" {
		return ""
	}
	return word + " " + value
}

// when shows a time in each reader's own zone.
func when(t time.Time) string {
	return fmt.Sprintf("<!date^%d^{date_short_pretty} {time_secs}|%s>", t.Unix(), t.UTC().Format("2006-01-02 15:04:05 UTC"))
}

func link(address, label string) string {
	if address == "" || len(address) > 1200 {
		return ""
	}
	return "<" + slackutilsx.EscapeMessage(address) + "|" + label + ">"
}

// mention takes a name that the config has checked, or a member ID that memberID has.
func mention(name string) string {
	switch name[0] {
	case '@':
		return "<!" + name[1:] + ">"
	case 'S':
		return "<!subteam^" + name + ">"
	}
	return "<@" + name + ">"
}
