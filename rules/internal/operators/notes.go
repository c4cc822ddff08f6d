package operators

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
)

const (
	// noteLead is how long before its deletions a program may say which revision it applies.
	noteLead = record.Minute
	// noteLag is how long after a request a program may write an Event about it.
	noteLag = 5 * record.Second
)

func (e *Evidence) rememberNote(r *record.Record) {
	notes, _ := e.notes.Get(r.Actor.User)
	i := len(notes)
	for i > 0 && notes[i-1].Time > r.Time {
		i--
	}
	notes = slices.Insert(notes, i, note{r.Time, *r.Write.Note})
	e.notes.Put(r.Actor.User, slices.Delete(notes, 0, max(len(notes)-maxNotesPerProgram, 0)), maxKeys)
}

// Revision gives the git revision that a program was applying when it deleted an object. It is
// empty if the log does not show one, or if the program was at work on several objects that all fit.
func (e *Evidence) Revision(r *record.Request, object *record.Object) string {
	notes, _ := e.notes.Get(r.Actor.User)
	d := deletion{r, object}
	var tied, near []note
	for _, n := range notes {
		if n.Note.Revision == "" || n.Time < r.Time-noteLead || n.Time > r.Time+noteLag {
			continue
		}
		if slices.Contains(object.Extra().Marks, record.MarkOf(n.Note.Object)) || d.Namespace == n.Note.Object {
			tied = append(tied, n)
		} else if n.Time >= r.Time-noteLag {
			near = append(near, n)
		}
	}
	if len(tied) == 0 && !slices.ContainsFunc(near, func(n note) bool { return n.Note.Object != near[0].Note.Object }) {
		tied = near
	}
	// The last note before the deletion is the best. Failing that, the first after it will do.
	revision := ""
	for _, n := range tied {
		if n.Time <= r.Time || revision == "" {
			revision = n.Note.Revision
		}
	}
	return revision
}

// ClaimedUser gives the person for whom a program says that it sent a request on an object.
func (e *Evidence) ClaimedUser(r *record.Request, object string) string {
	notes, _ := e.notes.Get(r.Actor.User)
	for _, n := range notes {
		if n.Note.User != "" && n.Note.Object == object && r.Start <= n.Time && n.Time <= r.Time+noteLag {
			return n.Note.User
		}
	}
	return ""
}
