package facts

import (
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/harm"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/sized"
)

// Tables lists the other tables of facts, and of the parts that it asks.
func (f *Facts) Tables() []sized.Table {
	ids := 0
	for _, block := range f.seen.blocks {
		ids += len(block.IDs)
	}
	return slices.Concat(f.resolver.Tables(), f.inventory.Tables(), f.judge.Tables(), f.outages.Tables(), []sized.Table{
		{Worth: sized.Spare, Shrink: f.dropSpare},
		{Name: "requests", Bytes: ids * 9, Shrink: func() (dropped int) {
			dropped, f.seen.blocks = len(f.seen.blocks[0].IDs), slices.Delete(f.seen.blocks, 0, 1)
			return dropped
		}},
		{Name: "waiting", Bytes: len(f.waiting) * 700, Shrink: func() int { return doQuarter(f.waiting, f.joinOldestWaiting) }},
		{Name: "waiting", Bytes: len(f.unlisted.stopped) * 120, Shrink: func() int { return doQuarter(f.unlisted.stopped, f.joinStoppedPod) }},
		{Name: "held", Bytes: len(f.held.objects) * 400, Worth: sized.Dear, Shrink: f.held.dropOldest},
		{Name: "namespaces", Bytes: len(f.namespaces) * 700, Worth: sized.Dear, Shrink: f.dropOldestNamespaces},
		{Name: "routine", Bytes: len(f.routines.activities) * 400, Worth: sized.Dear, Shrink: f.dropLeastRoutine},
		sized.Of("routine", &f.routines.namespacesCreated, 80), sized.Of("namespaces", &f.untoldTerminations, 80),
		sized.Of("causes", &f.failedPods, 30), sized.Of("causes", &f.sweeps, 30), sized.Of("causes", &f.unlisted.sweeps, 200),
		sized.Of("causes", &f.unlisted.collections, 200), sized.Of("held", &f.held.releases, 40), sized.Of("probes", &f.probeEvents, 200),
		sized.Of("guard", &f.guard.Labelled, 90).Dear(), sized.Of("guard", &f.guard.Refused, 40),
	})
}

// Provisional is the table of the deletions that can still be corrected. It gives up the oldest quarter.
func (f *Facts) Provisional() sized.Table {
	return sized.Table{Bytes: len(f.provisional.list) * 170, Shrink: func() int {
		var round corrections
		f.finalizeOldest(quarterOf(f.provisional.list), &round)
		f.handOnCorrections(&round)
		f.provisional.list = slices.Clone(f.provisional.list)
		return 0
	}}
}

// dropSpare drops the deletions that evidence in any usual order can no longer correct, and the IDs of records too old to raise an alert.
func (f *Facts) dropSpare() int {
	if ps := &f.provisional; len(ps.list) > 0 {
		before := ps.list[len(ps.list)-1].observation.Time - cause.Memory
		ps.list = slices.Clone(slices.DeleteFunc(ps.list, func(p *provisional) bool { return p.observation.Time < before && p.waitsFor == harm.NoWait }))
		f.resolver.ForgetPodsBefore(before - cause.ShortWork)
	}
	f.seen.blocks = slices.DeleteFunc(f.seen.blocks, func(b idBlock) bool { return f.tooOld(b.Latest + record.Hour) })
	return 0
}

func quarterOf[T any](list []T) int { return (len(list) + 3) / 4 }

// doQuarter takes a step for each of a quarter of a list's elements, and says how many that was.
func doQuarter[T any](list []T, step func()) int {
	for range quarterOf(list) {
		step()
	}
	return quarterOf(list)
}
