// Package fakeslack is a strict Slack for tests: the Web API, incoming webhooks and Socket Mode.
// It refuses what Slack would, fails the test for what Slack merely advises against, and can be
// made to fail in each of Slack's ways.
package fakeslack

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// The credentials that the server takes, and a channel to use. Any channel exists unless a fault
// says otherwise.
const (
	BotToken = "xoxb-fake-bot-token"
	AppToken = "xapp-fake-app-token"
	Channel  = "#alerts"
	// Webhook is the method of a post to an incoming webhook, and the channel that it lands in.
	Webhook = "webhook"
)

// Server is the fake.
type Server struct {
	t      testing.TB
	server *httptest.Server
	closed chan struct{}

	mu       sync.Mutex
	messages []*Message
	faults   []*Fault
	calls    map[string]int
	channels map[string]string // names by ID
	limits   map[string]*rate.Limiter
	barred   map[string]time.Time // until when a Retry-After stands
	sockets  []*socket
	lastTS   int64
	forms    map[string]*form // By trigger ID. A trigger that has opened none has nil.
}

// Fault is a way for calls to fail.
type Fault struct {
	// Method, such as "chat.postMessage" or Webhook, and Channel choose the calls. Empty means any.
	Method, Channel string
	// Message, if it is set, chooses only edits of the message with this TS, and calls for its thread.
	Message string
	// Times is how many calls fail. Zero means all, until Mend.
	Times int

	Status     int    // an HTTP status
	RetryAfter int    // seconds, for status 429
	Error      string // one of Slack's error codes, such as "token_revoked"
	Hang       bool   // no answer until the client gives up
	// Late makes the call take effect before it fails.
	Late bool
}

// New starts a server on loopback, for as long as the test lasts.
func New(t testing.TB) *Server {
	s := &Server{
		t: t, closed: make(chan struct{}), calls: map[string]int{}, channels: map[string]string{},
		limits: map[string]*rate.Limiter{}, barred: map[string]time.Time{}, forms: map[string]*form{},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.api)
	mux.HandleFunc("POST /services/T0/B0/fake-webhook-secret", s.webhook)
	mux.HandleFunc("GET /socket", s.socket)
	s.server = httptest.NewServer(mux)
	t.Cleanup(func() {
		close(s.closed)
		s.Disconnect()
		s.server.Close()
	})
	return s
}

// APIURL is the Web API's address.
func (s *Server) APIURL() string { return s.server.URL + "/api/" }

// WebhookURL is an incoming webhook's address.
func (s *Server) WebhookURL() string { return s.server.URL + "/services/T0/B0/fake-webhook-secret" }

// BotEnv gives the variables that make kubewitness post to Channel as a bot, with buttons.
func (s *Server) BotEnv() []string {
	return []string{
		"KUBEWITNESS_SLACK_API_URL=" + s.APIURL(), "KUBEWITNESS_SLACK_CHANNEL=" + Channel,
		"KUBEWITNESS_SLACK_BOT_TOKEN=" + BotToken, "KUBEWITNESS_SLACK_APP_TOKEN=" + AppToken,
	}
}

// WebhookEnv gives the variables that make kubewitness post to the incoming webhook.
func (s *Server) WebhookEnv() []string {
	return []string{"KUBEWITNESS_SLACK_API_URL=" + s.APIURL(), "KUBEWITNESS_SLACK_WEBHOOK_URL=" + s.WebhookURL()}
}

// Fail queues faults. A call meets the first that chooses it.
func (s *Server) Fail(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range faults {
		s.faults = append(s.faults, &f)
	}
}

// Mend removes every fault.
func (s *Server) Mend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

// Calls counts the calls of a method, failed ones too.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// Messages gives what has been posted outside threads, oldest first, each as last edited.
func (s *Server) Messages() []Message {
	return s.list(func(m *Message) bool { return m.Thread == "" && m.OnlyFor == "" })
}

// Replies gives a message's thread.
func (s *Server) Replies(to Message) []Message {
	return s.list(func(m *Message) bool { return m.Thread == to.TS })
}

// Ephemeral gives the messages that were shown to one person alone.
func (s *Server) Ephemeral() []Message {
	return s.list(func(m *Message) bool { return m.OnlyFor != "" })
}

// Plant adds a message as if the app had posted it earlier, with this ID on its one block.
func (s *Server) Plant(channel, text, blockID string) Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &Message{}
	m.channelID, m.Channel = s.channel(channel)
	s.add(m, text, fmt.Appendf(nil, `[{"type":"section","block_id":%q,"text":{"type":"plain_text","text":%q}}]`, blockID, text))
	return *m
}

// Delete removes a message, as a workspace's admin can.
func (s *Server) Delete(m Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages = slices.DeleteFunc(s.messages, func(c *Message) bool { return c.TS == m.TS })
}

func (s *Server) list(want func(*Message) bool) []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []Message
	for _, m := range s.messages {
		if want(m) {
			list = append(list, *m)
		}
	}
	return list
}

// channel takes a name or an ID, and gives both.
func (s *Server) channel(given string) (id, name string) {
	if name, ok := s.channels[given]; ok {
		return given, name
	}
	name = "#" + strings.TrimPrefix(given, "#")
	for id := range s.channels {
		if s.channels[id] == name {
			return id, name
		}
	}
	id = fmt.Sprintf("C%08d", len(s.channels)+1)
	if channelID.MatchString(given) {
		id, name = given, given
	}
	s.channels[id] = name
	return id, name
}

// fault counts a call and says how it is to fail, if at all.
func (s *Server) fault(method, channel, message string) Fault {
	s.calls[method]++
	key := method + " " + channel
	if wait := time.Until(s.barred[key]); wait > 0 {
		s.t.Errorf("fakeslack: %s came %v before its Retry-After had passed", key, wait)
	}
	for i, f := range s.faults {
		if f.Method != "" && f.Method != method || f.Channel != "" && f.Channel != channel || f.Message != "" && f.Message != message {
			continue
		}
		if f.Times--; f.Times == 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		s.barred[key] = time.Now().Add(time.Duration(f.RetryAfter) * time.Second)
		return *f
	}
	// Slack lets short bursts through.
	limit := rate.NewLimiter(1, 3)
	switch method {
	case "chat.postMessage", Webhook:
	case "chat.update":
		key, limit = method, rate.NewLimiter(50.0/60, 5)
	default:
		return Fault{}
	}
	if s.limits[key] == nil {
		s.limits[key] = limit
	}
	if !s.limits[key].Allow() {
		s.t.Errorf("fakeslack: %s is over the rate limit", key)
		return Fault{Status: http.StatusTooManyRequests, RetryAfter: 1}
	}
	return Fault{}
}

func (f Fault) fails() bool { return f.Hang || f.Status != 0 || f.Error != "" }

// refuse answers with a fault that is below the level of Slack's error codes, if this is one.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, f Fault) bool {
	switch {
	case f.Hang:
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
		panic(http.ErrAbortHandler)
	case f.Status != 0:
		if f.RetryAfter > 0 {
			w.Header().Set("Retry-After", fmt.Sprint(f.RetryAfter))
		}
		http.Error(w, f.Error, f.Status)
	}
	return f.Status != 0
}
