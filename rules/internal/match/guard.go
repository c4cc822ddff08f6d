package match

import (
	"regexp"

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
	// A server-side apply has an apiVersion. The other two are how each kind of patch takes all labels at once.
	replacesMetadata = regexp.MustCompile(`"apiVersion"|"labels"\s*:\s*null|/(metadata|labels|annotations)"`)
	namesLabel       = regexp.MustCompile(`kubewitness(/|~1)guard"`)
	namesAnnotation  = regexp.MustCompile(`kubewitness(/|~1)allow-delete"`)
)

// readGuardOfWrite keeps the guard's label and annotation as a write left them, if the log shows that.
func readGuardOfWrite(e *audit.Event, r *record.Record) {
	body := wholeObject(e)
	if !guard.HasOwnLabel(r.Resource) || e.Subresource != "" || len(body) == 0 || record.Outcome(e.Code) != alert.Done {
		return
	}
	g := &record.Guard{Replaces: e.Verb != "patch" || len(e.Request) == 0 || replacesMetadata.Match(e.Request)}
	if !g.Replaces {
		g.NamesLabel, g.NamesAnnotation = namesLabel.Match(e.Request), namesAnnotation.Match(e.Request)
	}
	if e.Shrunk || mentions(body, "kubewitness/") {
		var object struct {
			Metadata struct {
				Name        string            `json:"name"`
				Labels      map[string]string `json:"labels"`
				Annotations map[string]string `json:"annotations"`
			} `json:"metadata"`
		}
		if body.Decode(&object) != nil || object.Metadata.Name == "" {
			return
		}
		g.Mode, g.LetsGo = guard.ModeOf(object.Metadata.Labels), object.Metadata.Annotations[guard.Annotation] == "true"
	}
	r.Guard = g
}
