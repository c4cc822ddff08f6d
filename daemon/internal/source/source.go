// Package source holds what all sources of audit events share: trying again with back-off, saying
// why once, the metrics, and the stored position.
//
// A kind of source is a package below this one. It implements Source, and only fetches: it hands
// what it gets to a Feed, and returns an error when something goes wrong. "Adding a source"
// in docs/architecture.md lists the files to change.
//
// The order is always the same: deliver, which returns when the journal has the events, and only
// then move the position. A crash between the two makes the source read some events again, and
// the engine recognizes those. So nothing is lost, and nothing counts twice.
package source

import (
	"context"
	"io"
	"math/rand/v2"
	"time"
)

// Source fetches audit events from one place.
type Source interface {
	// Read goes on from the feed's position, until ctx ends or something fails. After an error it is
	// called again, but never while an earlier call is running. Fail gives an error its reason.
	//
	// It must call feed.Working when the provider has answered, even with nothing new. After Read has
	// failed, the cluster's deadlines wait until it does, however much it delivers.
	Read(ctx context.Context, feed *Feed) error
	// Check tries every permission that Read needs, and says what it found. It delivers nothing
	// and moves no position.
	Check(ctx context.Context) (string, error)
}

// Journal is the ingest step, as one source sees it. It knows which cluster a message belongs to.
type Journal interface {
	// Write returns when the journal has the messages' events. A message that cannot be read is
	// counted in the receipt, and is no error. After an error, the same messages may be written again.
	Write(ctx context.Context, messages [][]byte) (Receipt, error)
	// WriteStream is Write for one message that is too large to hold in memory.
	WriteStream(ctx context.Context, message io.Reader) (Receipt, error)
	// HoldDeadlines says whether the deadlines of this source's clusters must wait for it.
	HoldDeadlines(wait bool)
}

// Receipt says what was in the messages of one write.
type Receipt struct {
	// Latest is the time of the newest event.
	Latest time.Time
	// Unreadable counts the messages, and the events inside others, that were passed over.
	Unreadable      int
	FirstUnreadable string
}

// Bookmarks keeps one source's position. A lease does that, and refuses once it has been lost.
type Bookmarks interface {
	Bookmark() []byte
	SaveBookmark(ctx context.Context, bookmark []byte) error
}

// CallTimeout is the deadline of one call to a provider.
const CallTimeout = 30 * time.Second

const (
	firstPause   = time.Second
	longestPause = 30 * time.Second
)

// Backoff gives pauses that double from a second to half a minute. Its zero value is ready to use.
type Backoff struct{ last time.Duration }

// Pause waits, or returns ctx's error. It cuts up to half of the pause at random, so that sources
// that failed together do not come back together.
func (b *Backoff) Pause(ctx context.Context) error {
	b.last = min(max(2*b.last, firstPause), longestPause)
	return Sleep(ctx, b.last-rand.N(b.last/2))
}

// Sleep waits, or returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
