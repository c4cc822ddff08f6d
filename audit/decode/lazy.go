package decode

import (
	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// lazyFields decodes the fields that only a wanted event needs.
type lazyFields struct {
	groups, sourceIPs memo[[]string]
	extra             memo[map[string][]string]
	message           chars
	causes            memo[[]audit.StatusCause]
}

func (l *lazyFields) fill(e *audit.Event, w *wire) {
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

// A memo holds at most maxMemos values, of at most maxMemoBytes of JSON each.
const maxMemos, maxMemoBytes = 32, 4 << 10

// memo remembers the values that it has decoded lately, since most requests come from a few clients.
type memo[T any] struct{ byJSON map[string]T }

func (m *memo[T]) decode(raw []byte) (value T) {
	if len(raw) == 0 {
		return value
	}
	if known, ok := m.byJSON[string(raw)]; ok {
		return known
	}
	decoded := new(T)
	jsonwalk.UnmarshalLenient(raw, decoded)
	if m.byJSON == nil || len(m.byJSON) >= maxMemos {
		m.byJSON = map[string]T{}
	}
	if len(raw) <= maxMemoBytes {
		m.byJSON[string(raw)] = *decoded
	}
	return *decoded
}
