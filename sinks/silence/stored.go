package silence

import (
	"encoding/json"
	"fmt"
	"time"
)

// This file is the stored form of a silence. The JSON names here never change.

const format = 1

type storedSilence struct {
	Format    int            `json:"format"`
	ID        string         `json:"id"`
	Matchers  storedMatchers `json:"matchers"`
	Author    string         `json:"author"`
	Reason    string         `json:"reason"`
	CreatedAt time.Time      `json:"createdAt"`
	Until     time.Time      `json:"until"`
}

type storedMatchers struct {
	Clusters   []string `json:"clusters,omitempty"`
	Rules      []string `json:"rules,omitempty"`
	Severities []string `json:"severities,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
	Users      []string `json:"users,omitempty"`
	Incidents  []string `json:"incidents,omitempty"`
	Exact      bool     `json:"exact,omitempty"`
}

func encodeStored(s Silence) ([]byte, error) {
	return json.Marshal(storedSilence{
		Format: format, ID: s.ID, Matchers: storedMatchers(s.Matchers),
		Author: s.Author, Reason: s.Reason, CreatedAt: s.CreatedAt, Until: s.Until,
	})
}

func decodeStored(data []byte) (Silence, error) {
	var v storedSilence
	if err := json.Unmarshal(data, &v); err != nil {
		return Silence{}, err
	}
	if v.Format != format {
		return Silence{}, fmt.Errorf("the silence is stored in format %d", v.Format)
	}
	s := Silence{ID: v.ID, Matchers: Matchers(v.Matchers), Author: v.Author, Reason: v.Reason, CreatedAt: v.CreatedAt, Until: v.Until}
	return s, s.check()
}
