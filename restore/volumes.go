package restore

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
)

// A claim is only a pointer to data, so to make it again is not enough. Without spec.volumeName it
// would get a new, empty volume, and the workload would start as if nothing had happened. So:
//
//	The claim's volume                     What is printed
//	exists and is retained                 the volume, freed for this claim, and the claim
//	was deleted, but its disk is retained  the same, which makes the volume again
//	is deleted with its claim              nothing
//	is not in the log                      the claim, which waits until the volume is freed for it
//	is not even known by name              nothing, unless the claim never had one

const retain = "Retain"

func (p *planner) restoreClaim(claim *object) {
	name := p.volumeNameOf(claim)
	volume := p.find(volumeKey(name))
	switch {
	case name == "" && claim.whole != nil && !claim.whole.time.Before(claim.deletion.time):
		p.printLost(claim) // It was seen unbound as it went, so it held no data.
	case name == "":
		p.cannot(claim, "the log does not show its volume, and a new claim would be empty. Look for a Released volume with: kubectl get pv")
	case p.isTerminating(claim) && !isRetained(volume):
		p.cannot(claim, "it was still terminating when last seen, so its data may still be there. Keep it, before its pods stop, with: %s", retainCommand(name))
	case volume == nil || volume.whole == nil && volume.deletion == nil:
		if p.printClaim(claim, name, nil) {
			p.warn(claim, "the log does not show whether its volume was retained. The claim stays Pending until you run: %s", freeCommand(name))
		}
	case !isRetained(volume) && volume.deletion != nil:
		p.cannot(claim, "its volume %s was deleted, and no log holds a volume's data; restore it from a snapshot or a backup", name)
	case !isRetained(volume):
		p.cannot(claim, "its volume %s is set to be deleted with it, and no log holds a volume's data. If the volume still exists, keep it with: %s", name, retainCommand(name))
	case !isReservedFor(volume, claim):
		p.cannot(claim, "its volume %s has since been given to another claim", name)
	case p.printClaim(claim, name, volume):
		p.printVolume(volume, claim)
		if p.isTerminating(claim) {
			p.warn(claim, "it was still terminating when last seen; apply its manifest only after it has gone")
		}
	}
}

// volumeNameOf returns the name of the volume that a claim was bound to, or "".
func (c *Cluster) volumeNameOf(claim *object) string {
	if claim.whole != nil && claim.whole.Spec.VolumeName != "" {
		return claim.whole.Spec.VolumeName
	}
	// A volume keeps its reference to the claim. Of several from claims of one name, the last seen is ours.
	var found *object
	for _, o := range c.objects[""] {
		if o.Resource != kube.Volumes || !refersTo(o, claim) {
			continue
		}
		if found == nil || o.whole.time.After(found.whole.time) || o.whole.time.Equal(found.whole.time) && o.Name < found.Name {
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
		if doc, ok := p.documentOf(claim); ok {
			doc.child("spec")["volumeName"] = volumeName
			p.print(claim, doc, p.describeBody(claim))
		}
	case volume != nil:
		if doc, ok := p.documentOf(volume); ok {
			p.warn(claim, "the log has no body of it, so it is made to fit its volume, without its labels and annotations")
			p.print(claim, claimFor(claim.Key, doc), "made to fit volume "+volumeName)
		}
	default:
		p.cannot(claim, "the log has no body of it")
	}
	return p.decided[claim.Key]
}

// printVolume prints a retained volume for a claim that is about to be made again. Its reference
// must lose the old claim's UID, or the volume would stay Released for ever.
func (p *planner) printVolume(volume, claim *object) {
	doc, ok := p.documentOf(volume)
	if !ok || p.decided[volume.Key] {
		return
	}
	if volume.deletion != nil {
		doc.child("spec")["claimRef"] = document{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": claim.Namespace, "name": claim.Name}
	} else {
		// The volume still exists, and kubectl apply clears a field only if it is written as null. To
		// clear just the UID would keep the volume reserved. But a second apply would then clear the new
		// claim's UID, and Kubernetes marks such a claim Lost for good. With no reference, it binds again.
		doc.child("spec")["claimRef"] = nil
	}
	p.print(volume, doc, "retained with its data, and freed for "+claim.String())
}

// restoreVolume deals with a volume that was itself deleted.
func (p *planner) restoreVolume(volume *object) {
	ref := claimRefOf(volume)
	switch {
	case volume.whole == nil:
		p.cannot(volume, "the log has no body of it")
	case p.isTerminating(volume) && volume.last.Status.Phase == "Bound":
		p.cannot(volume, "it was still terminating when last seen, and lives for as long as its claim. Keep its data with: %s", retainCommand(volume.Name))
	case !isRetained(volume):
		p.cannot(volume, "it was not retained, so its disk goes with it, and no log holds a volume's data")
	case ref == nil:
		p.printLost(volume)
	default:
		p.printVolume(volume, &object{Key: Key{kube.Claims, ref.Namespace, ref.Name}})
	}
}

// restoreClaimsOf deals with a StatefulSet's lost claims, whether or not they were asked for. The
// StatefulSet would make empty ones in their place.
func (p *planner) restoreClaimsOf(set *object, doc document) {
	var empty []string
	for _, template := range doc.child("spec").list("volumeClaimTemplates") {
		prefix := template.child("metadata").text("name") + "-" + set.Name + "-"
		known := 0
		for _, o := range p.inNamespace(set.Namespace, kube.Claims) {
			ordinal, hasPrefix := strings.CutPrefix(o.Name, prefix)
			if _, err := strconv.Atoi(ordinal); !hasPrefix || err != nil {
				continue
			}
			known++
			if o.deletion != nil && !p.restore(o) {
				empty = append(empty, o.Name)
			}
		}
		if namespace := p.find(namespaceKey(set.Namespace)); known == 0 && namespace != nil && (namespace.deletion != nil || namespace.former != nil) {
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
	if isRetained(p.find(volumeKey(old))) {
		where = "The data is still in the retained volume " + old + ": delete the new claim, and restore from a log that ends before it was made"
	}
	p.cannot(claim, "it has been made again, but the log does not show it bound to its old data. %s", where)
	return true
}

func retainCommand(volume string) string {
	return fmt.Sprintf(`kubectl patch pv %s -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`, text.Shell(volume))
}

func freeCommand(volume string) string {
	return fmt.Sprintf(`kubectl patch pv %s -p '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}'`, text.Shell(volume))
}
