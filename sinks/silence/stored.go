package silence

import (
	"encoding/json"
	"fmt"
	"time"
)

// This file is the stored form of a silence. The JSON names here never change.

// Format 2 adds matchers for namespace labels and annotations. A release that reads only format 1
// would pass over those fields and hide too much, so it must leave such a silence out. Every other
// silence is still written in format 1.
const (
	plainFormat    = 1
	metadataFormat = 2
)

type storedSilence struct {
	Format    int            `json:"format"`
	ID        string         `json:"id"`
	Matchers  storedMatchers `json:"matchers"`
	Author    string         `json:"author"`
	Reason    string         `json:"reason"`
	CreatedAt time.Time      `json:"createdAt"`
	Until     time.Time      `json:"until"`
	By        string         `json:"by,omitempty"`
}

type storedMatchers struct {
	Clusters   []string `json:"clusters,omitempty"`
	Rules      []string `json:"rules,omitempty"`
	Severities []string `json:"severities,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
	Users      []string `json:"users,omitempty"`
	Incidents  []string `json:"incidents,omitempty"`

	NamespaceLabels      map[string]string `json:"namespaceLabels,omitempty"`
	NamespaceAnnotations map[string]string `json:"namespaceAnnotations,omitempty"`

	Exact bool `json:"exact,omitempty"`
}

func encodeStored(s Silence) ([]byte, error) {
	format := plainFormat
	if s.Matchers.usesMetadata() {
		format = metadataFormat
	}
	return json.Marshal(storedSilence{
		Format: format, ID: s.ID, Matchers: storedMatchers(s.Matchers),
		Author: s.Author, By: s.By, Reason: s.Reason, CreatedAt: s.CreatedAt, Until: s.Until,
	})
}

func decodeStored(data []byte) (Silence, error) {
	var v storedSilence
	if err := json.Unmarshal(data, &v); err != nil {
		return Silence{}, err
	}
	if v.Format != plainFormat && v.Format != metadataFormat {
		return Silence{}, fmt.Errorf("the silence is stored in format %d", v.Format)
	}
	s := Silence{ID: v.ID, Matchers: Matchers(v.Matchers), Author: v.Author, By: v.By, Reason: v.Reason, CreatedAt: v.CreatedAt, Until: v.Until}
	return s, s.check()
}
