package rules

import (
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/internal/match"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// ErrNewerFormat is wrapped by the error for an entry or a snapshot that a later release wrote.
var ErrNewerFormat = record.ErrNewer

// Entry is the journal message that puts these rules in force.
func (s *Set) Entry(now time.Time) []byte {
	return record.Entry{Arrived: record.At(now), Rules: s.source}.Encode()
}

// NamespaceList is the journal message for the namespaces that the live cluster, when asked,
// listed as Terminating.
func NamespaceList(asked time.Time, terminating []audit.Object) []byte {
	const maxBytes = 512 << 10
	e := record.Entry{Arrived: record.At(asked), Listed: true}
	for i := range terminating {
		e.Terminating = append(e.Terminating, match.Namespace(&terminating[i]))
	}
	data := e.Encode()
	if len(data) > maxBytes {
		// Which namespaces are there matters more than why.
		for i, n := range e.Terminating {
			e.Terminating[i] = record.Namespace{Name: n.Name, Since: n.Since}
		}
		data = e.Encode()
	}
	for len(data) > maxBytes {
		e.Terminating, e.Partial = e.Terminating[:len(e.Terminating)/2], true
		data = e.Encode()
	}
	return data
}
