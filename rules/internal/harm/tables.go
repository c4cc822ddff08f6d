package harm

import (
	"github.com/kubewitness/kubewitness/rules/internal/sized"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// Tables lists the judge's tables.
func (j *Judge) Tables() []sized.Table {
	tallies := sized.Of("harm", &j.Tallies, 60)
	for _, generation := range []map[uint64][]snapshot.Tallied{j.Tallies.New, j.Tallies.Old} {
		for _, tally := range generation {
			tallies.Bytes += len(tally) * 24
		}
	}
	return []sized.Table{tallies, sized.Of("harm", &j.Under, 30), sized.Of("harm", &j.WorkKinds, 100).Dear()}
}
