package restore

import (
	"fmt"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/wording"
)

// A claim is only a pointer to data, so to make it again is not enough. Without spec.volumeName it
// would get a new, empty volume, and the workload would start as if nothing had happened. So:
//
//	The claim's volume                     What is printed
//	exists and is retained                 the volume, freed for this claim, and the claim
//	was deleted, but its disk is retained  the same, which makes the volume again
//	is deleted with its claim              nothing
//	is not known                           the claim, which waits until the volume is freed for it
//	is not even known by name              nothing, unless the claim never had one

const retain = "Retain"

// storageIndex finds volumes by their claims, and claims by their StatefulSets.
type storageIndex struct {
	volumesOf map[Key][]*object
	// numbered has the claims whose names end in a number. The key has the name without it.
	numbered map[Key][]*object
}

func indexStorage(all []*object) storageIndex {
	index := storageIndex{map[Key][]*object{}, map[Key][]*object{}}
	for _, o := range all {
		if ref := claimRefOf(o); ref != nil && o.Resource == kube.Volumes {
			claim := Key{kube.Claims, ref.Namespace, ref.Name}
			index.volumesOf[claim] = append(index.volumesOf[claim], o)
		}
		if prefix := strings.TrimRight(o.Name, "0123456789"); o.Resource == kube.Claims && prefix != o.Name {
			key := Key{kube.Claims, o.Namespace, prefix}
			index.numbered[key] = append(index.numbered[key], o)
		}
	}
	return index
}

func (p *planner) restoreClaim(claim *object) {
	name := p.volumeNameOf(claim)
	volume := p.find(volumeKey(name))
	switch {
	case name == "" && claim.whole != nil && !claim.whole.time.Before(claim.deletion.time):
		p.printLost(claim) // It was seen unbound as it went, so it held no data.
		if p.isTerminating(claim) {
			p.warn(claim, "it was still terminating when last seen; apply its manifest only after it has gone")
		}
	case name == "":
		p.cannot(claim, "%s does not show its volume, and a new claim would be empty. Look for a Released volume with: kubectl get pv", p.source)
	case p.isDestroyed(volume):
		p.cannot(claim, "its volume %s was deleted with its data; restore that from a snapshot or a backup", name)
	case p.isTerminating(claim) && !isRetained(volume) && !isReleased(volume):
		p.saveFirst(name, "its claim "+claim.Namespace+"/"+claim.Name+" has been deleted, and was still in use when last seen")
		p.cannot(claim, "it was still terminating when last seen. Keep its volume first, and restore it once it has gone")
	case volume == nil || volume.whole == nil && volume.deletion == nil:
		if p.printClaim(claim, name, nil) {
			p.warn(claim, "%s does not show whether its volume was retained. If `kubectl get pv %s` finds none, the data is gone. Otherwise the claim stays Pending until you run: %s",
				p.source, text.Shell(name), freeCommand(name))
		}
	case volume.whole == nil:
		p.cannot(claim, "its volume %s was deleted, and %s does not show whether the disk was retained. Look for the disk, or restore the data from a backup", name, p.source)
	case !isRetained(volume):
		p.cannot(claim, "its volume %s was set to be deleted with it, which usually takes seconds. Restore the data from a snapshot or a backup, unless this still finds the volume: %s",
			name, wording.RetainCommand(name))
	case !isReservedFor(volume, claim):
		p.cannot(claim, "its volume %s has since been given to another claim", name)
	case p.printClaim(claim, name, volume):
		p.printVolume(volume, claim)
		if p.isTerminating(claim) && !isReleased(volume) {
			p.warn(claim, "it was still terminating when last seen; apply its manifest only after it has gone")
		}
	}
}

// isInUse reports whether a deleted volume still exists, because its claim does.
func (p *planner) isInUse(volume *object) bool {
	ref := claimRefOf(volume)
	if ref == nil || !p.isTerminating(volume) || volume.last.Status.Phase != "Bound" {
		return false
	}
	claim := p.find(Key{kube.Claims, ref.Namespace, ref.Name})
	return claim == nil || claim.deletion == nil || p.isTerminating(claim)
}

// isDestroyed reports whether a volume was deleted while it was set to take its disk with it.
func (p *planner) isDestroyed(volume *object) bool {
	return volume != nil && volume.deletion != nil && volume.whole != nil && !isRetained(volume) && !p.isInUse(volume)
}

// isReleased reports whether a volume's claim is known to have gone.
func isReleased(volume *object) bool {
	return volume != nil && volume.last != nil && (volume.last.Status.Phase == "Released" || volume.last.Status.Phase == "Failed")
}

// saveFirst says, once for each volume, that its data can still be kept.
func (p *planner) saveFirst(volume, why string) {
	if !p.saved[volume] {
		p.saved[volume], p.endangered = true, append(p.endangered, volume)
		p.Urgent = append(p.Urgent, fmt.Sprintf("volume %s is about to lose its data: %s. Stop no pod, and remove no finalizer, until you have run: %s", volume, why, wording.RetainCommand(volume)))
	}
}

// volumeNameOf returns the name of the volume that a claim was bound to, or "".
func (p *planner) volumeNameOf(claim *object) string {
	if claim.whole != nil && claim.whole.Spec.VolumeName != "" {
		return claim.whole.Spec.VolumeName
	}
	// A volume keeps its reference to the claim. Of several from claims of one name, the last seen is ours.
	var found *object
	for _, o := range p.storage.volumesOf[claim.Key] {
		if refersTo(o, claim) && (found == nil || o.whole.time.After(found.whole.time)) {
			found = o
		}
	}
	if found == nil {
		return ""
	}
	return found.Name
}

