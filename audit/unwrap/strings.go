package unwrap

import (
	"bytes"
	"encoding/base64"
	"errors"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// How gzip data and a JSON object begin in base64.
const (
	base64Gzip   = "H4sI"
	base64Object = "eyJ"
)

// searchString reads a JSON string as an input of its own, if it may hold events. They may be
// there as text, or in base64 as CloudWatch subscriptions, Firehose and Pub/Sub send them.
func (r *Reader) searchString(raw []byte, at path) error {
	switch {
	case at.strings == maxStringDepth:
		return nil
	case bytes.HasPrefix(raw, []byte(`"`+base64Gzip)) || bytes.HasPrefix(raw, []byte(`"`+base64Object)):
		return r.searchBase64(jsonwalk.Unquote(raw), at.intoString())
	case mentionsEvent(raw):
		spare := buffers.Get().(*[64 << 10]byte)
		defer buffers.Put(spare)
		return r.readAll(lookahead.Over(jsonwalk.AppendUnquoted(spare[:0], raw), 1), at.intoString())
	}
	return nil
}

func (r *Reader) searchBase64(text []byte, at path) error {
	content, notBase64 := base64.StdEncoding.AppendDecode(nil, text)
	if notBase64 != nil {
		return nil //nolint:nilerr // Other text begins in the same way.
	}
	in, err := lookahead.Open(bytes.NewReader(content), make([]byte, 16<<10), r.limitInflated)
	if err == nil {
		err = r.readAll(in, at)
	}
	if err != nil && !errors.Is(err, audit.ErrTooLarge) {
		r.events.Skip("damaged gzip data: " + err.Error())
		return nil
	}
	return err
}

// mentionsEvent saves reading the many strings that cannot hold an event.
func mentionsEvent(raw []byte) bool {
	for _, word := range []string{"auditID", "verb", "protoPayload", "AuditId", base64Gzip} {
		if bytes.Contains(raw, []byte(word)) {
			return true
		}
	}
	return false
}
