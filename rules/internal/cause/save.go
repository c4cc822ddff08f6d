package cause

import (
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file converts the working state to its stored form and back. The two functions must cover the same fields.

// Save fills in the resolver's parts of the section that holds the facts.
func (r *Resolver) Save(s *snapshot.Facts, shared *snapshot.Saver) {
	table := func(t candidates) snapshot.Candidates { return shared.Candidates(t.Lists) }
	byTime := func(m moments) snapshot.Recent[uint64, []snapshot.Moment] {
		return snapshot.SaveRecent(m.AsMap(), snapshot.EachOf(func(m moment) snapshot.Moment {
			return snapshot.Moment{Time: m.Time, Deletion: shared.Candidate(m.Deletion)}
		}))
	}
	t, c := &r.candidates, &s.Causes
	c.Pods, c.Owners, c.Changes = table(t.pods), table(t.owners), table(t.changes)
	c.ByNamespace, c.Nodes, c.Relabelled = table(t.byNamespace), table(t.nodes), table(t.relabelled)
	c.Collected, c.Deleted, c.DefinitionsSeen, c.OverflowedAt = byTime(t.collected), byTime(t.deleted), t.definitionsSeen, r.overflowedAt

	c.Settings, c.Prints = table(r.settings.requests), r.settings.prints
	s.Claims = snapshot.Claims{Ends: r.claims.ends, Deleted: snapshot.SaveRecent(r.claims.deleted, func(c *deletedClaim) snapshot.DeletedClaim {
		return snapshot.DeletedClaim{Request: c.Request, Object: *c.Object, Chain: c.chain}
	})}
	s.Operators = snapshot.Operators{
		Triggers: snapshot.ConvertMap(r.triggers.byKind, snapshot.EachOf(func(t *trigger) snapshot.KeptTrigger {
			return snapshot.KeptTrigger{Candidate: shared.Candidate(&t.Candidate), Arrived: t.arrived}
		})),
		ForgotUntil: r.triggers.forgotUntil, ExpiredAt: r.triggers.expiredAt,
		Kinds: r.programs.kinds, Notes: r.programs.notes, Objects: r.programs.objects, Deleting: r.programs.deleting.AsMap(),
	}
}

// Restore carries on from what Save gave, or starts with nothing known from an empty section.
func Restore(s *snapshot.Facts, shared *snapshot.Restorer, around Surroundings) *Resolver {
	table := func(s snapshot.Candidates) candidates { return candidates{shared.Candidates(s)} }
	byTime := func(s snapshot.Recent[uint64, []snapshot.Moment]) moments {
		return moments{recent.ListsOf(snapshot.RestoreRecent(s, snapshot.EachOf(func(m snapshot.Moment) moment {
			return moment{Time: m.Time, Deletion: shared.Candidate(m.Deletion)}
		})))}
	}
	c, o := &s.Causes, &s.Operators
	r := &Resolver{
		around: around, overflowedAt: c.OverflowedAt,
		candidates: candidateTables{
			pods: table(c.Pods), owners: table(c.Owners), changes: table(c.Changes),
			byNamespace: table(c.ByNamespace), nodes: table(c.Nodes), relabelled: table(c.Relabelled),
			collected: byTime(c.Collected), deleted: byTime(c.Deleted), definitionsSeen: c.DefinitionsSeen,
		},
		claims: claims{ends: s.Claims.Ends, deleted: snapshot.RestoreRecent(s.Claims.Deleted, func(c snapshot.DeletedClaim) *deletedClaim {
			return &deletedClaim{record.Candidate{Request: c.Request, Object: &c.Object}, c.Chain}
		})},
		triggers: triggers{
			byKind: snapshot.ConvertMap(o.Triggers, snapshot.EachOf(func(t snapshot.KeptTrigger) *trigger {
				return &trigger{Candidate: *shared.Candidate(t.Candidate), arrived: t.Arrived}
			})),
			forgotUntil: o.ForgotUntil, expiredAt: o.ExpiredAt,
		},
		settings: settings{prints: c.Prints, requests: table(c.Settings)},
		programs: programs{kinds: o.Kinds, notes: o.Notes, objects: o.Objects, deleting: recent.ListsOf(o.Deleting)},
	}
	r.triggers.reindex()
	for _, generation := range []map[string][]*snapshot.Trigger{o.Format2ByKind.New, o.Format2ByKind.Old} {
		for kind, list := range generation {
			if len(r.triggers.byKind[kind]) > 0 {
				continue // The newer generation has all that the older one does.
			}
			for _, t := range list {
				r.triggers.add(&trigger{Candidate: record.Candidate{Request: t.Request, Object: &t.Object}, arrived: s.Now})
			}
		}
	}
	r.Advance(s.Now, true)
	return r
}
