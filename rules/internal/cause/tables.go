package cause

import (
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/sized"
)

// Tables lists the resolver's tables. A candidate's size includes its request, unless that is a deletion, which others keep longer.
func (r *Resolver) Tables() []sized.Table {
	const perDeletion, perRequest = 40, 300
	t, p := &r.candidates, &r.programs
	tables := []sized.Table{
		sized.Of("", &t.pods, perDeletion), sized.Of("", &t.owners, perDeletion), sized.Of("", &t.byNamespace, perDeletion),
		sized.Of("", &t.collected, perDeletion), sized.Of("", &t.deleted, perDeletion),
		sized.Of("", &t.changes, perRequest), sized.Of("", &t.nodes, perRequest), sized.Of("", &t.relabelled, perRequest),
		sized.Of("", &r.settings.requests, perRequest), sized.Of("", &r.settings.prints, 40),
		sized.Of("", &t.definitionsSeen, 100), sized.Of("", &r.claims.deleted, 500).Dear(),
		sized.Of("", &p.kinds, 500).Dear(), sized.Of("", &p.notes, 5000), sized.Of("", &p.objects, 200), sized.Of("", &p.deleting, 20),
		{Bytes: r.triggers.load * 450, Shrink: r.triggers.dropOldest},
	}
	for i := range tables {
		shrink := tables[i].Shrink
		tables[i].Shrink = func() int { r.overflow(shrink()); return 0 }
	}
	return tables
}

// ForgetPodsBefore drops the deleted pods, and the moments, from before an event time.
func (r *Resolver) ForgetPodsBefore(t record.Time) {
	r.candidates.pods.DeleteFunc(func(c *record.Candidate) bool { return c.Request.Time < t })
	for _, m := range []*moments{&r.candidates.collected, &r.candidates.deleted} {
		m.DeleteFunc(func(m moment) bool { return m.Time < t })
	}
}
