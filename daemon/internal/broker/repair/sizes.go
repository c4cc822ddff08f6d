package repair

import (
	"encoding/json"
	"os"
	"path/filepath"
)

// A block that is missing, or was cut exactly between two messages, looks sound. After a clean stop
// it can still be found out, by comparing it with the size that it had then.

const sizesFormat = 1

// sizesNote is a stored format.
type sizesNote struct {
	Format int           `json:"format"`
	Blocks map[int]int64 `json:"blocks"`
}

// NoteSizes records the sizes of all blocks for the next call of Store. The server must have stopped.
func NoteSizes(dataDir string) error {
	return eachStream(dataDir, func(s *stream) error {
		sizes, err := s.blockSizes()
		if err != nil {
			return err
		}
		data, err := json.Marshal(sizesNote{sizesFormat, sizes})
		if err != nil {
			return err
		}
		return os.WriteFile(s.sizesFile(), data, 0o600)
	})
}

func (s *stream) sizesFile() string { return filepath.Join(s.dir, "block-sizes.json") }

// sizesAtStop is nil if there is no note that can be read, as after a crash.
func (s *stream) sizesAtStop() map[int]int64 {
	var note sizesNote
	data, err := os.ReadFile(s.sizesFile())
	if err != nil || json.Unmarshal(data, &note) != nil || note.Format != sizesFormat {
		return nil
	}
	return note.Blocks
}

// forgetSizes removes the note, which is true only until the server runs again.
func (s *stream) forgetSizes() error { return ignoreMissing(os.Remove(s.sizesFile())) }
