package facts

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kubewitness/kubewitness/rules/internal/cause"
	"github.com/kubewitness/kubewitness/rules/internal/harm"
	"github.com/kubewitness/kubewitness/rules/internal/inventory"
	"github.com/kubewitness/kubewitness/rules/internal/outage"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file converts the working state to its stored form and back. Each pair of functions must
// cover the same fields. Where a struct has the same fields as its stored form, a Go conversion does
// the work, and stops compiling if the two drift apart.

// Save gives the section of a snapshot that holds the facts.
func (f *Facts) Save(shared *Saver) snapshot.Facts {
	s := snapshot.Facts{
		Now: f.now, Settled: f.settled, Judge: f.judge.Judge, Seen: f.seen.blocks, NotifyFrom: f.notifyFrom, UntoldTerminations: f.untoldTerminations,
		Causes:      snapshot.Causes{FailedPods: f.failedPods, LogShowsFailedPods: f.logShowsFailedPods, Sweeps: f.sweeps},
		Namespaces:  snapshot.ConvertMap(f.namespaces, shared.saveNamespaceHistory),
		ProbeEvents: f.probeEvents,
		Routines: snapshot.Routines{
			Activities:        snapshot.ConvertMap(f.routines.activities, saveActivity),
			NamespacesCreated: f.routines.namespacesCreated, ByPartyFrom: f.routines.byPartyFrom, BySortFrom: f.routines.bySortFrom,
		},
		Unlisted:    snapshot.UnlistedDeletions{Collections: shared.Candidates(f.unlisted.collections), Stopped: f.unlisted.stopped, Sweeps: snapshot.SaveRecent(f.unlisted.sweeps, shared.Request)},
		Waiting:     snapshot.ConvertList(f.waiting, saveWaitingRecord),
		Held:        snapshot.HeldObjects{Objects: f.held.objects, Releases: f.held.releases, Removers: f.held.removers, SweptAt: f.held.sweptAt},
		Provisional: snapshot.ConvertList(f.provisional.list, shared.saveProvisional), ProvisionalExpiredAt: f.provisional.expiredAt,
		Outages: f.outages.Outages, News: *f.news, PauseUntil: f.provisional.pauseUntil, Guard: f.guard,
	}
	f.resolver.Save(&s, &shared.Saver)
	return s
}

// Restore carries on from what Save gave and from the inventory's section, or starts afresh from empty ones.
func Restore(s snapshot.Facts, objects snapshot.Inventory, shared *Restorer, out Outputs) *Facts {
	f := &Facts{
		out: out, news: new(s.News), now: s.Now, settled: s.Settled, seen: restoreSeenRecords(&s), notifyFrom: s.NotifyFrom, untoldTerminations: s.UntoldTerminations,
		failedPods: s.Causes.FailedPods, logShowsFailedPods: s.Causes.LogShowsFailedPods, sweeps: s.Causes.Sweeps,
		namespaces:  snapshot.ConvertMap(s.Namespaces, shared.restoreNamespaceHistory),
		probeEvents: s.ProbeEvents, guard: s.Guard,
		routines: routines{
			activities:        snapshot.ConvertMap(s.Routines.Activities, restoreActivity),
			namespacesCreated: s.Routines.NamespacesCreated, byPartyFrom: s.Routines.ByPartyFrom, bySortFrom: s.Routines.BySortFrom,
		},
		unlisted:    unlistedDeletions{collections: shared.Candidates(s.Unlisted.Collections), stopped: s.Unlisted.Stopped, sweeps: snapshot.RestoreRecent(s.Unlisted.Sweeps, shared.Request)},
		waiting:     snapshot.ConvertList(s.Waiting, restoreWaitingRecord),
		held:        heldObjects{objects: s.Held.Objects, releases: s.Held.Releases, removers: s.Held.Removers, sweptAt: s.Held.SweptAt},
		provisional: provisionals{list: snapshot.ConvertList(s.Provisional, shared.restoreProvisional), expiredAt: s.ProvisionalExpiredAt, pauseUntil: s.PauseUntil},
	}
	f.provisional.restore()
	f.inventory = inventory.Restore(objects, f.news, out.Evict)
	f.judge = &harm.Judge{Judge: s.Judge, Surroundings: harm.Surroundings{Inventory: f.inventory, Labels: out.Labels, Evict: out.Evict, News: f.news}}
	if s.Now != 0 && objects.Now == 0 {
		f.routines.bySortFrom = int(s.Now/record.Day) + 1 // The release that wrote this knew no sorts.
	}
	f.resolver = cause.Restore(&s, &shared.Restorer, cause.Surroundings{
		NamespaceDeletion: f.namespaceDeletion, IsOwnScratch: f.judge.IsOwnScratch, Evict: out.Evict, News: f.news,
		ShutOutAt: func(node string) *record.Request { return f.outages.ShutOutAt(node) },
	})
	f.outages = outage.Restore(s.Outages, f.outageSurroundings())
	return f
}

