package fakeslack

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

type socket struct {
	mu   sync.Mutex // one press at a time
	conn *websocket.Conn
	acks chan string
}

func (s *Server) socket(w http.ResponseWriter, r *http.Request) {
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer conn.Close()
	if conn.WriteMessage(websocket.TextMessage, []byte(`{"type":"hello","num_connections":1}`)) != nil {
		return
	}
	c := &socket{conn: conn, acks: make(chan string, 16)}
	s.mu.Lock()
	s.sockets = append(s.sockets, c)
	s.mu.Unlock()
	go func() {
		for conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(time.Minute)) == nil {
			time.Sleep(5 * time.Second)
		}
	}()
	var ack struct {
		ID string `json:"envelope_id"`
	}
	for conn.ReadJSON(&ack) == nil {
		c.acks <- ack.ID
	}
	close(c.acks)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sockets = slices.DeleteFunc(s.sockets, func(other *socket) bool { return other == c })
}

// Disconnect drops every Socket Mode connection, as Slack does every few hours.
func (s *Server) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.sockets {
		c.conn.Close()
	}
	s.sockets = nil
}

// Press has a member press the button with this label, and waits for the app's acknowledgement.
// It fails if the message has no such button or no app is connected.
func (s *Server) Press(m Message, label, member string) error {
	var button element
	for _, b := range m.blocks {
		for _, e := range b.Elements {
			if e.Type == "button" && e.text().Text == label {
				button = e
			}
		}
	}
	if button.Type == "" {
		return fmt.Errorf("the message has no button %q", label)
	}
	trigger := rand.Text()
	s.mu.Lock()
	s.forms[trigger] = nil
	s.mu.Unlock()
	return s.interact(fmt.Sprintf(`{
		"type":"block_actions","user":{"id":%q,"username":"member","name":"member"},"channel":{"id":%[2]q},"trigger_id":%[7]q,
		"container":{"type":"message","channel_id":%[2]q,"message_ts":%[3]q,"thread_ts":%[8]q},
		"actions":[{"type":"button","block_id":"b","action_id":%[4]q,"value":%[5]q,"action_ts":"%[6]d.000000"}]}`,
		member, m.channelID, m.TS, button.ActionID, button.Value, time.Now().Unix(), trigger, m.Thread))
}

// interact sends the app what someone did, and waits for its acknowledgement.
func (s *Server) interact(payload string) error {
	s.mu.Lock()
	sockets := slices.Clone(s.sockets)
	s.mu.Unlock()
	if len(sockets) == 0 {
		return errors.New("no app is connected by Socket Mode")
	}
	c, id := sockets[len(sockets)-1], rand.Text()
	c.mu.Lock()
	defer c.mu.Unlock()
	envelope := fmt.Appendf(nil, `{"type":"interactive","envelope_id":%q,"accepts_response_payload":false,"payload":%s}`, id, payload)
	if err := c.conn.WriteMessage(websocket.TextMessage, envelope); err != nil {
		return err
	}
	select {
	case got := <-c.acks:
		if got != id {
			return errors.New("the connection closed, or the app acknowledged another envelope")
		}
		return nil
	case <-time.After(30 * time.Second): // Slack waits 3 s, which a busy test machine cannot promise
		return errors.New("the press was not acknowledged")
	}
}
