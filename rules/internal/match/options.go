package match

import (
	"github.com/kubewitness/kubewitness/audit"
)

// deleteOptions is the part of Kubernetes' DeleteOptions that we read.
type deleteOptions struct {
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds"`
	PropagationPolicy  string `json:"propagationPolicy"`
	OrphanDependents   bool   `json:"orphanDependents"`
	Preconditions      struct {
		UID string `json:"uid"`
	} `json:"preconditions"`
	// OfEviction is set if the body is an Eviction, which holds its options one level down.
	OfEviction *deleteOptions `json:"deleteOptions"`
}

// optionsMentioning decodes a request's options if its body holds a word, and otherwise gives empty
// ones. Most bodies do not hold it, and searching is much faster than decoding.
func optionsMentioning(e *audit.Event, word string) deleteOptions {
	if !mentions(e.Request, word) {
		return deleteOptions{}
	}
	var options deleteOptions
	if e.Request.Decode(&options) != nil {
		return deleteOptions{}
	}
	if options.OfEviction != nil {
		return *options.OfEviction
	}
	return options
}

// hasNoGrace reports whether a delete's body asks for a grace period of zero.
func hasNoGrace(e *audit.Event) bool {
	grace := optionsMentioning(e, "gracePeriodSeconds").GracePeriodSeconds
	return grace != nil && *grace == 0
}

// leavesOrphans reports whether a delete leaves the object's dependents alone.
func leavesOrphans(e *audit.Event) bool {
	options := optionsMentioning(e, "rphan") // This finds both "Orphan" and "orphanDependents".
	return options.PropagationPolicy == "Orphan" || options.OrphanDependents
}
