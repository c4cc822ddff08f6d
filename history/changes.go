package history

import (
	"fmt"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/kubewitness/kubewitness/restore/diff"
)

// maxFields is the most changed fields that are given of one write.
const maxFields = 200

// IsEdit reports whether the write changed an object that was there before.
func (w *Write) IsEdit() bool {
	return (w.Verb == "update" || w.Verb == "patch") && (w.Subresource == "" || w.Subresource == "scale")
}

func (w *Write) id() restore.WriteID {
	key := restore.Key{Resource: kube.Resource{Group: w.Group, Name: w.Resource}, Namespace: w.Namespace, Name: w.Name}
	return restore.WriteID{Key: key, AuditID: w.AuditID, Micros: w.Time.UnixMicro()}
}

// AddChanges fills in what the first restore.MaxEdits updates and patches changed. Unless withValues, it hides
// the values that are not plainly harmless. find is called once for each cluster. Its error becomes a note on
// the writes, which are worth showing all the same.
func AddChanges(writes []Write, withValues bool, find func(cluster string, writes []restore.WriteID) (*restore.Edits, error)) {
	byCluster, count := map[string][]*Write{}, 0
	for i := range writes {
		w := &writes[i]
		if withValues {
			w.Changes = []diff.Field{}
		}
		if !w.IsEdit() {
			continue
		}
		if w.id().Resource == kube.Secrets {
			if withValues {
				w.ChangesNote = "a Secret's fields are never kept"
			}
		} else if count++; count > restore.MaxEdits {
			w.ChangesNote = "not compared; narrow the question"
		} else {
			byCluster[w.Cluster] = append(byCluster[w.Cluster], w)
		}
	}
	for cluster, writes := range byCluster {
		ids := make([]restore.WriteID, len(writes))
		for i, w := range writes {
			ids[i] = w.id()
		}
		edits, err := find(cluster, ids)
		for i, w := range writes {
			if err != nil {
				w.ChangesNote = err.Error()
			} else {
				w.setChanges(edits.Of(ids[i]), withValues)
			}
		}
	}
}

func (w *Write) setChanges(edit restore.Edit, withValues bool) {
	w.Changes, w.ChangesNote = append([]diff.Field{}, edit.Fields[:min(len(edit.Fields), maxFields)]...), edit.Note
	w.UndoAt = edit.UndoAt
	if more := len(edit.Fields) - maxFields; more > 0 && edit.Note == "" {
		w.ChangesNote = fmt.Sprintf("%d more fields are left out", more)
	}
	if !withValues {
		diff.Hide(w.Changes)
	}
}
