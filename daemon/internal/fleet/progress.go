package fleet

import (
	"errors"
	"fmt"
	"time"
)

// Progress is what a replica says of its own work.
type Progress struct {
	// Receiving is set if the replica has had events lately.
	Receiving bool
	// Stalled is set if one of its tasks has stopped moving.
	Stalled bool
}

// SetProgress says how this replica is getting on. The others learn of it with the next beat.
func (f *Fleet) SetProgress(p Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.progress = p
}

// Correlating returns nil if events are being correlated, and otherwise says why not. They are if some
// replica is receiving them, every cluster has a replica at work on it, and no replica has stalled.
func (f *Fleet) Correlating() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.inTouch(time.Now()) {
		return errors.New("this replica is not in touch with the others")
	}
	all, worked := f.progress, map[string]bool{}
	for id, m := range f.members {
		if id == f.id {
			continue
		}
		all.Receiving, all.Stalled = all.Receiving || m.progress.Receiving, all.Stalled || m.progress.Stalled
		for _, name := range m.jobs {
			worked[name] = true
		}
	}
	for name, j := range f.jobs {
		here := j.turn != nil && j.turn.held.Load()
		if j.Stage == Correlating && !here && !worked[name] {
			return fmt.Errorf("no replica is correlating cluster %s", name)
		}
	}
	switch {
	case all.Stalled:
		return errors.New("a replica has stalled")
	case !all.Receiving:
		return errors.New("no events are arriving")
	}
	return nil
}
