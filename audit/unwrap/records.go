package unwrap

import (
	"bytes"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// tryRecord reads raw as a record if it is valid JSON. Otherwise it does nothing and returns false.
func (r *Reader) tryRecord(raw []byte, at path) (valid bool, err error) {
	// Most records are plain events, which need no search.
	if at.inString() || at.managed != nil {
		if e := r.events.DecodeOrdered(raw); e != nil {
			return true, r.searchRecord(at, func() error { r.deliverOrSkip(e, nil, at); return nil })
		}
	} else if bytes.Contains(raw, []byte(`verb"`)) { // In a wrapper's string, that quote has a backslash before it.
		if delivered, valid := r.events.TryEvent(raw); delivered || !valid {
			return valid, nil
		}
	}
	v := jsonview.Parse(raw)
	if v.Kind() == 0 {
		return false, nil
	}
	return true, r.searchRecord(at, func() error { return r.searchInMemory(v, at) })
}

// walkRecord reads the next value as a record, where it could not be taken whole.
func (r *Reader) walkRecord(walk *jsonwalk.Decoder, at path) error {
	return r.searchRecord(at, func() error { return r.searchLarge(walk, at) })
}

// readRecord reads the next value as a record, whatever its size.
func (r *Reader) readRecord(walk jsonwalk.Walker, at path) error {
	v, large, err := walk.View()
	switch {
	case err != nil:
		return err
	case large != nil:
		return r.walkRecord(large, at)
	}
	_, err = r.tryRecord(v.Raw(), at)
	return err
}

// readRecords reads the elements of the next value, an array, as records.
func (r *Reader) readRecords(walk jsonwalk.Walker, at path) error {
	isOutermost := at.lists == 0 && !at.inString()
	count := 0
	err := walk.Elements(func() error {
		count++
		if count > 1 {
			r.lastInRecord = ""
		}
		if isOutermost {
			r.events.Item = count
		}
		return r.readRecord(walk, at.intoList())
	})
	if err == nil && count == 0 && !at.inString() {
		r.emptyLists++
	}
	return err
}

// searchRecord runs the search of one record, and counts the record as skipped if nothing comes of it.
func (r *Reader) searchRecord(at path, search func() error) error {
	if at.inString() {
		return search() // The string is part of a record, which does the counting.
	}
	r.lastInRecord = ""
	if !r.isRequest {
		r.inflated = 0 // A file may be of any size, so there the limit is for each record.
	}
	before := r.accounted()
	err := search()
	if err == nil && r.accounted() == before {
		r.events.Skip(decode.ErrNoEvent.Error())
	}
	return err
}

// accounted grows with each event, skip and empty list. A search that leaves it unchanged has found nothing.
func (r *Reader) accounted() int {
	stats := r.events.Stats()
	return stats.Events + stats.Skipped + r.emptyLists
}
