package match

import (
	"regexp"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// readFailedDeletion keeps a deletion that the guard or a hold refused. Of others that failed, only a deletecollection matters.
func readFailedDeletion(e *audit.Event, r *record.Record) bool {
	if verdict := guard.OfRefusal(e.StatusMessage); verdict != "" {
		r.Guard = &record.Guard{Verdict: verdict}
		return true
	}
	return e.Verb == "deletecollection" && readFailedCollection(e, r)
}

// readGuardOfDeletion keeps whether the guard warned of a deletion that went through, or would have let it go.
func readGuardOfDeletion(e *audit.Event, r *record.Record) {
	g := record.Guard{Verdict: guard.OfSuccess(e.Annotations)}
	if r.Resource == "persistentvolumeclaims" || guard.HasOwnLabel(r.Resource) {
		g.LetsGo = mentions(e.Response, guard.Annotation) || mentions(e.Response, guard.TemporaryLabel)
	}
	if g != (record.Guard{}) {
		r.Guard = new(g)
	}
}

var (
	// These are how each kind of patch takes all labels at once.
	replacesMetadata = regexp.MustCompile(`"labels"\s*:\s*null|/(metadata|labels|annotations)"`)
	namesLabel       = regexp.MustCompile(`kubewitness(/|~1)guard"`)
	namesAnnotation  = regexp.MustCompile(`kubewitness(/|~1)allow-delete"`)
)

// readGuardOfWrite keeps the guard's label and annotation as a write left them, if the log shows that.
func readGuardOfWrite(e *audit.Event, r *record.Record) {
	if !guard.HasOwnLabel(r.Resource) || e.Subresource != "" || record.Outcome(e.Code) != alert.Done {
		return
	}
	metadata := wholeObject(e).At("metadata")
	if !metadata.IsObject() || e.Shrunk && metadata.At("name").Text() == "" {
		return
	}
	g := &record.Guard{Replaces: !isDifference(e) || replacesMetadata.Match(e.Request)}
	if !g.Replaces {
		g.NamesLabel, g.NamesAnnotation = namesLabel.Match(e.Request), namesAnnotation.Match(e.Request)
	}
	g.Mode, g.LetsGo = strings.Clone(guard.ModeOf(metadata.At("labels").Texts())), metadata.At("annotations", guard.Annotation).Text() == "true"
	r.Guard = g
}