func (shared *Saver) saveProvisional(p *provisional) snapshot.Provisional {
	return snapshot.Provisional{
		Observation: shared.Observation(p.observation), Arrived: p.arrived, Until: p.until, Topics: p.topics, Wakes: int(p.wakes), Corrections: int(p.corrections),
		Waited: uint8(p.waited), WaitsFor: uint8(p.waitsFor),
	}
}

func (shared *Restorer) restoreProvisional(s snapshot.Provisional) *provisional {
	return &provisional{
		observation: shared.Observation(s.Observation), until: cmp.Or(s.Until, s.Arrived+cause.Memory), topics: s.Topics, wakes: int32(s.Wakes), corrections: int32(s.Corrections),
		arrived: s.Arrived, waited: harm.Wait(s.Waited), waitsFor: harm.Wait(s.WaitsFor),
	}
}

func restoreSeenRecords(s *snapshot.Facts) seenRecords {
	blocks := s.Seen
	// Format 1 did not keep the records' times, so each of its blocks covers all times.
	for _, ids := range []map[uint64]bool{s.Format1Seen.Old, s.Format1Seen.New} {
		if len(ids) > 0 {
			blocks = append(blocks, idBlock{Opened: s.Now, Latest: math.MaxInt64, IDs: slices.Sorted(maps.Keys(ids))})
		}
	}
	return seenRecords{blocks}
}

func saveWaitingRecord(w waitingRecord) snapshot.WaitingRecord {
	return snapshot.WaitingRecord{Arrived: w.arrived, Record: w.record.Record}
}

func restoreWaitingRecord(s snapshot.WaitingRecord) waitingRecord {
	return waitingRecord{arrived: s.Arrived, record: incoming{s.Record, new(s.Record.Request)}}
}

func (shared *Saver) saveNamespaceHistory(h *namespaceHistory) snapshot.NamespaceHistory {
	t := &h.current
	return snapshot.NamespaceHistory{
		Deletes: snapshot.ConvertList(h.deletes, shared.Candidate), Ends: h.ends, LastArrival: h.lastArrival,
		Current: snapshot.Termination{
			Since: t.since, LastSeen: t.lastSeen, Confirmed: t.confirmed, Witnessed: t.witnessed,
			Repeats: t.repeats, Forced: t.forced, Evidence: snapshot.BlockerEvidence(t.evidence),
		},
	}
}

func (shared *Restorer) restoreNamespaceHistory(s snapshot.NamespaceHistory) *namespaceHistory {
	t := &s.Current
	return &namespaceHistory{
		deletes: snapshot.ConvertList(s.Deletes, shared.Candidate), ends: s.Ends, lastArrival: s.LastArrival,
		current: termination{
			since: t.Since, lastSeen: t.LastSeen, confirmed: t.Confirmed, witnessed: t.Witnessed,
			repeats: t.Repeats, forced: t.Forced, evidence: blockerEvidence(t.Evidence),
		},
	}
}

func saveActivity(a *activity) snapshot.Activity {
	peaks := snapshot.ConvertList(a.peaks, func(p dailyPeak) snapshot.DailyPeak {
		return snapshot.DailyPeak{Day: p.day, Minutes: p.minutes, Hours: p.hours}
	})
	return snapshot.Activity{
		Peaks:   peaks,
		Minutes: snapshot.Rate(a.minutes.live), LateMinutes: snapshot.Rate(a.minutes.late),
		Hours: snapshot.Rate(a.hours.live), LateHours: snapshot.Rate(a.hours.late),
	}
}

func restoreActivity(s snapshot.Activity) *activity {
	peaks := snapshot.ConvertList(s.Peaks, func(p snapshot.DailyPeak) dailyPeak {
		return dailyPeak{day: p.Day, minutes: p.Minutes, hours: p.Hours}
	})
	return &activity{
		peaks:   peaks,
		minutes: splitRate{live: Rate(s.Minutes), late: Rate(s.LateMinutes)},
		hours:   splitRate{live: Rate(s.Hours), late: Rate(s.LateHours)},
	}
}
