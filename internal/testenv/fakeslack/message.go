package fakeslack

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

// Message is a message as it now stands.
type Message struct {
	Channel    string // "#name", or Webhook
	TS, Thread string
	Broadcast  bool   // a reply that was also sent to the channel
	OnlyFor    string // the one member who sees it
	Text       string // what a notification shows
	Edits      int
	// Pings and Links hold every mention and link that it has had, in any version.
	Pings, Links []string

	channelID string
	blocks    []block
}

// block has only the fields that are checked; any other is refused.
type block struct {
	Type     string       `json:"type"`
	BlockID  string       `json:"block_id,omitempty"`
	Text     *textObject  `json:"text,omitempty"`
	Fields   []textObject `json:"fields,omitempty"`
	Elements []element    `json:"elements,omitempty"`
}

type textObject struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitempty"`
	Verbatim bool   `json:"verbatim,omitempty"`
}

// element is a button, whose text is an object, or a text object, whose text is a string.
type element struct {
	Type     string          `json:"type"`
	Text     json.RawMessage `json:"text"`
	Verbatim bool            `json:"verbatim,omitempty"`
	ActionID string          `json:"action_id,omitempty"`
	Value    string          `json:"value,omitempty"`
	Style    string          `json:"style,omitempty"`
	Confirm  *dialog         `json:"confirm,omitempty"`
}

// dialog is the question that a button asks before it is pressed.
type dialog struct{ Title, Text, Confirm, Deny textObject }

func (d *dialog) isValid() bool {
	fits := func(t textObject, limit int) bool {
		return t.Type == "plain_text" && t.Text != "" && length(t.Text) <= limit
	}
	return d == nil || fits(d.Title, 100) && fits(d.Text, 300) && fits(d.Confirm, 30) && fits(d.Deny, 30)
}

func (e element) text() textObject {
	t := textObject{Type: e.Type, Verbatim: e.Verbatim}
	if json.Unmarshal(e.Text, &t.Text) != nil && json.Unmarshal(e.Text, &t) != nil {
		return textObject{}
	}
	return t
}

func (b block) texts() []textObject {
	list := slices.Clone(b.Fields)
	if b.Text != nil {
		list = slices.Insert(list, 0, *b.Text)
	}
	for _, e := range b.Elements {
		list = append(list, e.text())
	}
	return list
}

// String gives the message's blocks as text, with their markup, and buttons in brackets.
func (m Message) String() string {
	if len(m.blocks) == 0 {
		return html.UnescapeString(m.Text)
	}
	var lines []string
	for _, b := range m.blocks {
		var parts []string
		for _, t := range b.texts() {
			parts = append(parts, html.UnescapeString(t.Text))
		}
		if b.Type == "actions" {
			parts = []string{"[" + strings.Join(parts, "] [") + "]"}
		}
		lines = append(lines, parts...)
	}
	return strings.Join(lines, "\n")
}

func length(s string) int { return len(utf16.Encode([]rune(s))) }

// fill checks content and puts it in a message, or gives Slack's error code.
func (s *Server) fill(m *Message, text string, data []byte) string {
	var blocks []block
	var err error
	if len(data) > 0 {
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.DisallowUnknownFields()
		err = dec.Decode(&blocks)
	}
	if err = errors.Join(err, checkBlocks(blocks)); err != nil {
		s.t.Errorf("fakeslack: invalid blocks: %v\n%s", err, data)
		return "invalid_blocks"
	}
	if text == "" || length(text) > 4000 {
		s.t.Errorf("fakeslack: a message's text has %d characters", length(text))
		return "msg_too_long"
	}
	m.Text, m.blocks = text, blocks
	s.scan(m, textObject{Type: "mrkdwn", Text: text})
	for _, b := range blocks {
		for _, t := range b.texts() {
			s.scan(m, t)
		}
	}
	return ""
}

func checkBlocks(blocks []block) error {
	if len(blocks) > 50 {
		return fmt.Errorf("%d blocks", len(blocks))
	}
	ids := map[string]bool{}
	unique := func(id string) bool { seen := ids[id]; ids[id] = true; return !seen && len(id) <= 255 }
	for i, b := range blocks {
		limit, fits := 3000, false
		switch b.Type {
		case "section":
			fits = (b.Text != nil || len(b.Fields) > 0) && len(b.Fields) <= 10 && len(b.Elements) == 0 &&
				!slices.ContainsFunc(b.Fields, func(f textObject) bool { return length(f.Text) > 2000 })
		case "header":
			limit, fits = 150, b.Text != nil && b.Text.Type == "plain_text"
		case "context":
			fits = len(b.Elements) > 0 && len(b.Elements) <= 10
		case "actions":
			limit, fits = 75, len(b.Elements) > 0 && len(b.Elements) <= 25 && !slices.ContainsFunc(b.Elements, func(e element) bool {
				return e.Type != "button" || e.text().Type != "plain_text" || len(e.Value) > 2000 || !e.Confirm.isValid() || !unique("action "+e.ActionID)
			})
		case "divider":
			fits = true
		}
		if !fits || b.BlockID != "" && !unique(b.BlockID) {
			return fmt.Errorf("block %d is not a valid %s", i, b.Type)
		}
		for _, t := range b.texts() {
			known := t.Type == "plain_text" && !t.Verbatim || t.Type == "mrkdwn" && t.Emoji == nil
			if !known || t.Text == "" || length(t.Text) > limit {
				return fmt.Errorf("block %d has an invalid %s of %d characters", i, t.Type, length(t.Text))
			}
		}
	}
	return nil
}

var (
	control  = regexp.MustCompile(`<([^<>|]*)(\|[^<>]*)?>`)
	entity   = regexp.MustCompile(`&(amp|lt|gt);`)
	bareLink = regexp.MustCompile(`(?i)\b[a-z]+://\S+|\bwww\.\S+`)
	barePing = regexp.MustCompile(`@(channel|here|everyone)\b`)
)

// scan takes the worst view of what Slack might make of a text: it trusts only mrkdwn's verbatim
// to stop bare links and mentions, and nothing to stop explicit ones.
func (s *Server) scan(m *Message, t textObject) {
	add := func(list *[]string, found ...string) {
		*list = slices.Concat(*list, found)
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	for _, match := range control.FindAllStringSubmatch(t.Text, -1) {
		switch target := match[1]; {
		case strings.HasPrefix(target, "!date^"):
		case strings.HasPrefix(target, "!"), strings.HasPrefix(target, "@"):
			add(&m.Pings, target)
		default:
			add(&m.Links, html.UnescapeString(target))
		}
	}
	rest := control.ReplaceAllString(t.Text, " ")
	if strings.ContainsAny(entity.ReplaceAllString(rest, ""), "&<>") {
		s.t.Errorf("fakeslack: &, < or > is not escaped in %q", t.Text)
	}
	if !t.Verbatim {
		add(&m.Links, bareLink.FindAllString(rest, -1)...)
		add(&m.Pings, barePing.FindAllString(rest, -1)...)
	}
}
