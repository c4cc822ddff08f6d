package decode

import (
	"bytes"

	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/internal/product/auditlog/event"
	"github.com/kubewitness/kubewitness/internal/product/auditlog/internal/jsonwalk"
)

// lazyFields decodes the fields that only a wanted event needs.
type lazyFields struct {
	groups, sourceIPs memo[[]string]
	extra             memo[map[string][]string]
	message           chars
	causes            memo[[]event.StatusCause]
}

func (l *lazyFields) fill(e *event.Event, w *wire) {
	e.Groups, e.Extra = l.groups.decode(w.User.Groups), l.extra.decode(w.User.Extra)
	if ips := l.sourceIPs.decode(w.SourceIPs); len(ips) > 0 {
		e.SourceIP = ips[len(ips)-1]
	}
	if w.Status != nil {
		if raw := w.Status.Message; len(raw) > 0 && raw[0] == '"' {
			l.message.b, _ = jsontext.AppendUnquote(l.message.b[:0], raw) // The only error is invalid UTF-8, which is replaced.
			e.StatusMessage = l.message.String()
		}
		if w.Status.Details != nil {
			e.StatusCauses = l.causes.decode(w.Status.Details.Causes)
		}
	}
}

// memo remembers the last value that it decoded, since one client's requests come in runs.
type memo[T any] struct {
	raw   []byte
	value T
}

func (m *memo[T]) decode(raw []byte) T {
	var value T
	if len(raw) == 0 {
		return value
	}
	if !bytes.Equal(raw, m.raw) {
		jsonwalk.UnmarshalLenient(raw, &value)
		m.raw, m.value = append(m.raw[:0], raw...), value
	}
	return m.value
}
