package fakeslack

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// form is a modal view with one text input.
type form struct {
	Type       string      `json:"type"`
	CallbackID string      `json:"callback_id"`
	Metadata   string      `json:"private_metadata"`
	Title      textObject  `json:"title"`
	Submit     *textObject `json:"submit"`
	Blocks     []formBlock `json:"blocks"`
}

type formBlock struct {
	Type    string      `json:"type"`
	BlockID string      `json:"block_id"`
	Label   *textObject `json:"label"`
	Element struct {
		Type     string `json:"type"`
		ActionID string `json:"action_id"`
	} `json:"element"`
}

func (f *form) input() *formBlock {
	i := slices.IndexFunc(f.Blocks, func(b formBlock) bool { return b.Type == "input" })
	if i < 0 {
		return nil
	}
	return &f.Blocks[i]
}

func (s *Server) openForm(body string) answer {
	var request struct {
		Trigger string `json:"trigger_id"`
		View    form   `json:"view"`
	}
	err := json.Unmarshal([]byte(body), &request)
	if opened, known := s.forms[request.Trigger]; !known || opened != nil {
		return answer{Error: "invalid_trigger_id"}
	}
	f, input := &request.View, request.View.input()
	short := func(t *textObject) bool { return t != nil && t.Type == "plain_text" && length(t.Text) <= 24 }
	if err != nil || f.Type != "modal" || !short(&f.Title) || !short(f.Submit) || len(f.Metadata) > 3000 ||
		input == nil || input.Label == nil || input.Element.Type != "plain_text_input" {
		s.t.Errorf("fakeslack: an invalid view: %s", body)
		return answer{Error: "invalid_arguments"}
	}
	s.forms[request.Trigger] = f
	return answer{}
}

// Submit has a member type words into a form that the app has opened, and submit it. It fails if no
// form is open.
func (s *Server) Submit(member, words string) error {
	var open *form
	s.mu.Lock()
	for trigger, f := range s.forms {
		if f != nil {
			open = f
			delete(s.forms, trigger)
			break
		}
	}
	s.mu.Unlock()
	if open == nil {
		return errors.New("no form is open")
	}
	return s.interact(fmt.Sprintf(`{"type":"view_submission","user":{"id":%q,"name":"member"},"view":{"type":"modal",
		"callback_id":%q,"private_metadata":%q,"state":{"values":{%q:{%q:{"type":"plain_text_input","value":%q}}}}}}`,
		member, open.CallbackID, open.Metadata, open.input().BlockID, open.input().Element.ActionID, words))
}
