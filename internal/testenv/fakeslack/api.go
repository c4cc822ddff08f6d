package fakeslack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var channelID = regexp.MustCompile(`^[CG][A-Z0-9]+$`)

type answer struct {
	OK       bool              `json:"ok"`
	Error    string            `json:"error,omitempty"`
	Channel  string            `json:"channel,omitempty"`
	TS       string            `json:"ts,omitempty"`
	URL      string            `json:"url,omitempty"`
	Messages []json.RawMessage `json:"messages,omitempty"`
	Channels []wireChannel     `json:"channels,omitempty"`
	HasMore  bool              `json:"has_more,omitempty"`
	Metadata struct {
		NextCursor string `json:"next_cursor"`
	} `json:"response_metadata"`
}

// wireMessage has no metadata: Slack may drop what an app has not declared, so this does.
type wireMessage struct {
	Type   string  `json:"type"`
	TS     string  `json:"ts"`
	Text   string  `json:"text"`
	Blocks []block `json:"blocks"`
}

type wireChannel struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (s *Server) api(w http.ResponseWriter, r *http.Request) {
	method := r.PathValue("method")
	if r.ParseForm() != nil {
		return // the client went away
	}
	body, _ := io.ReadAll(r.Body) // Reading to the end also lets the server notice when the client goes.
	r.Form.Set("json", string(body))
	want := BotToken
	if method == "apps.connections.open" {
		want = AppToken
	}
	s.mu.Lock()
	name := ""
	if given := r.Form.Get("channel"); given != "" {
		_, name = s.channel(given)
	}
	f := s.fault(method, name, cmp.Or(r.Form.Get("thread_ts"), r.Form.Get("ts")))
	var a answer
	if cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.Form.Get("token")) != want {
		a.Error = "invalid_auth"
	} else if !f.fails() || f.Late {
		a = s.call(method, r.Form)
	}
	s.mu.Unlock()
	if s.refuse(w, r, f) {
		return
	}
	if f.Error != "" {
		a = answer{Error: f.Error}
	}
	a.OK = a.Error == ""
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(a) // the client went away
}

func (s *Server) call(method string, form url.Values) (a answer) {
	channel := form.Get("channel")
	switch method {
	case "apps.connections.open":
		a.URL = "ws" + strings.TrimPrefix(s.server.URL, "http") + "/socket"
		return a
	case "views.open":
		return s.openForm(form.Get("json"))
	case "users.conversations":
		for id, name := range s.channels {
			a.Channels = append(a.Channels, wireChannel{id, strings.TrimPrefix(name, "#")})
		}
		return a
	case "chat.postMessage", "chat.postEphemeral":
		return s.postMessage(method, form)
	case "chat.update", "conversations.history", "conversations.replies":
		if s.channels[channel] == "" { // these take no names
			return answer{Error: "channel_not_found"}
		}
	default:
		s.t.Errorf("fakeslack: unknown method %s", method)
		return answer{Error: "unknown_method"}
	}
	m := s.find(channel, form.Get("ts"))
	switch {
	case method == "conversations.history":
		return s.history(form, "")
	case method == "conversations.replies" && m == nil:
		return answer{Error: "thread_not_found"}
	case method == "conversations.replies":
		return s.history(form, m.TS)
	case m == nil:
		return answer{Error: "message_not_found"}
	}
	if a.Error = s.fill(m, form.Get("text"), []byte(form.Get("blocks"))); a.Error == "" {
		m.Edits++
		a.Channel, a.TS = channel, m.TS
	}
	return a
}

func (s *Server) find(channel, ts string) *Message {
	for _, m := range s.messages {
		if m.channelID == channel && m.TS == ts {
			return m
		}
	}
	return nil
}

