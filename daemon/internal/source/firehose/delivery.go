package firehose

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/webhook"
)

const (
	// maxRequest is Firehose's 64 MiB of records, once they are in base64, and some room for the JSON.
	maxRequest = 96 << 20
	// maxRecord bounds one record once it is unpacked. Packed, it has 1,000 KiB at most.
	maxRecord = 32 << 20
	// batchBytes is how much of a request is held in memory before it goes to the journal.
	batchBytes = 4 << 20
	// auditStreams starts the names of the audit log's streams. EKS's other logs share the log group.
	auditStreams = "kube-apiserver-audit"
)

// delivery reads one request, which has this form:
//
//	{"requestId": "…", "timestamp": 1772366400000, "records": [{"data": "BASE64"}, …]}
//
// A record from a CloudWatch subscription is gzipped JSON with a log group, a stream and its events.
type delivery struct {
	journal source.Journal
	status  *source.Status

	requestID string
	batch     [][]byte
	size      int
}

func (d *delivery) read(ctx context.Context, body io.Reader) error {
	decoder := json.NewDecoder(io.LimitReader(body, maxRequest))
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
		message, err := unpack(raw)
		if err != nil {
			// Refusing would only bring the same record again, and hold up those around it.
			d.status.Unreadable(1, "a Firehose record: "+err.Error())
			continue
		}
		if isAnotherLog(message) {
			continue
		}
		d.batch, d.size = append(d.batch, message), d.size+len(message)
		if d.size >= batchBytes {
			if err := d.flush(ctx); err != nil {
				return err
			}
		}
	}
	return expect(decoder, ']')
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

func unpack(raw []byte) ([]byte, error) {
	var record struct {
		Data string `json:"data"`
	}
	if err := json.Unmarshal(raw, &record); err != nil {
		return nil, err
	}
	data, err := base64.StdEncoding.DecodeString(record.Data)
	if err != nil || !bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		return data, err
	}
	packed, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	data, err = io.ReadAll(io.LimitReader(packed, maxRecord+1))
	if len(data) > maxRecord {
		return nil, fmt.Errorf("it unpacks to more than %s", config.Size(maxRecord))
	}
	return data, err
}

// isAnotherLog reports whether a record is CloudWatch's test of the destination, or comes from one
// of EKS's other logs. Neither is a fault, so neither counts as unreadable.
func isAnotherLog(message []byte) bool {
	var envelope struct {
		MessageType string `json:"messageType"`
		LogGroup    string `json:"logGroup"`
		LogStream   string `json:"logStream"`
	}
	if json.Unmarshal(message, &envelope) != nil {
		return false
	}
	fromEKS := strings.HasPrefix(envelope.LogGroup, "/aws/eks/") && strings.HasSuffix(envelope.LogGroup, "/cluster")
	return envelope.MessageType == "CONTROL_MESSAGE" || fromEKS && envelope.LogStream != "" && !strings.HasPrefix(envelope.LogStream, auditStreams)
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
