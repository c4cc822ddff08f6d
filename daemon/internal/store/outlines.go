package store

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/kubewitness/kubewitness/history"
)

// History and activity are saved with an outline for each run of their stream's sequences. An outline is
// much smaller than its run, and tells a search which of that run's blocks it must read (search.go).
//
// Like the pages of an index, outlines are only a cache in the index stream. If one is missing or
// damaged, or describes an earlier stream of the same name, its run is read in its place.

// A run ends when it has this many bytes, or spans this many sequences.
const runBytes, runSequences = 2 << 20, 4096

// outlineVersion must be raised when the type or the meaning of outlines changes.
const outlineVersion = 2

// blockStream is a stream of history blocks.
type blockStream struct {
	name, prefix string
	// outlineSubject ends in outlineVersion, and formerSubjects in the versions before it.
	outlineSubject string
	formerSubjects []string

	// written is how many bytes this replica has stored since it last looked for a whole run.
	written atomic.Int64
	saving  *semaphore.Weighted // It guards looked.
	// looked is where the stream ended when this replica last did so, or zero if it has not.
	looked uint64
}

func newBlockStream(name, prefix, outlines string) *blockStream {
	subject := func(version int) string { return indexPrefix + outlines + "." + strconv.Itoa(version) }
	b := &blockStream{name: name, prefix: prefix, outlineSubject: subject(outlineVersion), saving: semaphore.NewWeighted(1)}
	// Earlier releases also saved the indexes of alerts and incidents here.
	b.formerSubjects = []string{indexPrefix + "alerts.1", indexPrefix + "incidents.1"}
	for version := 1; version < outlineVersion; version++ {
		b.formerSubjects = append(b.formerSubjects, subject(version))
	}
	return b
}

// run is the sequences from first to last.
type run struct{ first, last uint64 }

// runOf gives the run that a stored outline describes. It reports false if that run was in another stream.
func runOf(outline *message, stream *jetstream.StreamInfo) (run, bool) {
	r := run{number(outline.header, firstHeader), number(outline.header, throughHeader)}
	return r, outline.header.Get(createdHeader) == stamp(stream.Created) && 0 < r.first && r.first <= r.last && r.last <= stream.State.LastSeq
}

// decodeOutline gives nil if the data is damaged.
func decodeOutline(data []byte) *history.Outline {
	var outline history.Outline
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&outline) != nil || outline.Names == nil || outline.Names.Cap() == 0 {
		return nil
	}
	return &outline
}

// originOf reads from a block's subject and header which segment it belongs to.
func originOf(block *message) history.Origin {
	origin := history.Origin{Cluster: block.cluster(), Merged: block.header.Get(jetstream.MsgRollup) != ""}
	if name := block.subject[strings.LastIndexByte(block.subject, '.')+1:]; name != fullBlock {
		origin.Segment = name
	}
	return origin
}

func stamp(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) }

// SaveIndexes writes the outlines that are due. Any replica may call it, and it costs little when none are.
func (s *Store) SaveIndexes(ctx context.Context) error {
	return errors.Join(s.history.saveOutlines(ctx, s), s.activity.saveOutlines(ctx, s))
}

// saveOutlines writes an outline for each whole run that has none.
func (b *blockStream) saveOutlines(ctx context.Context, s *Store) error {
	if err := b.saving.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.saving.Release(1)
	written := b.written.Load()
	info, err := s.info(ctx, b.name, "")
	if err != nil {
		return err
	}
	// To look is to read the last blocks, so that waits until enough have come to make a run likely.
	state := info.State
	tooSmall := state.Bytes < runBytes && state.Msgs < runSequences
	littleIsNew := b.looked > 0 && b.looked <= state.LastSeq && state.LastSeq < b.looked+runSequences && written < runBytes
	if tooSmall || littleIsNew {
		return nil
	}
	if b.looked == 0 {
		if err := b.dropFormerOutlines(ctx, s); err != nil {
			return err
		}
	}
	if err := b.appendOutlines(ctx, s, info); err != nil {
		return err
	}
	b.looked = state.LastSeq
	b.written.Add(-written)
	return s.dropOutlines(ctx, b.outlineSubject, state.FirstSeq)
}

// dropOutlines removes a subject's outlines that cover only sequences below first, which have aged out.
func (s *Store) dropOutlines(ctx context.Context, subject string, first uint64) error {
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

// dropFormerOutlines removes the outlines that earlier releases made, since nothing else would.
func (b *blockStream) dropFormerOutlines(ctx context.Context, s *Store) error {
	for _, subject := range b.formerSubjects {
		last, err := s.get(ctx, indexStream, selector{LastFor: subject})
		if last != nil {
			err = s.purge(ctx, indexStream, subject, last.seq+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *blockStream) appendOutlines(ctx context.Context, s *Store, info *jetstream.StreamInfo) error {
	newest, err := s.get(ctx, indexStream, selector{LastFor: b.outlineSubject})
	if err != nil {
		return err
	}
	next, outlineSeq := max(info.State.FirstSeq, 1), uint64(0)
	if newest != nil {
		// Another replica may have described blocks that came after info was read.
		if info, err = s.info(ctx, b.name, ""); err != nil {
			return err
		}
		if r, current := runOf(newest, info); current {
			next, outlineSeq = max(next, r.last+1), newest.seq
		} else if err := s.purge(ctx, indexStream, b.outlineSubject, newest.seq+1); err != nil {
			return err
		}
	}
	for {
		m, err := b.makeOutline(ctx, s, next)
		if m == nil || err != nil {
			return err
		}
		m.Header.Set(createdHeader, stamp(info.Created))
		outlineSeq, err = s.publish(ctx, expect(m, b.outlineSubject, outlineSeq))
		if conflict(err) {
			return nil // Another replica is doing the same.
		} else if err != nil {
			return err
		}
		next = number(m.Header, throughHeader) + 1
	}
}

// errEnough ends a scan that has what it came for.
var errEnough = errors.New("enough has been read")

// makeOutline describes the run that begins at the sequence first. It gives nil if the run is not yet whole.
func (b *blockStream) makeOutline(ctx context.Context, s *Store, first uint64) (*nats.Msg, error) {
	var blocks []*message
	var size int
	var last uint64
	err := s.scan(ctx, b.name, ">", first, math.MaxInt64, func(m *message) error {
		blocks, size, last = append(blocks, m), size+len(m.data), m.seq
		if size >= runBytes || last-first+1 >= runSequences {
			return errEnough
		}
		return nil
	})
	if !errors.Is(err, errEnough) {
		return nil, err
	}
	outliner := history.NewOutliner(size)
	for _, m := range blocks {
		if err := s.passOverDamage(m, outliner.AddBlock(originOf(m), m.seq, m.data)); err != nil {
			return nil, err
		}
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(outliner.Outline()); err != nil {
		return nil, err
	}
	if data.Len() > s.maxMessage {
		data.Reset() // It then reads as damaged, and the runs after it still get their outlines.
	}
	header := nats.Header{firstHeader: {strconv.FormatUint(first, 10)}, throughHeader: {strconv.FormatUint(last, 10)}}
	return &nats.Msg{Subject: b.outlineSubject, Header: header, Data: data.Bytes()}, nil
}
