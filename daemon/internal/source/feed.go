package source

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"
)

// bookmarkFormat is the version of the bookmark, and of every source's position inside it.
const bookmarkFormat = 1

// bookmark is what is stored for a source.
type bookmark struct {
	Format   int             `json:"format"`
	Kind     string          `json:"kind"`
	Position json.RawMessage `json:"position,omitempty"`
}

// Feed is where a running source puts what it reads, and how it says how it is doing.
type Feed struct {
	*Status
	journal   Journal
	bookmarks Bookmarks
	// unusable is why the stored bookmark may be neither used nor replaced.
	unusable error
	saved    []byte

	mu       sync.Mutex
	bookmark bookmark
	// stalled is true while the source fails, and unorderedUntil is in the future while it brings
	// events out of order. Either makes deadlines wait.
	stalled        bool
	unorderedUntil time.Time
	// holding is what the journal was last told.
	holding bool
}

func newFeed(r *Reader, bookmarks Bookmarks) *Feed {
	f := &Feed{Status: NewStatus(r.Name, r.Metrics, r.Log), journal: r.Journal, bookmarks: bookmarks, saved: bookmarks.Bookmark()}
	f.bookmark = bookmark{Format: bookmarkFormat, Kind: r.Kind}
	if len(f.saved) == 0 {
		return f
	}
	var stored bookmark
	err := json.Unmarshal(f.saved, &stored)
	switch {
	case stored.Format > bookmarkFormat:
		f.unusable = fmt.Errorf("its position was stored in format %d by a newer kubewitness; this one reads format %d", stored.Format, bookmarkFormat)
	case err != nil:
		f.log.Error("a source's stored position is damaged, so it starts afresh", "error", err)
	case stored.Kind == r.Kind:
		f.bookmark = stored
	}
	return f
}

// Position decodes the last position that Advance was given, on any replica, into what into points
// to. It reports false if the source has none yet.
func (f *Feed) Position(into any) (bool, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unusable != nil || f.bookmark.Position == nil {
		return false, f.unusable
	}
	if err := json.Unmarshal(f.bookmark.Position, into); err != nil {
		f.bookmark.Position = nil
		return false, fmt.Errorf("its stored position is damaged, so it starts afresh: %w", err)
	}
	return true, nil
}

// Advance moves the position, which is stored as JSON within a second. Everything before the
// position must have been delivered.
func (f *Feed) Advance(position any) error {
	encoded, err := json.Marshal(position)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bookmark.Position = encoded
	return nil
}

func (f *Feed) save(ctx context.Context) error {
	f.mu.Lock()
	encoded, err := json.Marshal(f.bookmark)
	f.mu.Unlock()
	if err != nil || f.unusable != nil || bytes.Equal(encoded, f.saved) {
		return err
	}
	if err := f.bookmarks.SaveBookmark(ctx, encoded); err != nil {
		return fmt.Errorf("saving the position of source %s: %w", f.name, err)
	}
	f.saved = encoded
	return nil
}

// Deliver returns when the journal has the messages, each of which holds any number of events. It
// waits for as long as the journal is full or down, so its only error is ctx's.
func (f *Feed) Deliver(ctx context.Context, messages [][]byte) error {
	if len(messages) == 0 {
		return ctx.Err()
	}
	var backoff Backoff
	for failed := false; ; failed = true {
		receipt, err := f.journal.Write(ctx, messages)
		if err == nil {
			f.Delivered(len(messages), receipt)
			if failed {
				f.Working()
			}
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		f.Failed(journalFailure(err))
		if err := backoff.Pause(ctx); err != nil {
			return err
		}
	}
}

// DeliverStream is Deliver for one message that is too large to hold in memory. It tries only once.
func (f *Feed) DeliverStream(ctx context.Context, message io.Reader) error {
	receipt, err := f.journal.WriteStream(ctx, message)
	if err != nil {
		return journalFailure(err)
	}
	f.Delivered(1, receipt)
	return nil
}

func journalFailure(err error) error {
	return Fail(JournalDown, "the journal cannot take the events: %w", err)
}

// Failed records a failure that the source will try to get over by itself. Deadlines wait until
// Working is called. An error that Read returns is recorded for it.
func (f *Feed) Failed(err error) {
	f.Status.Failed(err)
	f.setStalled(true)
}

// Impaired records a failure in one part of a source whose other parts work. It shows as any
// failure does, but deadlines do not wait: they might wait for ever, while events are arriving.
func (f *Feed) Impaired(err error) {
	f.Status.Failed(err)
	f.setStalled(false)
}

// Working records that the provider has answered, even if it had nothing new.
func (f *Feed) Working() {
	f.Status.Working()
	f.setStalled(false)
}

func (f *Feed) setStalled(stalled bool) {
	f.mu.Lock()
	f.stalled = stalled
	f.mu.Unlock()
	f.updateHold()
}

// Unordered makes deadlines wait for a while. A source calls it while it works off a backlog in no
// particular order, when a new event does not show that the older ones have come.
func (f *Feed) Unordered(d time.Duration) {
	f.mu.Lock()
	if until := time.Now().Add(d); until.After(f.unorderedUntil) {
		f.unorderedUntil = until
	}
	f.mu.Unlock()
	f.updateHold()
}

// updateHold tells the journal whether deadlines must wait, if that has changed.
func (f *Feed) updateHold() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if wait := f.stalled || time.Now().Before(f.unorderedUntil); wait != f.holding {
		f.holding = wait
		f.journal.HoldDeadlines(wait)
	}
}
