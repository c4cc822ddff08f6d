package decode

import (
	"bytes"
	"errors"

	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
)

// An apiserver always begins and ends its output in the same way, which is how that output is known.
const (
	batchStart = `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[`
	batchEnd   = `]}`
	itemStart  = `{"level":`
	lineStart  = `{"kind":"Event",`
)

// AtBatch reports whether an apiserver's EventList comes next in the input.
func AtBatch(in *lookahead.Reader) bool {
	first, ok := bytes.CutPrefix(in.Head(len(batchStart)+len(lineStart)), []byte(batchStart))
	return ok && (bytes.HasPrefix(first, []byte(itemStart)) || bytes.HasPrefix(first, []byte(lineStart)))
}

// ReadBatch reads the EventList that AtBatch has seen. It fails only if the list is not valid JSON
// or the input fails, and may have emitted events by then.
func (d *Decoder) ReadBatch(in *lookahead.Reader) error {
	in.Discard(len(batchStart))
	items := jsonwalk.ItemReader{
		MaxString: d.options.MaxString,
		Begin:     func() { d.Line, d.Item = in.Line(), d.Item+1 },
		Quick:     d.takeOrdered,
		Try:       func(raw []byte) (bool, error) { return d.tryItem(raw), nil },
		Exact:     d.readItem,
	}
	if err := items.Read(in); err != nil {
		return err
	}
	if string(in.Head(len(batchEnd))) == batchEnd {
		in.Discard(len(batchEnd))
		return nil
	}
	// Anything else that closes the list must be valid too. It is read as the end of an empty list.
	in.Unread([]byte(batchStart))
	rest := jsonwalk.New(in, d.options.MaxString)
	return rest.Close(rest.Skip())
}

// takeOrdered delivers the item with which data begins, if it is a sound event in the apiserver's order. It gives its length, or zero.
func (d *Decoder) takeOrdered(data []byte) (length int) {
	if length = d.ordered.read(data); length == 0 {
		return 0
	}
	e, err := d.eventOf(&d.ordered.wire)
	if err != nil {
		return 0
	}
	d.Deliver(e)
	return length
}

// tryItem delivers or skips one item of a batch. If raw is not valid JSON, it does nothing and
// returns false.
func (d *Decoder) tryItem(raw []byte) bool {
	e, err := d.Decode(raw, Bodies{})
	switch {
	case err == nil:
		d.Deliver(e)
	case jsonwalk.TooDeep(err) || !jsonwalk.Valid(raw):
		return false
	case raw[0] != '{':
		d.Skip(ErrNoEvent.Error())
	default:
		d.Skip(jsonwalk.Reason(err))
	}
	return true
}

// readItem delivers or skips the next item of a batch, whatever its size.
func (d *Decoder) readItem(walk *jsonwalk.Decoder) error {
	raw, err := walk.Whole()
	switch {
	case err != nil:
		return err
	case raw != nil && d.tryItem(raw):
		return nil
	case raw != nil:
		d.Skip(ErrNoEvent.Error())
		return nil
	case walk.Kind() != '{':
		d.Skip(ErrNoEvent.Error())
		return walk.Skip()
	}
	fields := d.NewFields()
	err = walk.Members(func(name string) error {
		if !IsField(name) {
			return walk.Skip()
		}
		return fields.Keep(walk, name)
	})
	if err != nil {
		return err
	}
	if e, err := d.Decode(fields.Object(), fields.Bodies); err != nil {
		d.Skip(jsonwalk.Reason(err))
	} else {
		d.Deliver(e)
	}
	return nil
}

// ReadLine reads the next line if it is one whole event of an apiserver's log, of ordinary size.
// Otherwise it leaves the line in the input and returns false.
func (d *Decoder) ReadLine(in *lookahead.Reader) bool {
	if string(in.Head(len(lineStart))) != lineStart {
		return false
	}
	data, end := in.Find([]byte("\n"), 0, jsonwalk.MaxWhole)
	if end < 0 {
		return false
	}
	delivered, _ := d.TryEvent(data[:end])
	if delivered {
		in.Discard(end)
	}
	return delivered
}

// TryEvent delivers raw if it is a sound event with a time of its own, and otherwise does nothing.
// It also reports whether raw is valid JSON, which it has usually found out on the way.
func (d *Decoder) TryEvent(raw []byte) (delivered, valid bool) {
	e, err := d.Decode(raw, Bodies{})
	if err != nil {
		return false, errors.Is(err, ErrNoEvent) || !jsonwalk.TooDeep(err) && jsonwalk.Valid(raw)
	}
	if e.Time.IsZero() {
		return false, true
	}
	d.Deliver(e)
	return true, true
}
