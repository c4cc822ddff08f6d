package cause

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
	"github.com/kubewitness/kubewitness/rules/internal/topic"
)

// A provisioner deletes a volume when its claim has gone. A claim that is in use goes only when its
// pod does, which can be days after it was deleted. So claims are remembered for much longer than
// other causes, and with their chains, since what led to those is forgotten.

const (
	claimMemory  = 7 * record.Day
	maxClaims    = 8192
	maxClaimEnds = 1024

	claimsResource  = "persistentvolumeclaims"
	volumesResource = "persistentvolumes"
)

var anyClaim = topic.Of("claims")

type claims struct {
	// deleted holds the first deletion of each claim. One with no name stands for a collection that the log does not list.
	deleted recent.Map[uint64, *deletedClaim]
	// ends holds the latest times at which claims may have gone, earliest first.
	ends []snapshot.ClaimEnd
}

type deletedClaim struct {
	record.Candidate
	chain *record.Chain
}

func claimKey(namespace, name string) uint64 { return record.Hash(0, namespace, name) }

// rememberClaim notes the deletion of a claim, or the removal of its finalizer.
func (r *Resolver) rememberClaim(rec *record.Record, request *record.Request) {
	switch {
	case rec.Resource != claimsResource:
		return
	case rec.Write != nil && rec.Actor.Controller == kube.ClaimProtector:
		r.addClaimEnd(snapshot.ClaimEnd{Time: rec.Time, Namespace: rec.Namespace, Name: rec.Name, Released: true})
	case rec.Kind != record.Deletion:
		return
	case len(rec.Objects) == 0:
		r.addClaim(request, record.NoObject)
	}
	for i := range rec.Objects {
		r.addClaim(request, rec.KeepObject(i))
	}
	r.around.News.Announce(anyClaim, rec.Start-record.ClockSkew)
}

func (r *Resolver) addClaim(request *record.Request, claim *record.Object) {
	key := claimKey(request.Namespace, claim.Name)
	if known, _ := r.claims.deleted.Get(key); known != nil && known.Request.Start <= request.Start {
		isSame := request.Start-known.Request.Start < aMinute
		if claim.UID != 0 && known.Object.UID != 0 {
			isSame = claim.UID == known.Object.UID
		}
		if isSame || claim.Terminating {
			return
		}
	}
	r.overflow(r.claims.deleted.Put(key, &deletedClaim{Candidate: record.Candidate{Request: request, Object: claim}}, maxClaims))
	r.addClaimEnd(snapshot.ClaimEnd{Time: request.Time, Namespace: request.Namespace, Name: claim.Name})
}

func (r *Resolver) addClaimEnd(end snapshot.ClaimEnd) {
	ends := r.claims.ends
	i := len(ends)
	for i > 0 && ends[i-1].Time > end.Time {
		i--
	}
	if ends = slices.Insert(ends, i, end); len(ends) > maxClaimEnds {
		if end.Time-ends[0].Time <= aMinute {
			r.overflow(1)
		}
		ends = ends[1:]
	}
	r.claims.ends = ends
}

// NoteChain keeps a deleted claim's chain for the day when its volume goes. It passes over any other object.
func (r *Resolver) NoteChain(request *record.Request, name string, chain *record.Chain) {
	if claim := r.claims.of(request, name); claim != nil {
		claim.chain = chain
	}
}

// of gives the claim that a request deleted, or nil.
func (c *claims) of(request *record.Request, name string) *deletedClaim {
	if request.Resource != claimsResource {
		return nil
	}
	if known, _ := c.deleted.Get(claimKey(request.Namespace, name)); known != nil && known.Request.ID == request.ID {
		return known
	}
	return nil
}

// storedChain gives the chain of a claim that was deleted so long before an effect that its causes may be forgotten.
func (c *claims) storedChain(claim *record.Candidate, effect *record.Request) (_ *record.Chain, isOld bool) {
	if known := c.of(claim.Request, claim.Object.Name); known != nil && effect.Time-claim.Request.Time > Memory/2 {
		return known.chain, true
	}
	return nil, false
}

// followsClaim reports whether a deletion looks like a provisioner's removal of a released volume.
func followsClaim(r *record.Request, o *record.Object) bool {
	if r.Resource != volumesResource || o.Described {
		return r.Resource == volumesResource && o.Owner != nil && o.Owner.Kind == "PersistentVolumeClaim"
	}
	a := r.Actor
	provisions := strings.HasPrefix(o.Name, "pvc-") || strings.Contains(a.Agent, "provision") || strings.Contains(a.User, "csi")
	return a.Controller == kube.VolumeBinder || provisions && a.IsProgram() && !kube.IsPerson(a.User)
}

// findClaim offers the deletion of the claim that a volume was released from. Without the volume's body,
// nothing says which claim was its own, so all that have just gone are offered.
func (r *Resolver) findClaim(s *search) {
	s.Topics.Add(anyClaim)
	if owner := s.object.Owner; owner != nil {
		switch claim := r.deletedClaim(s, owner.Namespace, owner.Name); {
		case claim == nil:
		case owner.UID == 0 || claim.Object.UID == 0:
			s.offer(claim, claimName)
		case owner.UID == claim.Object.UID:
			s.offer(claim, claimUID)
		}
		return
	}
	isRecent := func(end snapshot.ClaimEnd) bool {
		return end.Time <= s.Time+record.ClockSkew && s.Time-end.Time <= aMinute
	}
	// Where the log shows claims being released, one that has only been deleted is still there.
	showsReleases := slices.ContainsFunc(r.claims.ends, func(end snapshot.ClaimEnd) bool { return end.Released && isRecent(end) })
	for _, end := range r.claims.ends {
		if isRecent(end) && end.Released == showsReleases {
			s.offer(r.deletedClaim(s, end.Namespace, end.Name), claimJustWent)
		}
	}
}

// deletedClaim gives the deletion of a claim that came before the search's, or nil.
func (r *Resolver) deletedClaim(s *search, namespace, name string) *record.Candidate {
	claim, known := r.claims.deleted.Get(claimKey(namespace, name))
	if !known {
		claim, known = r.claims.deleted.Get(claimKey(namespace, ""))
	}
	if !known || claim.Request.Start > s.Time+record.ClockSkew {
		return nil
	}
	return &claim.Candidate
}
