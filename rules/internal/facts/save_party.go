package facts

import (
	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file is save.go for what leads to a deletion's party, and for held objects.

func (shared *Saver) saveMoments(m moments) snapshot.Recent[uint64, []snapshot.Moment] {
	return snapshot.SaveRecent(m.AsMap(), snapshot.EachOf(func(m moment) snapshot.Moment {
		return snapshot.Moment{Time: m.Time, Deletion: shared.saveCandidate(m.Deletion)}
	}))
}

func (shared *Restorer) restoreMoments(s snapshot.Recent[uint64, []snapshot.Moment]) moments {
	return moments{recent.ListsOf(snapshot.RestoreRecent(s, snapshot.EachOf(func(m snapshot.Moment) moment {
		return moment{Time: m.Time, Deletion: shared.restoreCandidate(m.Deletion)}
	})))}
}

func saveClaims(c *claims) snapshot.Claims {
	return snapshot.Claims{
		Deleted: snapshot.SaveRecent(c.deleted, func(c deletedClaim) snapshot.DeletedClaim { return snapshot.DeletedClaim(c) }),
		Ends:    snapshot.ConvertList(c.ends, func(e claimEnd) snapshot.ClaimEnd { return snapshot.ClaimEnd(e) }),
	}
}

func restoreClaims(s *snapshot.Claims) claims {
	return claims{
		deleted: snapshot.RestoreRecent(s.Deleted, func(c snapshot.DeletedClaim) deletedClaim { return deletedClaim(c) }),
		ends:    snapshot.ConvertList(s.Ends, func(e snapshot.ClaimEnd) claimEnd { return claimEnd(e) }),
	}
}

func saveHeld(h *heldObjects) snapshot.HeldObjects {
	return snapshot.HeldObjects{
		Objects:  snapshot.ConvertMap(h.objects, func(o *heldObject) *snapshot.HeldObject { return (*snapshot.HeldObject)(o) }),
		Releases: snapshot.Recent[uint64, record.Time](h.releases), Removers: h.removers, SweptAt: h.sweptAt,
	}
}

func restoreHeld(s *snapshot.HeldObjects) heldObjects {
	return heldObjects{
		objects:  snapshot.ConvertMap(s.Objects, func(o *snapshot.HeldObject) *heldObject { return (*heldObject)(o) }),
		releases: recent.Map[uint64, record.Time](s.Releases), removers: s.Removers, sweptAt: s.SweptAt,
	}
}

func (shared *Saver) saveProvisional(p provisional) snapshot.Provisional {
	return snapshot.Provisional{
		Arrived: p.arrived, Observation: shared.Observation(p.observation), Root: shared.saveCandidate(p.root), Untriggered: p.untriggered,
	}
}

func (shared *Restorer) restoreProvisional(s snapshot.Provisional) provisional {
	p := newProvisional(s.Arrived, shared.Observation(s.Observation), shared.restoreCandidate(s.Root))
	p.untriggered = s.Untriggered
	return p
}
