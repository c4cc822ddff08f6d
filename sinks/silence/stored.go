package silence

import (
	"encoding/json"
	"fmt"
)

// This file is the stored form of a silence. It is the admin API's JSON, whose names never change.

// Format 2 adds matchers for namespace labels and annotations. A release that reads only format 1
// would pass over those fields and hide too much, so it must leave such a silence out. Every other
// silence is still written in format 1.
const (
	plainFormat    = 1
	metadataFormat = 2
)

type storedSilence struct {
	Format int `json:"format"`
	Silence
}

func encodeStored(s Silence) ([]byte, error) {
	format := plainFormat
	if s.Matchers.usesMetadata() {
		format = metadataFormat
	}
	return json.Marshal(storedSilence{format, s})
}

func decodeStored(data []byte) (Silence, error) {
	var v storedSilence
	if err := json.Unmarshal(data, &v); err != nil {
		return Silence{}, err
	}
	if v.Format != plainFormat && v.Format != metadataFormat {
		return Silence{}, fmt.Errorf("the silence is stored in format %d", v.Format)
	}
	return v.Silence, v.check()
}
