package history

import (
	"iter"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/restore/diff"
	"github.com/kubewitness/kubewitness/rules"
)

// Activity holds the newest writes that match, newest first.
type Activity struct {
	Writes []Write `json:"writes"`
	// Truncated means that there are older matches too.
	Truncated bool `json:"truncated"`
	// Gaps are the times in its period for which the audit log is missing.
	Gaps []api.Gap `json:"gaps,omitempty"`
}

// Write is one request by which a person or a program changed something. History stores only its names.
type Write struct {
	Time        time.Time `json:"time"`
	Cluster     string    `json:"cluster"`
	Verb        string    `json:"verb"`
	Group       string    `json:"group,omitempty"`
	Resource    string    `json:"resource"`
	Subresource string    `json:"subresource,omitempty"`
	Namespace   string    `json:"namespace"`
	// Name is empty for a deletecollection, and for a create whose generated name the log does not show.
	Name         string            `json:"name"`
	User         string            `json:"user"`
	Impersonated string            `json:"impersonated,omitempty"`
	UserAgent    string            `json:"userAgent"`
	SourceIP     string            `json:"sourceIP,omitempty"`
	Extra        map[string]string `json:"extra,omitempty"`
	AuditID      string            `json:"auditID,omitempty"`

	// Changes are the fields that an update or a patch changed. AddChanges fills them in.
	Changes []diff.Field `json:"changes,omitzero"`
	// ChangesNote says why they are unknown, or are not exactly this write's.
	ChangesNote string `json:"changesNote,omitempty"`
	// UndoAt is a time for restore --at that gives the object as it was before, if that version is kept.
	UndoAt time.Time `json:"undoAt,omitzero"`
}

// FromWrites yields writes in the form of deletions, so that the same blocks and the same search serve
// both. A subresource follows its resource after a slash, as it does in RBAC. As with Pieces, each is
// valid only until the next is yielded.
func FromWrites(writes ...rules.Write) iter.Seq[*rules.Deletion] {
	return func(yield func(*rules.Deletion) bool) {
		var piece rules.Deletion
		var object [1]rules.Deleted
		for i := range writes {
			w := &writes[i]
			piece = rules.Deletion{
				Time: w.Time, AuditID: w.AuditID, Actor: w.Actor, Verb: w.Verb, Group: w.Group, Resource: w.Resource, Namespace: w.Namespace,
			}
			if w.Subresource != "" {
				piece.Resource += "/" + w.Subresource
			}
			if w.Verb != "deletecollection" {
				object[0] = rules.Deleted{Namespace: w.Namespace, Name: w.Name}
				piece.Objects = object[:]
			}
			if !yield(&piece) {
				return
			}
		}
	}
}

// Activity gives what a search through writes has found so far.
func (s *Search) Activity() Activity {
	s.settle()
	writes := make([]Write, len(s.rows))
	for i, r := range s.rows {
		resource, subresource, _ := strings.Cut(r.Resource, "/")
		name := r.Name
		if r.Possibly {
			name = ""
		}
		writes[i] = Write{
			Time: r.Time, Cluster: r.Cluster, Verb: r.Verb, Group: r.Group, Resource: resource, Subresource: subresource,
			Namespace: r.Namespace, Name: name, User: r.User, Impersonated: r.Impersonated,
			UserAgent: r.UserAgent, SourceIP: r.SourceIP, Extra: r.Extra, AuditID: r.AuditID,
		}
	}
	return Activity{Writes: writes, Truncated: s.truncated}
}
