package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The vault's streams are opened apart from the others, because the daemon can go on without them.
// They hold only sealed bytes, and any replica may write to them.
const (
	vaultStream      = "KUBEWITNESS_VAULT"
	vaultInboxStream = "KUBEWITNESS_VAULT_INBOX"
	vaultPrefix      = "kubewitness.vault."
	vaultInboxPrefix = "kubewitness.vault-inbox."

	// partHeader says which part of a parcel a message is, and partsHeader how many there are.
	partHeader  = "Kubewitness-Part"
	partsHeader = "Kubewitness-Parts"
)

// ErrFull means that a stream is at its limit, and did not take a write.
var ErrFull = errors.New("it is full")

// Parcel is some bytes under a subject. It takes as many messages as it needs.
type Parcel struct {
	// Subject leaves out the stream's prefix.
	Subject string
	Data    []byte
	// Seq and Stored are the sequence and the time of a stored parcel's last message.
	Seq    uint64
	Stored time.Time
}

// Parcels is a stream of parcels. When it is full it refuses new ones, and drops nothing by itself.
type Parcels struct {
	store          *Store
	stream, prefix string
}

// Vault gives the vault's two streams. They need not exist yet.
func (s *Store) Vault() (inbox, shelves *Parcels) {
	return &Parcels{s, vaultInboxStream, vaultInboxPrefix}, &Parcels{s, vaultStream, vaultPrefix}
}

// Ensure creates the stream, or brings its limit up to date. If NATS has no room, it tries a quarter
// of the limit, and so on down to least.
func (p *Parcels) Ensure(ctx context.Context, limit, least int64) error {
	stream := jetstream.StreamConfig{
		Name: p.stream, Subjects: []string{p.prefix + ">"},
		MaxBytes: limit, Discard: jetstream.DiscardNew, AllowDirect: true, AllowAtomicPublish: true,
	}
	err := p.store.checkFormat(ctx, stream)
	if err == nil {
		err = p.store.ensureStream(ctx, stream)
	}
	if _, missing := p.store.info(ctx, p.stream, ""); outOfRoom(err) && missing == nil {
		return nil // It keeps the limit that it has.
	}
	for outOfRoom(err) && stream.MaxBytes > least {
		stream.MaxBytes = max(stream.MaxBytes/4, least)
		err = p.store.ensureStream(ctx, stream)
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", p.stream, err)
	}
	return nil
}

// Append returns once the parcels are on disk. They share their syncs. After an error, some may be stored.
func (p *Parcels) Append(ctx context.Context, parcels ...Parcel) error {
	const batchBytes = 8 << 20
	var batch []*nats.Msg
	size := 0
	for i, parcel := range parcels {
		parts := slices.Collect(slices.Chunk(parcel.Data, p.store.maxMessage))
		for n, part := range parts {
			m := nats.NewMsg(p.prefix + parcel.Subject)
			m.Data = part
			if len(parts) > 1 {
				m.Header.Set(partHeader, fmt.Sprint(n+1))
				m.Header.Set(partsHeader, fmt.Sprint(len(parts)))
			}
			batch = append(batch, m)
		}
		// A batch ends only between parcels, so that nothing comes between the parts of one.
		if size += len(parcel.Data); size < batchBytes && len(batch) < maxBatch && i < len(parcels)-1 {
			continue
		}
		if err := p.write(ctx, batch); err != nil {
			return err
		}
		batch, size = nil, 0
	}
	return nil
}

func (p *Parcels) write(ctx context.Context, batch []*nats.Msg) (err error) {
	if len(batch) == 1 {
		_, err = p.store.publish(ctx, batch[0])
	} else {
		_, err = p.store.publishBatch(ctx, batch)
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && strings.Contains(refusal.Description, "maximum bytes exceeded") {
		return ErrFull
	}
	return err
}

// Scan visits a subject's parcels, oldest first, up to the newest that was stored when it ends. One that
// has lost a part is visited with no data.
func (p *Parcels) Scan(ctx context.Context, subject string, visit func(Parcel) error) error {
	var data []byte // the parts so far
	var last, lastPart uint64
	take := func(m *message) error {
		subject := strings.TrimPrefix(m.subject, p.prefix)
		part, parts := number(m.header, partHeader), number(m.header, partsHeader)
		follows := part == lastPart+1 && m.seq == last+1 && data != nil
		if data != nil && !follows || part > 1 && !follows && lastPart == 0 {
			if err := visit(Parcel{Subject: subject, Seq: last}); err != nil {
				return err
			}
		}
		switch last, lastPart = m.seq, part; {
		case part <= 1:
			data = m.data
		case follows:
			data = append(data, m.data...)
		default:
			data = nil
		}
		if part < parts {
			return nil
		}
		whole := data
		data, lastPart = nil, 0
		if whole == nil {
			return nil
		}
		return visit(Parcel{Subject: subject, Data: whole, Seq: m.seq, Stored: m.time})
	}
	for {
		if err := p.store.scan(ctx, p.stream, p.prefix+subject, last+1, math.MaxUint64-1, take); err != nil {
			return err
		}
		// The replica that answered may be behind, so the leader has the last word.
		m, err := p.store.get(ctx, p.stream, selector{Seq: last + 1, NextFor: p.prefix + subject})
		if err == nil && m == nil && data != nil {
			return visit(Parcel{Subject: subject, Seq: last})
		}
		if err != nil || m == nil {
			return err
		}
		if err := take(m); err != nil {
			return err
		}
	}
}

// Trim removes a subject's messages up to and including seq. An empty subject stands for all.
func (p *Parcels) Trim(ctx context.Context, subject string, seq uint64) error {
	if subject != "" {
		subject = p.prefix + subject
	}
	return p.store.purge(ctx, p.stream, subject, seq+1)
}

// Usage says how much a stream holds.
type Usage struct {
	Bytes, Limit, Messages uint64
	// Last is the highest sequence that has been used, and Oldest is when the first message was stored.
	Last   uint64
	Oldest time.Time
	// BySubject counts the messages of each subject, if that was asked for.
	BySubject map[string]uint64
}

// Usage measures the stream.
func (p *Parcels) Usage(ctx context.Context, bySubject bool) (Usage, error) {
	filter := ""
	if bySubject {
		filter = ">"
	}
	info, err := p.store.info(ctx, p.stream, filter)
	if err != nil {
		return Usage{}, fmt.Errorf("stream %s: %w", p.stream, err)
	}
	u := Usage{
		Bytes: info.State.Bytes, Limit: uint64(info.Config.MaxBytes), Messages: info.State.Msgs,
		Last: info.State.LastSeq, Oldest: info.State.FirstTime, BySubject: map[string]uint64{},
	}
	for subject, messages := range info.State.Subjects {
		u.BySubject[strings.TrimPrefix(subject, p.prefix)] = messages
	}
	return u, nil
}
