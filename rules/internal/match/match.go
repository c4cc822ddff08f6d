package match

import (
	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// maxObjects is the most deleted objects in one record. It keeps a record well within one journal message.
const maxObjects = 200

// Matcher makes records. It is for one goroutine.
type Matcher struct {
	Index *Index
	// Budget bounds what the rules may take from one batch. It is nil in a replay, where no sender waits.
	Budget *Budget
	// Trace may be nil.
	Trace *lang.Trace
	// Fail is told of each rule that fails on an event.
	Fail func(rule string, err error)

	// These let the records of one client share one Actor, and those that ask for the same one Operation.
	actors     map[uint64]*record.Actor
	operations map[record.Operation]*record.Operation
	// Most events give no record, so each is drafted here first, where it costs no allocation.
	draft          record.Record
	draftActor     record.Actor
	draftOperation record.Operation
}

// Append adds an event's records to a list. An event gives none, one, or several if it is a
// deletecollection of more than maxObjects.
func (m *Matcher) Append(list []record.Record, e *audit.Event) []record.Record {
	if e.Stage == audit.StageRequestReceived {
		return list
	}
	if audit.IsDryRun(e) {
		if isDeletion(&e.Head) {
			m.Trace.Note("", "delete requests were dry runs", "")
		}
		return list
	}

	r := m.startDraft(e)
	r.Matches = m.matchRules(e, &r.Request)
	if e.Part > 0 {
		return m.appendLaterPart(list, e, r)
	}
	read := readerFor(&e.Head)
	neededByFacts := read != nil && read(e, r)
	if wantsWrite(&e.Head) && readWrite(e, r) {
		neededByFacts = true
	}
	showsLabels := m.Index.Labels.read(e, r)
	if readSign := signReaderFor(&e.Head); readSign != nil {
		r.Sign = readSign(e, r)
	}
	if !neededByFacts && !showsLabels && r.Matches == nil {
		if r.Sign == nil {
			return list
		}
		r.Kind = record.SignOnly
	}
	if r.Kind == record.Finish && r.Matches == nil {
		m.Trace.Note("", "deletes were a node finishing a pod that was already deleted", "")
		return append(list, bareRecord(r))
	}
	if r.Kind == record.Scheduled && r.Matches == nil {
		return append(list, bareRecord(r))
	}
	m.detach(&r.Request, e)
	return appendInParts(list, r)
}

// appendLaterPart keeps what is new in a part of a split event other than its first: the objects
// that it lists as deleted, and the matches of rules that read bodies. The rest is in the first part.
func (m *Matcher) appendLaterPart(list []record.Record, e *audit.Event, r *record.Record) []record.Record {
	// This leaves each part room for its own records, whose numbers must differ from all others of the request.
	const recordsPerPart = 1 << 12
	if e.Verb != "deletecollection" || !readDeletion(e, r) || len(r.Objects) == 0 {
		r.Kind = record.Plain
		if r.Matches == nil {
			return list
		}
	}
	r.Part = e.Part * recordsPerPart
	m.detach(&r.Request, e)
	return appendInParts(list, r)
}

// appendInParts appends r as records of at most maxObjects objects. Only the first part has what
// belongs to the request as a whole, so that it counts once.
func appendInParts(list []record.Record, r *record.Record) []record.Record {
	for len(r.Objects) > maxObjects {
		part := *r
		part.Objects = r.Objects[:maxObjects:maxObjects]
		list = append(list, part)

		r.Objects = r.Objects[maxObjects:]
		r.Part++
		r.Matches, r.State, r.Labels = nil, nil, nil
	}
	return append(list, *r)
}
