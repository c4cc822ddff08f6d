package store

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
)

// An index is saved in pages. Each page has the summaries of one run of the stream's sequences.
//
// Say that the alert stream has reached sequence 1,230. Then one page covers 1 to 500, and another
// 501 to 1,000. A replica that has just started decodes those two messages, and 230 revisions.
//
// Pages are only a cache. If one is missing or damaged, or comes from another release or from an
// earlier stream of the same name, the revisions themselves are read in its place.

// pageRevisions is how many revisions make a page.
const pageRevisions = 500

// page covers the sequences above After, up to and including Through.
type page[S any] struct {
	After, Through uint64
	Summaries      []*S
}

func (p *page[S]) encode() ([]byte, error) {
	var plain bytes.Buffer
	err := gob.NewEncoder(&plain).Encode(p)
	return s2.Encode(nil, plain.Bytes()), err
}

// decodePage gives a page that covers nothing if the data is damaged.
func decodePage[S any](data []byte) page[S] {
	var p page[S]
	plain, err := decompress(data)
	if err != nil || gob.NewDecoder(bytes.NewReader(plain)).Decode(&p) != nil {
		return page[S]{}
	}
	return p
}

// decompress refuses a length that only damage could have written.
func decompress(data []byte) ([]byte, error) {
	const maxPlain = 64 << 20
	if size, err := s2.DecodedLen(data); err != nil || size > maxPlain {
		return nil, errors.New("damaged compressed data")
	}
	return s2.Decode(nil, data)
}

// lastPage finds the newest page, and the sequence up to which the pages cover the stream. That is
// zero if they describe something else, which shows in the time of the last revision that they cover.
func (x *index[S]) lastPage(ctx context.Context, s *Store) (pageSeq, through uint64, err error) {
	last, err := s.get(ctx, indexStream, selector{LastFor: x.pageSubject})
	if last == nil || err != nil {
		return 0, 0, err
	}
	through = number(last.header, throughHeader)
	if through == 0 {
		return last.seq, 0, nil
	}
	revision, err := s.get(ctx, x.stream, selector{Seq: through})
	if revision == nil || stamp(revision.time) != last.header.Get(throughTimeHeader) {
		through = 0
	}
	return last.seq, through, err
}

func stamp(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) }

func (x *index[S]) loadPages(ctx context.Context, s *Store) error {
	lastSeq, through, err := x.lastPage(ctx, s)
	if through == 0 || err != nil {
		return err
	}
	// Decoding is most of the work, so it uses every core.
	var pages []*page[S]
	var decoding errgroup.Group
	decoding.SetLimit(runtime.GOMAXPROCS(0))
	err = s.scan(ctx, indexStream, x.pageSubject, 1, lastSeq, func(m *message) error {
		p := &page[S]{}
		pages = append(pages, p)
		decoding.Go(func() error {
			*p = decodePage[S](m.data)
			return nil
		})
		return nil
	})
	if err := errors.Join(err, decoding.Wait()); err != nil {
		return err
	}
	x.latest = make(map[revisionKey]*S, len(pages)*pageRevisions/2)
	for _, p := range pages {
		if err := x.addPage(ctx, s, p); err != nil {
			return err
		}
	}
	return nil
}

// addPage first reads whatever lies between the last page and this one.
func (x *index[S]) addPage(ctx context.Context, s *Store, p *page[S]) error {
	if p.Through <= x.read {
		return nil
	}
	if err := x.readRevisions(ctx, s, p.After); err != nil {
		return err
	}
	for _, summary := range p.Summaries {
		x.add(summary)
	}
	x.read = p.Through
	return nil
}

// SaveIndexes writes the pages and the outlines that are due. Any replica may call it, and it costs little when none are.
func (s *Store) SaveIndexes(ctx context.Context) error {
	return errors.Join(s.alertIndex.savePages(ctx, s), s.incidentIndex.savePages(ctx, s),
		s.history.saveOutlines(ctx, s), s.activity.saveOutlines(ctx, s))
}

func (x *index[S]) savePages(ctx context.Context, s *Store) error {
	if err := x.saving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.saving.Release(1)
	info, err := s.info(ctx, x.stream, "")
	if err != nil {
		return err
	}
	first, last := info.State.FirstSeq, info.State.LastSeq
	if info.State.Msgs < pageRevisions || x.saved <= last && last < x.saved+pageRevisions {
		return nil
	}
	pageSeq, through, err := x.lastPage(ctx, s)
	if err != nil {
		return err
	}
	if through == 0 && pageSeq > 0 {
		if err := s.purge(ctx, indexStream, x.pageSubject, pageSeq+1); err != nil {
			return err
		}
		pageSeq = 0
	}
	for x.saved = max(through, first-1); x.saved+pageRevisions <= last; {
		m, err := x.makePage(ctx, s, x.saved)
		if m == nil || err != nil {
			return err
		}
		pageSeq, err = s.publish(ctx, expect(m, x.pageSubject, pageSeq))
		if conflict(err) {
			return nil // Another replica is doing the same.
		} else if err != nil {
			return err
		}
		x.saved = number(m.Header, throughHeader)
	}
	return s.dropPages(ctx, x.pageSubject, first)
}

// makePage makes the page that follows the sequence after. It is nil if no revision does.
func (x *index[S]) makePage(ctx context.Context, s *Store, after uint64) (*nats.Msg, error) {
	revisions, err := s.batch(ctx, x.stream, selector{Seq: after + 1, NextFor: ">", Batch: pageRevisions, MaxBytes: 16 << 20})
	if err != nil {
		return nil, err
	}
	// Summaries with very long lists may not all fit in one message. The rest go in the next page.
	for ; len(revisions) > 0; revisions = revisions[:len(revisions)/2] {
		last := revisions[len(revisions)-1]
		p := page[S]{After: after, Through: last.seq}
		seen := map[revisionKey]bool{} // Only the last revision of each is needed.
		for _, m := range slices.Backward(revisions) {
			summary := x.summarize(m)
			if summary == nil {
				continue
			}
			if key, _ := x.locate(summary); !seen[key] {
				seen[key] = true
				p.Summaries = append(p.Summaries, summary)
			}
		}
		data, err := p.encode()
		if err != nil {
			return nil, err
		}
		if len(data) <= s.maxMessage {
			header := nats.Header{throughHeader: {strconv.FormatUint(last.seq, 10)}, throughTimeHeader: {stamp(last.time)}}
			return &nats.Msg{Subject: x.pageSubject, Header: header, Data: data}, nil
		}
	}
	return nil, nil
}

// dropPages removes a subject's pages or outlines that cover only sequences below first, which have aged out.
func (s *Store) dropPages(ctx context.Context, subject string, first uint64) error {
	for {
		oldest, err := s.get(ctx, indexStream, selector{Seq: 1, NextFor: subject})
		if oldest == nil || err != nil || number(oldest.header, throughHeader) >= first {
			return err
		}
		if err := s.purge(ctx, indexStream, subject, oldest.seq+1); err != nil {
			return err
		}
	}
}
