package facts

import (
	"maps"
	"math"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/internal/operators"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file converts the working state to its stored form and back. Each pair of functions must
// cover the same fields. Where a struct has the same fields as its stored form, a Go conversion does
// the work, and stops compiling if the two drift apart.

// Save gives the section of a snapshot that holds the facts.
func (f *Facts) Save(shared *Saver) snapshot.Facts {
	return snapshot.Facts{
		Now:        f.now,
		Seen:       snapshot.ConvertList(f.seen.blocks, func(b idBlock) snapshot.IDBlock { return snapshot.IDBlock(b) }),
		NotifyFrom: f.notifyFrom, UntoldTerminations: snapshot.Recent[string, bool](f.untoldTerminations),
		Causes:      shared.saveCauses(&f.causes),
		Namespaces:  snapshot.ConvertMap(f.namespaces, shared.saveNamespaceHistory),
		ProbeEvents: snapshot.SaveRecent(f.probeEvents, func(e probeEvent) snapshot.ProbeEvent { return snapshot.ProbeEvent(e) }),
		Routines: snapshot.Routines{
			Activities:        snapshot.ConvertMap(f.routines.activities, saveActivity),
			NamespacesCreated: snapshot.Recent[string, record.Time](f.routines.namespacesCreated),
			ByPartyFrom:       f.routines.byPartyFrom,
		},
		Unlisted: snapshot.UnlistedDeletions{
			Collections: shared.saveCandidates(f.unlisted.collections),
			Stopped:     snapshot.ConvertList(f.unlisted.stopped, saveStoppedPod),
		},
		Waiting:   snapshot.ConvertList(f.waiting, saveWaitingRecord),
		Operators: f.operators.Save(), Claims: saveClaims(&f.claims), Held: saveHeld(&f.held),
		Provisional: snapshot.ConvertList(f.provisional, shared.saveProvisional),
	}
}

// Restore carries on from what Save gave.
func Restore(s snapshot.Facts, shared *Restorer, out Outputs) *Facts {
	return &Facts{
		out:        out,
		now:        s.Now,
		seen:       restoreSeenRecords(&s),
		notifyFrom: s.NotifyFrom, untoldTerminations: recent.Map[string, bool](s.UntoldTerminations),
		causes:      shared.restoreCauses(&s.Causes),
		namespaces:  snapshot.ConvertMap(s.Namespaces, shared.restoreNamespaceHistory),
		probeEvents: snapshot.RestoreRecent(s.ProbeEvents, func(e snapshot.ProbeEvent) probeEvent { return probeEvent(e) }),
		routines: routines{
			activities:        snapshot.ConvertMap(s.Routines.Activities, restoreActivity),
			namespacesCreated: recent.Map[string, record.Time](s.Routines.NamespacesCreated),
			byPartyFrom:       s.Routines.ByPartyFrom,
		},
		unlisted: unlistedDeletions{
			collections: shared.restoreCandidates(s.Unlisted.Collections),
			stopped:     snapshot.ConvertList(s.Unlisted.Stopped, restoreStoppedPod),
		},
		waiting:   snapshot.ConvertList(s.Waiting, restoreWaitingRecord),
		operators: operators.Restore(s.Operators), claims: restoreClaims(&s.Claims), held: restoreHeld(&s.Held),
		provisional: snapshot.ConvertList(s.Provisional, shared.restoreProvisional),
	}
}

func restoreSeenRecords(s *snapshot.Facts) seenRecords {
	blocks := snapshot.ConvertList(s.Seen, func(b snapshot.IDBlock) idBlock { return idBlock(b) })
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

func (shared *Saver) saveCauses(c *causes) snapshot.Causes {
	return snapshot.Causes{
		Pods: shared.saveCandidates(c.pods), Owners: shared.saveCandidates(c.owners), Changes: shared.saveCandidates(c.changes),
		ByNamespace: shared.saveCandidates(c.byNamespace), Nodes: shared.saveCandidates(c.nodes),
		FailedPods: snapshot.Recent[uint64, bool](c.failedPods), LogShowsFailedPods: c.logShowsFailedPods,
		Sweeps: snapshot.Recent[uint64, bool](c.sweeps), Relabelled: shared.saveCandidates(c.relabelled),
		Collected: shared.saveMoments(c.collected), Deleted: shared.saveMoments(c.deleted), DefinitionsSeen: snapshot.Recent[string, record.Time](c.definitionsSeen),
	}
}

func (shared *Restorer) restoreCauses(s *snapshot.Causes) causes {
	return causes{
		pods: shared.restoreCandidates(s.Pods), owners: shared.restoreCandidates(s.Owners), changes: shared.restoreCandidates(s.Changes),
		byNamespace: shared.restoreCandidates(s.ByNamespace), nodes: shared.restoreCandidates(s.Nodes),
		failedPods: recent.Map[uint64, bool](s.FailedPods), logShowsFailedPods: s.LogShowsFailedPods,
		sweeps: recent.Map[uint64, bool](s.Sweeps), relabelled: shared.restoreCandidates(s.Relabelled),
		collected: shared.restoreMoments(s.Collected), deleted: shared.restoreMoments(s.Deleted), definitionsSeen: recent.Map[string, record.Time](s.DefinitionsSeen),
	}
}

func (shared *Saver) saveCandidates(table candidates) snapshot.Candidates {
	return snapshot.SaveRecent(table.AsMap(), shared.saveCandidateList)
}

func (shared *Restorer) restoreCandidates(s snapshot.Candidates) candidates {
	return candidates{recent.ListsOf(snapshot.RestoreRecent(s, shared.restoreCandidateList))}
}

func (shared *Saver) saveCandidateList(list []*candidate) []*snapshot.Candidate {
	return snapshot.ConvertList(list, shared.saveCandidate)
}

func (shared *Saver) saveCandidate(c *candidate) *snapshot.Candidate {
	if c == nil {
		return nil
	}
	saved := &snapshot.Candidate{Request: shared.Request(c.Request), Object: shared.object(c.Object)}
	if c.Taints != nil {
		saved.Taints, saved.TaintsKnown = *c.Taints, true
	}
	return saved
}

func (shared *Restorer) restoreCandidate(s *snapshot.Candidate) *candidate {
	if s == nil {
		return nil
	}
	return &candidate{Request: shared.Request(s.Request), Object: shared.object(s.Object), Taints: taintsIf(s.TaintsKnown, s.Taints)}
}

func (shared *Restorer) restoreCandidateList(list []*snapshot.Candidate) []*candidate {
	return snapshot.ConvertList(list, shared.restoreCandidate)
}

func (shared *Saver) saveNamespaceHistory(h *namespaceHistory) snapshot.NamespaceHistory {
	t := &h.current
	return snapshot.NamespaceHistory{
		Deletes: shared.saveCandidateList(h.deletes), Ends: h.ends, LastArrival: h.lastArrival,
		Current: snapshot.Termination{
			Since: t.since, LastSeen: t.lastSeen, Confirmed: t.confirmed, Witnessed: t.witnessed,
			Repeats: t.repeats, Forced: t.forced, Evidence: snapshot.BlockerEvidence(t.evidence),
		},
	}
}

func (shared *Restorer) restoreNamespaceHistory(s snapshot.NamespaceHistory) *namespaceHistory {
	t := &s.Current
	return &namespaceHistory{
		deletes: shared.restoreCandidateList(s.Deletes), ends: s.Ends, lastArrival: s.LastArrival,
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

func saveStoppedPod(p stoppedPod) snapshot.StoppedPod {
	return snapshot.StoppedPod{Arrived: p.arrived, Time: p.time, Namespace: p.namespace, Name: p.name}
}

func restoreStoppedPod(s snapshot.StoppedPod) stoppedPod {
	return stoppedPod{arrived: s.Arrived, time: s.Time, namespace: s.Namespace, name: s.Name}
}
