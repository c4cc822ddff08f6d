package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/kubewitness/kubewitness/daemon/internal/source"
)

const (
	// batchBytes is how much text goes to the journal in one write.
	batchBytes = 1 << 20
	// maxBuffered is how many files may keep their buffers while they wait for their turn.
	maxBuffered = 16
	// compressTime is how long a gzip file that ends too soon is taken to be still in the making.
	compressTime = time.Minute
)

// pass reads, once, all that is new in some files.
//
// Lines are merged by the time of their events. After an hour's downtime, reading one apiserver's
// log to its end before the next would show the engine an hour in which half the requests are
// missing, and a namespace that the other apiserver removed would look stuck. The merge also
// reads rotated files in the right order, whatever their names.
type pass struct {
	feed     *source.Feed
	position *position
	// discard moves the position without delivering anything.
	discard bool

	cursors []*cursor
	batch   [][]byte
	size    int
	// failure is a file's error that the next pass should try again.
	failure error
}

func (p *pass) run(ctx context.Context) error {
	waiting := make([]*cursor, 0, len(p.cursors))
	for _, c := range p.cursors {
		if !p.next(c, len(p.cursors) > 1) {
			continue
		}
		waiting = append(waiting, c)
		if len(waiting) > maxBuffered {
			c.park()
		}
	}

	for len(waiting) > 0 {
		slices.SortStableFunc(waiting, func(a, b *cursor) int { return a.eventTime.Compare(b.eventTime) })
		// The earliest file has its turn until it passes the next one.
		c, alone := waiting[0], len(waiting) == 1
		more := p.next(c, false)
		for more && (alone || !c.eventTime.After(waiting[1].eventTime)) {
			if err := p.take(ctx, c); err != nil {
				return err
			}
			more = p.next(c, !alone)
		}
		if !more {
			waiting = waiting[1:]
		}
	}
	return p.flush(ctx)
}

// next takes the cursor's next line in hand, and reports whether there is one.
func (p *pass) next(c *cursor, withTime bool) bool {
	err := c.load()
	if err == nil {
		if withTime {
			c.readTime()
		}
		return true
	}
	c.park()
	f := c.file
	switch {
	case errors.Is(err, io.EOF):
		f.exhausted, c.finished = true, f.compressed
	case errors.Is(err, errReplaced):
		// The next poll finds the rest of this log in its copy.
	case isDamagedGzip(err):
		f.exhausted = true
		if !errors.Is(err, io.ErrUnexpectedEOF) || time.Since(f.info.ModTime()) > compressTime {
			p.feed.Unreadable(1, fmt.Sprintf("the rest of %s: %v", f.path, err))
		}
	default:
		p.failure = describe(err)
	}
	return false
}

// isDamagedGzip tells an error in a file's content from one of the disk, which always has a path.
func isDamagedGzip(err error) bool {
	_, fromDisk := errors.AsType[*fs.PathError](err)
	return !fromDisk
}

func (p *pass) take(ctx context.Context, c *cursor) error {
	if c.long {
		return p.takeLong(ctx, c)
	}
	if line := c.take(); len(line) > 0 {
		p.batch, p.size = append(p.batch, line), p.size+len(line)
	}
	if p.size < batchBytes {
		return nil
	}
	return p.flush(ctx)
}

func (p *pass) takeLong(ctx context.Context, c *cursor) error {
	if err := p.flush(ctx); err != nil {
		return err
	}
	rest := &restOfLine{text: c.text}
	line := io.MultiReader(bytes.NewReader(c.take()), rest)
	if !p.discard {
		// An error of the file's own is dealt with below, and must not stop the other files.
		if err := p.feed.DeliverStream(ctx, line); err != nil && rest.err == nil {
			return err
		}
	}
	// The journal stops reading a line that it cannot make sense of.
	if _, err := io.Copy(io.Discard, rest); err != nil {
		// The line is read again from its start, if the file ever holds all of it.
		c.offset, c.broken = p.position.of(c.file).Offset, err
		return ctx.Err()
	}
	c.offset += rest.length
	return p.flush(ctx)
}

// flush delivers the batch, and only then moves the position to where the cursors are.
func (p *pass) flush(ctx context.Context) error {
	if !p.discard {
		if err := p.feed.Deliver(ctx, p.batch); err != nil {
			return err
		}
	}
	p.batch, p.size = nil, 0
	for _, c := range p.cursors {
		log := p.position.of(c.file)
		log.Offset, log.Finished = c.offset, c.finished
	}
	if p.discard {
		// A crash must not leave a position from which the rest of the old lines would be delivered.
		return ctx.Err()
	}
	return p.feed.Advance(p.position)
}
