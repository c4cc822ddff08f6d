package source

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// saveEvery bounds both the writes of a busy source's position, and what a crash makes it read again.
	saveEvery = time.Second
	// lastSaveTime is how long a source that is stopping may take to save its position.
	lastSaveTime = 5 * time.Second
)

// Reader keeps one source running.
type Reader struct {
	// Name labels the source's metrics and its lines in the log.
	Name string
	// Kind is stored with the position, so that a source of another kind under the same name starts afresh.
	Kind    string
	Source  Source
	Journal Journal
	Metrics *Metrics
	Log     *slog.Logger
}

// Run reads the source until ctx ends, and then returns nil. The source's own failures never end
// it. It returns an error only when the position cannot be saved, as when the lease has been lost.
func (r *Reader) Run(ctx context.Context, bookmarks Bookmarks) error {
	feed := newFeed(r, bookmarks)
	defer r.Metrics.stop(r.Name)
	// Until the provider has answered, nobody knows what it is holding back.
	feed.setStalled(true)
	defer r.Journal.HoldDeadlines(false)

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return r.keepReading(running, feed) })
	group.Go(func() error { return keepSaving(running, feed) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveTime)
	defer cancel()
	return feed.save(last)
}

func (r *Reader) keepReading(ctx context.Context, feed *Feed) error {
	var backoff Backoff
	for {
		began := time.Now()
		err := r.Source.Read(ctx, feed)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, ErrRestart) {
			continue
		}
		feed.Failed(err)
		if time.Since(began) > 2*CallTimeout {
			backoff = Backoff{}
		}
		if err := backoff.Pause(ctx); err != nil {
			return err
		}
	}
}

// ErrRestart is what a Source's Read returns to be called again at once. It is not a failure.
var ErrRestart = errors.New("the source must start again")

func keepSaving(ctx context.Context, feed *Feed) error {
	for {
		if err := Sleep(ctx, saveEvery); err != nil {
			return err
		}
		feed.updateLag()
		feed.updateHold()
		// A save that is cut short may have been written all the same, and the last save would then be refused.
		if err := feed.save(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
}