// claimRefOf returns the claim that a volume last referred to, or nil.
func claimRefOf(volume *object) *audit.Reference {
	if volume.whole == nil {
		return nil
	}
	return volume.whole.Spec.ClaimRef
}

func refersTo(volume, claim *object) bool {
	ref := claimRefOf(volume)
	return ref != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name && (ref.UID == "" || claim.uid() == "" || ref.UID == claim.uid())
}

// isReservedFor reports whether a volume is free, or waits for a claim of this name.
func isReservedFor(volume, claim *object) bool {
	ref := claimRefOf(volume)
	return ref == nil || ref.Namespace == claim.Namespace && ref.Name == claim.Name
}

func isRetained(volume *object) bool {
	return volume != nil && volume.whole != nil && volume.whole.Spec.PersistentVolumeReclaimPolicy == retain
}

// printClaim prints a claim that can bind only to the named volume. volume is nil if the log has no body of it.
func (p *planner) printClaim(claim *object, volumeName string, volume *object) bool {
	switch {
	case claim.whole != nil:
		if p.isUsable(claim) {
			p.print(claim, p.describeBody(claim), func() document {
				doc := manifestOf(claim)
				doc.child("spec")["volumeName"] = volumeName
				return doc
			})
		}
	case volume != nil:
		p.warn(claim, "%s has no body of it, so it is made to fit its volume, without its labels and annotations", p.source)
		p.print(claim, "made to fit volume "+volumeName, func() document { return claimFor(claim.Key, manifestOf(volume)) })
	default:
		p.cannot(claim, "%s has no body of it", p.source)
	}
	return p.decided[claim.Key]
}

// printVolume prints a retained volume for a claim that is about to be made again. Its reference
// must lose the old claim's UID, or the volume would stay Released for ever.
func (p *planner) printVolume(volume, claim *object) {
	if p.decided[volume.Key] || !p.isUsable(volume) {
		return
	}
	p.print(volume, "retained with its data, and freed for "+claim.String(), func() document {
		doc := manifestOf(volume)
		if volume.deletion != nil {
			doc.child("spec")["claimRef"] = document{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": claim.Namespace, "name": claim.Name}
			return doc
		}
		// The volume still exists, and kubectl apply clears a field only if it is written as null. To
		// clear just the UID would keep the volume reserved. But a second apply would then clear the new
		// claim's UID, and Kubernetes marks such a claim Lost for good. With no reference, it binds again.
		doc.child("spec")["claimRef"] = nil
		return doc
	})
}

// restoreVolume deals with a volume that was itself deleted.
func (p *planner) restoreVolume(volume *object) {
	ref := claimRefOf(volume)
	switch {
	case volume.whole == nil:
		p.cannot(volume, "%s has no body of it", p.source)
	case p.isInUse(volume):
		if !isRetained(volume) {
			p.saveFirst(volume.Name, "it has been deleted, and lasts only as long as its claim")
		}
		p.cannot(volume, "it is terminating, and goes on working for as long as its claim exists. Leave its finalizer alone, and restore it once it has gone")
	case !isRetained(volume):
		p.cannot(volume, "it was not retained, so its data was deleted with it; restore that from a snapshot or a backup")
	case ref == nil:
		p.printLost(volume)
	default:
		p.printVolume(volume, &object{Key: Key{kube.Claims, ref.Namespace, ref.Name}})
	}
}

// restoreClaimsOf deals with a StatefulSet's lost claims, whether or not they were asked for. The
// StatefulSet would make empty ones in their place.
func (p *planner) restoreClaimsOf(set *object) {
	var empty []string
	for _, template := range parseDocument(set.whole.body()).child("spec").list("volumeClaimTemplates") {
		prefix := template.child("metadata").text("name") + "-" + set.Name + "-"
		claims := p.storage.numbered[Key{kube.Claims, set.Namespace, prefix}]
		for _, o := range claims {
			if o.deletion != nil && !p.restore(o) {
				empty = append(empty, o.Name)
			}
		}
		if namespace := p.find(namespaceKey(set.Namespace)); len(claims) == 0 && namespace != nil && (namespace.deletion != nil || namespace.former != nil) {
			empty = append(empty, prefix+"N")
		}
	}
	if len(empty) > 0 {
		p.warn(set, "it will make new, EMPTY claims in place of %s. Restore their data first, or take it out of the output", text.List(empty, 5))
	}
}

// warnIfEmptied warns of a claim that has been made again on another volume, and reports whether it did.
func (p *planner) warnIfEmptied(claim *object) bool {
	old := claim.former.volume
	if old == "" || p.volumeNameOf(claim) == old {
		return false
	}
	where := "Its old volume " + old + " may be lost"
	if volume := p.find(volumeKey(old)); p.isDestroyed(volume) {
		where = "Its old volume " + old + " was deleted with its data; restore that from a snapshot or a backup"
	} else if isRetained(volume) {
		where = "The data is still in the retained volume " + old + ": delete the new claim, and make one whose spec.volumeName is that volume, after you have run: " + freeCommand(old)
	}
	p.cannot(claim, "it has been made again, but %s does not show it bound to its old data. %s", p.source, where)
	return true
}

func freeCommand(volume string) string {
	return fmt.Sprintf(`kubectl patch pv %s -p '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}'`, text.Shell(volume))
}
