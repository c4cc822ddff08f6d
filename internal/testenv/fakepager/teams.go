package fakepager

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Teams is a workflow that posts the Adaptive Cards that it is sent. It takes only RichTextBlocks,
// since Teams reads Markdown in every other element that holds text.
type Teams struct {
	URL string
	t   testing.TB

	mu    sync.Mutex
	cards []Card
}

// Card is what people see of one card.
type Card struct {
	Lines []string
	// Color is that of the first line.
	Color string
	Links []string
}

type teamsMessage struct {
	Type        string `json:"type"`
	Attachments []struct {
		ContentType string       `json:"contentType"`
		ContentURL  *string      `json:"contentUrl"`
		Content     adaptiveCard `json:"content"`
	} `json:"attachments"`
}

type adaptiveCard struct {
	Schema  string `json:"$schema"`
	Type    string `json:"type"`
	Version string `json:"version"`
	MSTeams struct {
		Width string `json:"width"`
	} `json:"msteams"`
	Body []struct {
		Type    string `json:"type"`
		Spacing string `json:"spacing"`
		Inlines []struct {
			Type     string `json:"type"`
			Text     string `json:"text"`
			Size     string `json:"size"`
			Weight   string `json:"weight"`
			Color    string `json:"color"`
			FontType string `json:"fontType"`
			IsSubtle bool   `json:"isSubtle"`
		} `json:"inlines"`
	} `json:"body"`
	Actions []struct {
		Type  string `json:"type"`
		Title string `json:"title"`
		URL   string `json:"url"`
	} `json:"actions"`
}

// NewTeams starts a server on loopback, for as long as the test lasts.
func NewTeams(t testing.TB) *Teams {
	teams := &Teams{t: t}
	server := httptest.NewServer(http.HandlerFunc(teams.post))
	t.Cleanup(server.Close)
	teams.URL = server.URL + "/workflows/1?sig=fake-webhook-secret"
	return teams
}

// Cards gives what has been posted, oldest first.
func (s *Teams) Cards() []Card {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.cards)
}

func (s *Teams) post(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client went away.
	}
	var m teamsMessage
	decodeErr := decode(r, body, 28_000, &m)
	card, err := m.card()
	if err := errors.Join(decodeErr, err); err != nil {
		s.t.Errorf("fakepager: Teams refuses this: %v\n%s", err, body)
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cards = append(s.cards, card)
	w.WriteHeader(http.StatusAccepted)
}

func (m *teamsMessage) card() (card Card, err error) {
	if m.Type != "message" || len(m.Attachments) != 1 || m.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive" {
		return card, errors.New("want a message with one Adaptive Card")
	}
	content := m.Attachments[0].Content
	if content.Type != "AdaptiveCard" || content.Version != "1.2" || len(content.Body) == 0 {
		return card, errors.New("want an AdaptiveCard with a body, of version 1.2, which has RichTextBlock")
	}
	for i, block := range content.Body {
		if block.Type != "RichTextBlock" || len(block.Inlines) != 1 || block.Inlines[0].Type != "TextRun" || block.Inlines[0].Text == "" {
			return card, fmt.Errorf("element %d is not a RichTextBlock with one TextRun", i)
		}
		card.Lines = append(card.Lines, block.Inlines[0].Text)
	}
	card.Color = content.Body[0].Inlines[0].Color
	for _, action := range content.Actions {
		if action.Type != "Action.OpenUrl" || action.URL == "" {
			return card, errors.New("want actions that open a URL")
		}
		card.Links = append(card.Links, action.URL)
	}
	return card, nil
}
