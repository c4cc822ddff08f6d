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
func (f *Facts) Save() snapshot.Facts {
	return snapshot.Facts{
		Now:        f.now,
		Seen:       snapshot.ConvertList(f.seen.blocks, func(b idBlock) snapshot.IDBlock { return snapshot.IDBlock(b) }),
		NotifyFrom: f.notifyFrom, UntoldTerminations: snapshot.Recent[string, bool](f.untoldTerminations),
		Causes:      saveCauses(&f.causes),
		Namespaces:  snapshot.ConvertMap(f.namespaces, saveNamespaceHistory),
		ProbeEvents: snapshot.SaveRecent(f.probeEvents, func(e probeEvent) snapshot.ProbeEvent { return snapshot.ProbeEvent(e) }),
		Routines: snapshot.Routines{
			Activities:        snapshot.ConvertMap(f.routines.activities, saveActivity),
			NamespacesCreated: snapshot.Recent[string, record.Time](f.routines.namespacesCreated),
			ByPartyFrom:       f.routines.byPartyFrom,
		},
		Unlisted: snapshot.UnlistedDeletions{
			Collections: saveCandidates(f.unlisted.collections),
			Stopped:     snapshot.ConvertList(f.unlisted.stopped, saveStoppedPod),
		},
		Waiting:   snapshot.ConvertList(f.waiting, saveWaitingRecord),
		Operators: f.operators.Save(), Claims: saveClaims(&f.claims), Held: saveHeld(&f.held),
		Provisional: snapshot.ConvertList(f.provisional, saveProvisional),
	}
}

