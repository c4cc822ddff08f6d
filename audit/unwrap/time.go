package unwrap

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// wrapperTime is the time for an event that has none: the one that the nearest wrapper or the
// line's prefix gives, or else the fallback.
func (p path) wrapperTime() time.Time {
	for _, wrapper := range slices.Backward(p.wrappers) {
		var t time.Time
		_ = firstTime(jsonwalk.Over(wrapper), 2, &t) // It ends in an error when it finds one, and on a prefix.
		if !t.IsZero() {
			return t
		}
		for word := range bytes.FieldsSeq(wrapper[:min(len(wrapper), maxPrefix)]) {
			if t := decode.LooseTime(word); !t.IsZero() {
				return t
			}
		}
	}
	return p.fallbackTime
}

var errFound = errors.New("found")

// firstTime looks depth levels into the next value. It passes over the times at which a
// collector got the record, which are later than the record's own.
func firstTime(d *jsonwalk.Decoder, depth int, t *time.Time) error {
	switch kind := d.Kind(); {
	case kind == '{' && depth > 0:
		return d.Members(func(name string) error {
			if strings.HasPrefix(name, "ingest") || strings.HasPrefix(name, "observed") {
				return d.Skip()
			}
			return firstTime(d, depth-1, t)
		})
	case kind == '[' && depth > 0:
		return d.Elements(func() error { return firstTime(d, depth-1, t) })
	}
	raw, err := d.Whole()
	*t = decode.LooseTime(raw)
	if !t.IsZero() {
		return errFound
	}
	return err
}
