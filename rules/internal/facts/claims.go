package facts

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// A provisioner deletes a volume when its claim has gone. A claim that is in use goes only when its
// pod does, which can be days after it was deleted. So claims are remembered for much longer than
// other causes, and with their party, since what led to that is forgotten.

const (
	claimMemory  = 7 * record.Day
	maxClaims    = 4096
	maxClaimEnds = 256
	// provisionerDelay is how soon after a claim has gone its volume is deleted, the disk included.
	provisionerDelay = 30 * record.Second

	claimsResource = "persistentvolumeclaims"
)

type claims struct {
	// deleted holds the first deletion of each claim. One with no name stands for a collection that the log does not list.
	deleted recent.Map[uint64, deletedClaim]
	// ends holds the latest times at which claims may have gone, earliest first.
	ends []claimEnd
}

type deletedClaim struct {
	Request *record.Request
	Object  record.Object
	Party   *record.Party
}

type claimEnd struct {
	Time            record.Time
	Namespace, Name string
	// Released is set if this is the removal of the claim's finalizer, and not just its deletion.
	Released bool
}

func claimKey(namespace, name string) uint64 { return record.Hash(0, namespace, name) }

// rememberClaim notes the deletion of a claim, or the removal of its finalizer. It reports whether it was either.
func (f *Facts) rememberClaim(r *record.Record) bool {
	switch {
	case r.Resource != claimsResource || record.Outcome(r.Code) == alert.Denied:
		return false
	case r.Write != nil && r.Actor.Controller == kube.ClaimProtector:
		f.claims.addEnd(claimEnd{r.Time, r.Namespace, r.Name, true})
		return true
	case r.Kind != record.Deletion:
		return false
	}
	objects, request := r.Objects, new(r.Request)
	if len(objects) == 0 {
		objects = []record.Object{{}}
	}
	for _, o := range objects {
		known, _ := f.claims.deleted.Get(claimKey(r.Namespace, o.Name))
		if known.Request != nil && known.Request.Start <= r.Start && (o.Terminating || isSameDeletion(&known, r, &o)) {
			continue
		}
		f.claims.deleted.Put(claimKey(r.Namespace, o.Name), deletedClaim{Request: request, Object: o}, maxClaims)
		f.claims.addEnd(claimEnd{Time: r.Time, Namespace: r.Namespace, Name: o.Name})
	}
	return true
}

func isSameDeletion(known *deletedClaim, r *record.Record, o *record.Object) bool {
	if o.UID != 0 && known.Object.UID != 0 {
		return o.UID == known.Object.UID
	}
	return r.Start-known.Request.Start < record.Minute
}

func (c *claims) addEnd(end claimEnd) {
	i := len(c.ends)
	for i > 0 && c.ends[i-1].Time > end.Time {
		i--
	}
	c.ends = slices.Insert(c.ends, i, end)
	c.ends = slices.Delete(c.ends, 0, max(len(c.ends)-maxClaimEnds, 0))
}

// noteParty keeps a claim's party for the day when its volume goes.
func (c *claims) noteParty(o *Observation) {
	if o.Resource != claimsResource {
		return
	}
	key := claimKey(o.Request.Namespace, o.Object.Name)
	if known, ok := c.deleted.Get(key); ok && known.Request.ID == o.Request.ID {
		known.Party = o.Party
		c.deleted.Put(key, known, maxClaims)
	}
}

// followsClaim reports whether a deletion looks like a provisioner's removal of a released volume.
func followsClaim(r *record.Request, o *record.Object) bool {
	if r.Resource != "persistentvolumes" || o.Described {
		return r.Resource == "persistentvolumes" && o.Owner != nil && o.Owner.Kind == "PersistentVolumeClaim"
	}
	a := r.Actor
	provisions := strings.HasPrefix(o.Name, "pvc-") || strings.Contains(a.Agent, "provision") || strings.Contains(a.User, "csi")
	return a.Controller == kube.VolumeBinder || provisions && kube.MayBeOperator(a.User, a.Agent) && !kube.IsPerson(a.User)
}

// partyOfVolume finds whose deletion of a claim released a volume. Without the volume's body, nothing
// says which claim was its own, so all that have just gone must be the same party's.
func (f *Facts) partyOfVolume(r *record.Request, volume *record.Object, depth int) *record.Party {
	if claim := volume.Owner; claim != nil {
		return f.throughClaim(r, claim.Namespace, claim.Name, claim.UID, depth)
	}
	var ends []claimEnd
	for _, end := range f.claims.ends {
		if end.Time <= r.Time+clockSkew && r.Time-end.Time <= provisionerDelay {
			ends = append(ends, end)
		}
	}
	if slices.ContainsFunc(ends, func(end claimEnd) bool { return end.Released }) {
		ends = slices.DeleteFunc(ends, func(end claimEnd) bool { return !end.Released })
	}
	var parties []*record.Party
	for _, end := range ends[max(len(ends)-maxRivals, 0):] {
		if p := f.throughClaim(r, end.Namespace, end.Name, 0, depth); p != nil {
			parties = append(parties, p)
		}
	}
	return agreed(parties)
}

// throughClaim gives the party of a volume that went with a claim, or nil if that claim's deletion is not known.
func (f *Facts) throughClaim(r *record.Request, namespace, name string, uid uint64, depth int) *record.Party {
	claim, known := f.claims.deleted.Get(claimKey(namespace, name))
	if !known {
		claim, known = f.claims.deleted.Get(claimKey(namespace, ""))
	}
	if !known || claim.Request.Start > r.Time+clockSkew || uid != 0 && claim.Object.UID != 0 && claim.Object.UID != uid {
		return nil
	}
	c, certain := &candidate{Request: claim.Request, Object: &claim.Object}, uid != 0 && claim.Object.UID == uid
	if r.Time-claim.Request.Time > causeMemory/2 {
		return extend(claim.Party, c, certain, "")
	}
	return f.through(c, certain, "", depth)
}
