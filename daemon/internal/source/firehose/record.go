package firehose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/kubewitness/kubewitness/config"
)

const (
	// maxRecord bounds one record once it is unpacked.
	maxRecord = 32 << 20
	// maxHead is how much of an unpacked record is held in memory.
	maxHead = 1 << 20
	// auditStreams starts the names of the audit log's streams. EKS's other logs share the log group.
	auditStreams = "kube-apiserver-audit"
)

// record is one record of a request, known to unpack without error and within the limit.
type record struct {
	Data []byte `json:"data"` // gzipped or not
	// head is the start of the unpacked data, or all of it if isWhole.
	head    []byte
	isWhole bool
}

// readRecord unpacks a record with an unpacker that serves one record after another, since a new one costs more than a small record does.
func readRecord(raw []byte, unpacker *gzip.Reader) (r record, err error) {
	if err := json.Unmarshal(raw, &r); err != nil {
		return r, err
	}
	unpacked, err := r.open(unpacker)
	if err != nil {
		return r, err
	}
	if r.head, err = io.ReadAll(io.LimitReader(unpacked, maxHead)); err != nil {
		return r, err
	}
	rest, err := io.Copy(io.Discard, io.LimitReader(unpacked, maxRecord-maxHead+1))
	if rest > maxRecord-maxHead {
		return r, fmt.Errorf("it unpacks to more than %s", config.Size(maxRecord))
	}
	r.isWhole = rest == 0
	return r, err
}

func (r record) open(unpacker *gzip.Reader) (io.Reader, error) {
	if !bytes.HasPrefix(r.Data, []byte("\x1f\x8b")) {
		return bytes.NewReader(r.Data), nil
	}
	return unpacker, unpacker.Reset(bytes.NewReader(r.Data))
}

// isAnotherLog reports whether a record is CloudWatch's test of the destination, or comes from one
// of EKS's other logs. Neither is a fault, so neither counts as unreadable. CloudWatch writes what
// tells before the events, so the head of a record is enough.
func isAnotherLog(head []byte) bool {
	const wanted = 3 // messageType, logGroup and logStream; the events after them need not be read
	envelope := map[json.Token]string{}
	decoder := json.NewDecoder(bytes.NewReader(head))
	for _, err := decoder.Token(); err == nil && len(envelope) < wanted && decoder.More(); {
		var name json.Token
		if name, err = decoder.Token(); name == "messageType" || name == "logGroup" || name == "logStream" {
			var value string
			err = decoder.Decode(&value)
			envelope[name] = value
		} else if err == nil {
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	group, stream := envelope["logGroup"], envelope["logStream"]
	fromEKS := strings.HasPrefix(group, "/aws/eks/") && strings.HasSuffix(group, "/cluster")
	return envelope["messageType"] == "CONTROL_MESSAGE" || fromEKS && stream != "" && !strings.HasPrefix(stream, auditStreams)
}
