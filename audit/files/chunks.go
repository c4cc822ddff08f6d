package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/form"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
	"github.com/kubewitness/kubewitness/audit/unwrap"
)

// batch is what came of a stretch of one file.
type batch[T any] struct {
	values  []timed[T]
	summary decode.Summary
	order   order
	// Only a file's last batch has these.
	empty error // why the file has no events, if it has none
	err   error
}

type timed[T any] struct {
	time  time.Time
	value T
}

// splitter cuts one file into chunks of whole documents, which other goroutines decode. What it
// cannot cut, such as one long array, it decodes itself.
type splitter[T any] struct {
	*job[T]
	batches     chan chan batch[T] // in the file's order, each to be filled when it is ready
	recent      time.Time          // of the last event before what is read next
	defaultTime time.Time          // for events without a time that come before any that has one
}

// split starts to read f. The channel is closed after the last batch, or when ctx ends.
func (j *job[T]) split(ctx context.Context, f *file) <-chan chan batch[T] {
	s := &splitter[T]{job: j, batches: make(chan chan batch[T], j.ahead)}
	go func() {
		defer close(s.batches)
		last := s.file(ctx, f)
		s.queue(ctx) <- last
	}()
	return s.batches
}

// queue reserves the next place in the file's order.
func (s *splitter[T]) queue(ctx context.Context) chan<- batch[T] {
	slot := make(chan batch[T], 1)
	select {
	case s.batches <- slot:
	case <-ctx.Done():
	}
	return slot
}

// file reads all of f, and returns the batch that ends it.
func (s *splitter[T]) file(ctx context.Context, f *file) batch[T] {
	in, err := f.open(s.reopen)
	if err != nil {
		return batch[T]{err: err}
	}
	defer in.Close()
	var failure error // of the file itself, as against its gzip data
	text, err := lookahead.Open(lookahead.ReadFunc(func(p []byte) (n int, err error) {
		err = ctx.Err()
		if err == nil {
			n, err = in.Read(p)
			s.done.Add(int64(n))
		}
		if err != nil && !errors.Is(err, io.EOF) {
			failure = err
		}
		return n, err
	}), make([]byte, min(s.chunkSize, 32<<10)), nil)
	if err != nil {
		return batch[T]{empty: err, err: failure}
	}
	head := bytes.Clone(text.Head(form.HeadSize))
	if reason := form.Unreadable(head); reason != "" {
		return batch[T]{empty: errors.New(reason)}
	}
	if rows := unwrap.FromCSV(text); rows != nil {
		text = lookahead.New(rows, make([]byte, 32<<10))
	}
	s.defaultTime = cmp.Or(firstStageTime(text.Head(s.chunkSize)), f.modified())
	var last batch[T]
	if reason := form.Guess(head); reason != "" {
		last.empty = unwrap.NoEvents(reason)
	}
	if err := s.chunks(ctx, text); errors.Is(err, audit.ErrTooLarge) {
		last.summary.Stats = audit.Stats{Skipped: 1, FirstSkip: err.Error()}
	} else if err != nil {
		last.summary.Stats = audit.Stats{Skipped: 1, FirstSkip: "damaged gzip data: " + err.Error()}
	}
	last.err = failure
	return last
}

// chunks hands the file's text to other goroutines, in pieces that end where a document does.
func (s *splitter[T]) chunks(ctx context.Context, text *lookahead.Reader) error {
	for more := true; more && ctx.Err() == nil; {
		data := text.Head(s.chunkSize)
		end := lastBoundary(data)
		if len(data) < s.chunkSize && text.Err() == nil {
			end, more = len(data), false
		}
		if end > 0 {
			s.decodeAside(ctx, data[:end], text.Line())
			s.recent = cmp.Or(lastStageTime(data[:end]), s.recent)
			text.Discard(end)
			continue
		}
		var err error
		more, err = s.decodeHere(ctx, text)
		if err != nil {
			return err
		}
	}
	return nil
}

// lastBoundary returns the start of the last line that surely begins a document, or 0. Inside a
// document, what follows a closing brace is a comma or another bracket.
func lastBoundary(data []byte) int {
	for end := len(data) - 1; end > 0; {
		end = bytes.LastIndexByte(data[:end], '\n')
		if end < 0 {
			break
		}
		closesObject := bytes.HasSuffix(bytes.TrimRight(data[max(end-8, 0):end], jsonwalk.Space), []byte("}"))
		goesOn := bytes.IndexByte([]byte(jsonwalk.Space+",]}"), data[end+1]) >= 0
		if closesObject && !goesOn {
			return end + 1
		}
	}
	return 0
}

var chunkBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// decodeAside decodes a copy of data, which begins at the given line, on another goroutine.
func (s *splitter[T]) decodeAside(ctx context.Context, data []byte, line int) {
	slot := s.queue(ctx)
	s.cores <- struct{}{}
	chunk := chunkBuffers.Get().(*bytes.Buffer)
	chunk.Reset()
	chunk.Write(data)
	var b batch[T]
	r := unwrap.NewFileReader(s.decoder(&b, b.order.add))
	go func() {
		_ = r.ReadAll(lookahead.Over(chunk.Bytes(), line)) // Data in memory cannot fail.
		b.summary = r.Close()
		chunkBuffers.Put(chunk)
		<-s.cores
		slot <- b
	}()
}

// decodeHere reads the next document, however long, and passes its events on as it goes.
func (s *splitter[T]) decodeHere(ctx context.Context, text *lookahead.Reader) (more bool, err error) {
	var b batch[T]
	eventsPerBatch := s.chunkSize >> 10 // An event takes about 1 KiB.
	events := s.decoder(&b, func(t time.Time) {
		b.order.add(t)
		if b.order.events%eventsPerBatch == 0 {
			s.queue(ctx) <- batch[T]{values: b.values, order: b.order}
			b.values = nil
		}
	})
	r := unwrap.NewFileReader(events)
	more, err = r.ReadNext(text)
	s.recent = events.Recent
	b.summary = r.Close()
	s.queue(ctx) <- b
	return more, err
}

// decoder returns a decoder that gathers the converted events in b, and tells seen of every event.
func (s *splitter[T]) decoder(b *batch[T], seen func(time.Time)) *decode.Decoder {
	events := decode.New(decode.Options{
		Seen: func(t time.Time, _ *audit.ManagedCluster) { seen(t) },
		Want: s.want, MaxString: maxString, MaxBody: s.maxBody, DefaultTime: s.defaultTime,
		Emit: func(e *audit.Event) {
			if value, ok := s.convert(e); ok {
				b.values = append(b.values, timed[T]{e.Time, value})
			}
		},
	})
	events.Recent = s.recent
	return events
}
