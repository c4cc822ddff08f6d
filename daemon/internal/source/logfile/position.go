package logfile

import (
	"slices"
	"time"
)

// maxRemembered is how many logs that no file holds any more keep their offsets. Such a log may
// come back, as when a mount was missing for a while, and must not be read twice.
const maxRemembered = 200

// position is what a file source stores: how far each log has been read, by its fingerprint.
type position struct {
	Logs map[string]*progress `json:"logs"`
}

// progress is how far one log has been read.
type progress struct {
	// Offset counts uncompressed bytes, and is always at the end of a line.
	Offset int64 `json:"offset"`
	// Finished is true once a compressed copy has been read to its end, so that none is unpacked again.
	Finished bool `json:"finished,omitempty"`
	// Gone is when the last file that held the log went away, or zero while one holds it.
	Gone time.Time `json:"gone,omitzero"`
}

func (p *position) of(f *file) *progress {
	if p.Logs[f.fingerprint] == nil {
		p.Logs[f.fingerprint] = &progress{Offset: f.headOffset}
	}
	return p.Logs[f.fingerprint]
}

// forgetOld notes which logs none of the files holds, and forgets those that have been gone longest.
func (p *position) forgetOld(files []*file) {
	held := map[string]bool{}
	for _, f := range files {
		held[f.fingerprint] = true
	}
	var gone []string
	for fingerprint, log := range p.Logs {
		if held[fingerprint] {
			log.Gone = time.Time{}
			continue
		}
		if log.Gone.IsZero() {
			log.Gone = time.Now().UTC().Truncate(time.Second)
		}
		gone = append(gone, fingerprint)
	}
	// When no file is there at all, the folder is more likely missing than empty.
	if len(gone) <= maxRemembered || len(files) == 0 {
		return
	}
	slices.SortFunc(gone, func(a, b string) int { return p.Logs[b].Gone.Compare(p.Logs[a].Gone) })
	for _, fingerprint := range gone[maxRemembered:] {
		delete(p.Logs, fingerprint)
	}
}
