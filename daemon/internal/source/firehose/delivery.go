package firehose

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/klauspost/compress/gzip"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/webhook"
)

const (
	// maxRequest is Firehose's 64 MiB of records, once they are in base64, and some room for the JSON.
	maxRequest = 96 << 20
	// maxValue is above a record's 1,000 KiB, once it is in base64.
	maxValue = 2 << 20
	// batchBytes is how much of a request is held in memory before it goes to the journal.
	batchBytes = 2 << 20
)

// delivery reads one request, which has this form:
//
//	{"requestId": "…", "timestamp": 1772366400000, "records": [{"data": "BASE64"}, …]}
//
// A record from a CloudWatch subscription is gzipped JSON with a log group, a stream and its events.
type delivery struct {
	journal source.Journal
	status  *source.Status
	// countAsLarge waits for one of the turns that large requests share.
	countAsLarge func() error

	requestID string
	batch     [][]byte
	size      int
	unpacker  gzip.Reader
}

func (d *delivery) read(ctx context.Context, body io.Reader) error {
	values := &boundedValues{reader: io.LimitReader(body, maxRequest)}
	decoder := json.NewDecoder(values)
	values.decoder = decoder
	if err := expect(decoder, '{'); err != nil {
		return err
	}
	hasRecords := false
	for decoder.More() {
		member, err := decoder.Token()
		switch {
		case err != nil:
			return malformed(err)
		case member == "records":
			hasRecords, err = true, d.readRecords(ctx, decoder)
		case member == "requestId":
			err = malformed(decoder.Decode(&d.requestID))
		default:
			err = malformed(decoder.Decode(new(json.RawMessage)))
		}
		if err != nil {
			return err
		}
	}
	if err := expect(decoder, '}'); err != nil {
		return err
	}
	if !hasRecords {
		return malformed(errors.New("it has no records; other senders post to /audit"))
	}
	return d.flush(ctx)
}

func (d *delivery) readRecords(ctx context.Context, decoder *json.Decoder) error {
	if err := expect(decoder, '['); err != nil {
		return err
	}
	for decoder.More() {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return malformed(err)
		}
		if err := d.take(ctx, raw); err != nil {
			return err
		}
	}
	return expect(decoder, ']')
}

// take adds a small record to the batch. A large one goes to the journal as it is unpacked.
func (d *delivery) take(ctx context.Context, raw []byte) error {
	r, err := readRecord(raw, &d.unpacker)
	switch {
	case err != nil:
		// Refusing would only bring the same record again, and hold up those around it.
		d.status.Unreadable(1, "a Firehose record: "+err.Error())
		return nil //nolint:nilerr // It has been counted.
	case isAnotherLog(r.head):
		return nil
	case !r.isWhole:
		return d.stream(ctx, r)
	}
	d.batch, d.size = append(d.batch, r.head), d.size+len(r.head)
	if d.size >= batchBytes {
		return d.flush(ctx)
	}
	return nil
}

func (d *delivery) stream(ctx context.Context, r record) error {
	if err := d.flush(ctx); err != nil {
		return err
	}
	if err := d.countAsLarge(); err != nil {
		return err
	}
	message, err := r.open(&d.unpacker)
	if err != nil {
		return err
	}
	receipt, err := d.journal.WriteStream(ctx, message)
	if err == nil {
		d.status.Delivered(1, receipt)
	}
	return err
}

func (d *delivery) flush(ctx context.Context) error {
	if len(d.batch) == 0 {
		return nil
	}
	receipt, err := d.journal.Write(ctx, d.batch)
	if err != nil {
		return err
	}
	d.status.Delivered(len(d.batch), receipt)
	d.batch, d.size = nil, 0
	return nil
}

// boundedValues fails once a decoder has been given more than maxValue that it has not yet
// consumed, since it holds each value whole.
type boundedValues struct {
	reader  io.Reader
	decoder *json.Decoder
	given   int64
}

func (b *boundedValues) Read(p []byte) (int, error) {
	if b.given-b.decoder.InputOffset() > maxValue {
		return 0, fmt.Errorf("one value in it has over %s", config.Size(maxValue))
	}
	n, err := b.reader.Read(p[:min(len(p), maxValue/8)])
	b.given += int64(n)
	return n, err
}

func expect(decoder *json.Decoder, want json.Delim) error {
	got, err := decoder.Token()
	if err == nil && got != want {
		err = fmt.Errorf("expected %v", want)
	}
	return malformed(err)
}

// malformed gives the refusal for an error in reading the request, or nil for nil.
func malformed(err error) error {
	if _, refused := errors.AsType[*webhook.Refusal](err); refused || err == nil {
		return err
	}
	return webhook.Refuse(http.StatusBadRequest, "this is not a whole Firehose request of up to %s: %v", config.Size(maxRequest), err)
}