func (s *Server) postMessage(method string, form url.Values) answer {
	if form.Get("channel") == "" {
		return answer{Error: "channel_not_found"}
	}
	m := &Message{Thread: form.Get("thread_ts"), Broadcast: form.Get("reply_broadcast") == "true"}
	m.channelID, m.Channel = s.channel(form.Get("channel"))
	if method == "chat.postEphemeral" {
		m.OnlyFor = form.Get("user")
	} else if form.Get("unfurl_links") != "false" || form.Get("unfurl_media") != "false" {
		s.t.Errorf("fakeslack: a message leaves unfurling on")
	}
	if form.Has("link_names") || form.Get("parse") == "full" {
		s.t.Errorf("fakeslack: a message asks for names to be linked")
	}
	if parent := s.find(m.channelID, m.Thread); m.Thread != "" && (parent == nil || parent.Thread != "") {
		return answer{Error: "thread_not_found"}
	}
	if refusal := s.add(m, form.Get("text"), []byte(form.Get("blocks"))); refusal != "" {
		return answer{Error: refusal}
	}
	return answer{Channel: m.channelID, TS: m.TS}
}

func (s *Server) add(m *Message, text string, blocks []byte) (refusal string) {
	if refusal = s.fill(m, text, blocks); refusal == "" {
		s.lastTS = max(s.lastTS+1, time.Now().UnixMicro())
		m.TS = fmt.Sprintf("%d.%06d", s.lastTS/1e6, s.lastTS%1e6)
		s.messages = append(s.messages, m)
	}
	return refusal
}

// foreign is another app's message, with parts that no client library knows. Every page of history has one.
const foreign = `{"type":"message","ts":"1.1","metadata":{"event_payload":{"token":7}},
	"blocks":[{"type":"actions","block_id":["b"],"elements":[{"type":"new_kind"}]}]}`

// history gives short pages, as Slack may, whatever limit was asked for.
func (s *Server) history(form url.Values, thread string) (a answer) {
	const page = 15
	number := func(s string) float64 { f, _ := strconv.ParseFloat(s, 64); return f }
	oldest, latest := number(form.Get("oldest")), number(cmp.Or(form.Get("cursor"), form.Get("latest"), "1e12"))
	a.Messages = []json.RawMessage{json.RawMessage(foreign)}
	last := ""
	for _, m := range slices.Backward(s.messages) {
		if m.channelID != form.Get("channel") || m.Thread != thread || m.OnlyFor != "" || number(m.TS) <= oldest || number(m.TS) >= latest {
			continue
		}
		if len(a.Messages) == page {
			a.HasMore, a.Metadata.NextCursor = true, last
			break
		}
		data, _ := json.Marshal(wireMessage{"message", m.TS, m.Text, m.blocks}) // It always encodes.
		a.Messages, last = append(a.Messages, data), m.TS
	}
	return a
}

func (s *Server) webhook(w http.ResponseWriter, r *http.Request) {
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client went away
	}
	var body struct {
		Text        string          `json:"text"`
		Blocks      json.RawMessage `json:"blocks"`
		UnfurlLinks *bool           `json:"unfurl_links"`
		UnfurlMedia *bool           `json:"unfurl_media"`
	}
	if json.Unmarshal(data, &body) != nil {
		s.t.Errorf("fakeslack: a webhook's body is not JSON")
		http.Error(w, "invalid_payload", http.StatusBadRequest)
		return
	}
	if body.UnfurlLinks == nil || *body.UnfurlLinks || body.UnfurlMedia == nil || *body.UnfurlMedia {
		s.t.Errorf("fakeslack: a message leaves unfurling on")
	}
	s.mu.Lock()
	f := s.fault(Webhook, Webhook, "")
	if !f.fails() || f.Late {
		f.Error = cmp.Or(s.add(&Message{Channel: Webhook}, body.Text, body.Blocks), f.Error)
	}
	s.mu.Unlock()
	if f.Error != "" {
		f.Status = cmp.Or(f.Status, http.StatusBadRequest)
	}
	if !s.refuse(w, r, f) {
		fmt.Fprint(w, "ok")
	}
}
