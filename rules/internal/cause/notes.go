package cause

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// A program may say which git revision it applies, up to aMinute before its deletions, or for whom it acted,
// soon after. Whoever may write Events can say anything, so a note adds to a chain and never makes a link.

const maxNotesPerProgram = 128

func (r *Resolver) rememberNote(rec *record.Record) {
	notes, _ := r.programs.notes.Get(rec.Actor.User)
	i := len(notes)
	for i > 0 && notes[i-1].Time > rec.Time {
		i--
	}
	notes = slices.Insert(notes, i, snapshot.Note{Time: rec.Time, Note: *rec.Write.Note})
	r.around.Evict("causes", r.programs.notes.Put(rec.Actor.User, slices.Delete(notes, 0, max(len(notes)-maxNotesPerProgram, 0)), maxPrograms))
	r.around.News.Announce(workBy(rec.Actor.User), rec.Time-soon)
}

// addNotes completes a chain of one step that a program took.
func (r *Resolver) addNotes(chain *record.Chain, s *search) {
	first := &chain.Steps[0]
	by := first.Request
	if chain.Fault != "" || !by.Actor.IsProgram() {
		return
	}
	if by.IsChange() && by.Actor.User == s.Actor.User {
		chain.Revision = r.programs.revision(s)
	}
	notes, _ := r.programs.notes.Get(by.Actor.User)
	for _, n := range notes {
		if n.Note.User != "" && n.Note.Object == first.Object.Name && by.Start <= n.Time && n.Time <= by.Time+soon {
			chain.Claimed = n.Note.User
			return
		}
	}
}

// revision gives the git revision that a program was applying when it deleted an object. It is
// empty if the log does not show one, or if the program was at work on several objects that all fit.
func (p *programs) revision(s *search) string {
	notes, _ := p.notes.Get(s.Actor.User)
	var tied, near []snapshot.Note
	for _, n := range notes {
		if n.Note.Revision == "" || n.Time < s.Time-aMinute || n.Time > s.Time+soon {
			continue
		}
		if slices.Contains(s.object.Extra().Marks, record.MarkOf(n.Note.Object)) || s.Namespace == n.Note.Object {
			tied = append(tied, n)
		} else if n.Time >= s.Time-soon {
			near = append(near, n)
		}
	}
	if len(tied) == 0 && !slices.ContainsFunc(near, func(n snapshot.Note) bool { return n.Note.Object != near[0].Note.Object }) {
		tied = near
	}
	// The last note before the deletion is the best. Failing that, the first after it will do.
	revision := ""
	for _, n := range tied {
		if n.Time <= s.Time || revision == "" {
			revision = n.Note.Revision
		}
	}
	return revision
}
