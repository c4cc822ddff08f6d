package operators

import (
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// Save gives the stored form of the evidence.
func (e *Evidence) Save() snapshot.Operators {
	saveTriggers := snapshot.EachOf(func(t *Trigger) *snapshot.Trigger { return (*snapshot.Trigger)(t) })
	return snapshot.Operators{
		ByKind: snapshot.SaveRecent(e.byKind, saveTriggers), ByNamespace: snapshot.SaveRecent(e.byNamespace, saveTriggers),
		Kinds:    snapshot.SaveRecent(e.kinds, snapshot.EachOf(func(k kindWork) snapshot.KindWork { return snapshot.KindWork(k) })),
		Notes:    snapshot.SaveRecent(e.notes, snapshot.EachOf(func(n note) snapshot.Note { return snapshot.Note(n) })),
		Deleting: snapshot.Recent[uint64, []bool](e.deleting.AsMap()),
		Objects: snapshot.SaveRecent(e.objects, func(w objectWork) snapshot.ObjectWork {
			writers := snapshot.ConvertList(w.Writers, func(w writer) snapshot.Writer { return snapshot.Writer(w) })
			return snapshot.ObjectWork{Writers: writers, Created: w.Created, Held: w.Held, Released: w.Released}
		}),
	}
}

// Restore is the reverse of Save.
func Restore(s snapshot.Operators) Evidence {
	restoreTriggers := snapshot.EachOf(func(t *snapshot.Trigger) *Trigger { return (*Trigger)(t) })
	return Evidence{
		byKind: snapshot.RestoreRecent(s.ByKind, restoreTriggers), byNamespace: snapshot.RestoreRecent(s.ByNamespace, restoreTriggers),
		kinds:    snapshot.RestoreRecent(s.Kinds, snapshot.EachOf(func(k snapshot.KindWork) kindWork { return kindWork(k) })),
		notes:    snapshot.RestoreRecent(s.Notes, snapshot.EachOf(func(n snapshot.Note) note { return note(n) })),
		deleting: recent.ListsOf(recent.Map[uint64, []bool](s.Deleting)),
		objects: snapshot.RestoreRecent(s.Objects, func(w snapshot.ObjectWork) objectWork {
			writers := snapshot.ConvertList(w.Writers, func(w snapshot.Writer) writer { return writer(w) })
			return objectWork{Writers: writers, Created: w.Created, Held: w.Held, Released: w.Released}
		}),
	}
}