// Restore carries on from what Save gave.
func Restore(s snapshot.Facts, out Outputs) *Facts {
	return &Facts{
		out:        out,
		now:        s.Now,
		seen:       restoreSeenRecords(&s),
		notifyFrom: s.NotifyFrom, untoldTerminations: recent.Map[string, bool](s.UntoldTerminations),
		causes:      restoreCauses(&s.Causes),
		namespaces:  snapshot.ConvertMap(s.Namespaces, restoreNamespaceHistory),
		probeEvents: snapshot.RestoreRecent(s.ProbeEvents, func(e snapshot.ProbeEvent) probeEvent { return probeEvent(e) }),
		routines: routines{
			activities:        snapshot.ConvertMap(s.Routines.Activities, restoreActivity),
			namespacesCreated: recent.Map[string, record.Time](s.Routines.NamespacesCreated),
			byPartyFrom:       s.Routines.ByPartyFrom,
		},
		unlisted: unlistedDeletions{
			collections: restoreCandidates(s.Unlisted.Collections),
			stopped:     snapshot.ConvertList(s.Unlisted.Stopped, restoreStoppedPod),
		},
		waiting:   snapshot.ConvertList(s.Waiting, restoreWaitingRecord),
		operators: operators.Restore(s.Operators), claims: restoreClaims(&s.Claims), held: restoreHeld(&s.Held),
		provisional: snapshot.ConvertList(s.Provisional, restoreProvisional),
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
	return snapshot.WaitingRecord{Arrived: w.arrived, Record: w.record}
}

func restoreWaitingRecord(s snapshot.WaitingRecord) waitingRecord {
	return waitingRecord{arrived: s.Arrived, record: s.Record}
}

func saveCauses(c *causes) snapshot.Causes {
	return snapshot.Causes{
		Pods: saveCandidates(c.pods), Owners: saveCandidates(c.owners), Changes: saveCandidates(c.changes),
		ByNamespace: saveCandidates(c.byNamespace), Nodes: saveCandidates(c.nodes),
		FailedPods: snapshot.Recent[uint64, bool](c.failedPods), LogShowsFailedPods: c.logShowsFailedPods,
		Sweeps: snapshot.Recent[uint64, bool](c.sweeps), Relabelled: saveCandidates(c.relabelled),
		Collected: saveMoments(c.collected), Deleted: saveMoments(c.deleted), DefinitionsSeen: snapshot.Recent[string, record.Time](c.definitionsSeen),
	}
}

func restoreCauses(s *snapshot.Causes) causes {
	return causes{
		pods: restoreCandidates(s.Pods), owners: restoreCandidates(s.Owners), changes: restoreCandidates(s.Changes),
		byNamespace: restoreCandidates(s.ByNamespace), nodes: restoreCandidates(s.Nodes),
		failedPods: recent.Map[uint64, bool](s.FailedPods), logShowsFailedPods: s.LogShowsFailedPods,
		sweeps: recent.Map[uint64, bool](s.Sweeps), relabelled: restoreCandidates(s.Relabelled),
		collected: restoreMoments(s.Collected), deleted: restoreMoments(s.Deleted), definitionsSeen: recent.Map[string, record.Time](s.DefinitionsSeen),
	}
}

func saveCandidates(table candidates) snapshot.Candidates {
	return snapshot.SaveRecent(table.Map, saveCandidateList)
}

func restoreCandidates(s snapshot.Candidates) candidates {
	return candidates{snapshot.RestoreRecent(s, restoreCandidateList)}
}

func saveCandidateList(list []*candidate) []*snapshot.Candidate {
	return snapshot.ConvertList(list, func(c *candidate) *snapshot.Candidate { return (*snapshot.Candidate)(c) })
}

func restoreCandidateList(list []*snapshot.Candidate) []*candidate {
	return snapshot.ConvertList(list, func(s *snapshot.Candidate) *candidate { return (*candidate)(s) })
}

func saveNamespaceHistory(h *namespaceHistory) snapshot.NamespaceHistory {
	t := &h.current
	return snapshot.NamespaceHistory{
		Deletes: saveCandidateList(h.deletes), Ends: h.ends, LastArrival: h.lastArrival,
		Current: snapshot.Termination{
			Since: t.since, LastSeen: t.lastSeen, Confirmed: t.confirmed, Witnessed: t.witnessed,
			Repeats: t.repeats, Forced: t.forced, Evidence: snapshot.BlockerEvidence(t.evidence),
		},
	}
}

func restoreNamespaceHistory(s snapshot.NamespaceHistory) *namespaceHistory {
	t := &s.Current
	return &namespaceHistory{
		deletes: restoreCandidateList(s.Deletes), ends: s.Ends, lastArrival: s.LastArrival,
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

// Save gives the stored form of an observation that a rule keeps. Nil gives nil.
func (o *Observation) Save() *snapshot.Observation {
	if o == nil {
		return nil
	}
	s := &snapshot.Observation{
		Source: string(o.Source), Request: o.Request, Time: o.Time, Resource: o.Resource, Object: o.Object,
		Occurrence: o.Occurrence, Related: o.Related, Inferred: o.Inferred, Cascade: o.Cascade,
		Cause: (*snapshot.Cause)(o.Cause), Routine: snapshot.Routine(o.Routine), Probe: (*snapshot.Probe)(o.Probe),
		Rule: o.Rule, Fields: o.Fields, Party: o.Party, Provisional: o.Provisional, Held: (*snapshot.Held)(o.Held),
	}
	if n := o.Namespace; n != nil {
		s.Namespace = &snapshot.NamespaceStep{
			Name: n.Name, Step: n.Step, Since: n.Since, DeletedBy: n.DeletedBy, Blocker: snapshot.Blocker(n.Blocker),
			Repeats: n.Repeats, Forced: n.Forced, ConfirmedFor: n.ConfirmedFor,
		}
	}
	return s
}

// RestoreObservation is the reverse of Observation.Save.
func RestoreObservation(s *snapshot.Observation) *Observation {
	if s == nil {
		return nil
	}
	o := &Observation{
		Source: Source(s.Source), Request: s.Request, Time: s.Time, Resource: s.Resource, Object: s.Object,
		Occurrence: s.Occurrence, Related: s.Related, Inferred: s.Inferred, Cascade: s.Cascade,
		Cause: (*Cause)(s.Cause), Routine: Routine(s.Routine), Probe: (*Probe)(s.Probe),
		Rule: s.Rule, Fields: s.Fields, Party: s.Party, Provisional: s.Provisional, Held: (*Held)(s.Held),
	}
	if n := s.Namespace; n != nil {
		o.Namespace = &Namespace{
			Name: n.Name, Step: n.Step, Since: n.Since, DeletedBy: n.DeletedBy, Blocker: Blocker(n.Blocker),
			Repeats: n.Repeats, Forced: n.Forced, ConfirmedFor: n.ConfirmedFor,
		}
	}
	return o
}
