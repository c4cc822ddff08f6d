package history

import (
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// DefaultLimit is the number of rows in an answer when the query does not say.
const DefaultLimit = 1000

// Query picks deletions or other writes. An empty field matches everything.
type Query struct {
	Cluster string
	// Resource is a plural, singular, short name or kind, with or without its group.
	Resource  string
	Name      string
	Namespace string
	// User is a pattern for the caller or the responsible party. See MatchesUser.
	User string
	// Incident is the ID of the incident whose deletions are wanted.
	Incident     string
	Since, Until time.Time
	// HideEvents leaves out Kubernetes' Events, unless Resource asks for them.
	HideEvents bool
	// Values asks for all the values of the fields that writes changed, and not only for the harmless ones.
	// No parameter of a URL sets it, since only who may read bodies may ask for it.
	Values bool
	Limit  int
}

// Answer holds the newest matches, newest first.
type Answer struct {
	Deletions []Row `json:"deletions"`
	// Unlisted are the latest few deletecollections that may have taken the object asked for by name, if it ever
	// existed. The log does not list their objects, so they have no name.
	Unlisted []Row `json:"unlisted,omitempty"`
	// Truncated means that there are older matches too.
	Truncated bool `json:"truncated"`
	// Gaps are the times in its period for which the audit log is missing.
	Gaps []api.Gap `json:"gaps,omitempty"`
}

// Row is one deleted object, or a deletecollection whose list the log does not show.
type Row struct {
	Time      time.Time `json:"time"`
	Cluster   string    `json:"cluster"`
	Group     string    `json:"group,omitempty"`
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	// Possibly marks a deletecollection with an unknown list. Name is then empty, or the one asked for.
	Possibly bool          `json:"possibly,omitempty"`
	Verb     string        `json:"verb"`
	Selector string        `json:"selector,omitempty"`
	Outcome  alert.Outcome `json:"outcome"`
	// User and the four fields after it describe the caller, which may be a controller.
	User         string            `json:"user"`
	Impersonated string            `json:"impersonated,omitempty"`
	UserAgent    string            `json:"userAgent"`
	SourceIP     string            `json:"sourceIP,omitempty"`
	Extra        map[string]string `json:"extra,omitempty"`
	AuditID      string            `json:"auditID,omitempty"`
	Cause        *alert.Cause      `json:"cause,omitempty"`

	// Responsible is whoever sent the first request of the chain. It is nil when nobody is named.
	Responsible *incident.Party `json:"responsible"`
	// Incident is the ID of the incident that the deletion is part of, if any.
	Incident string `json:"incident,omitempty"`
	// Fate is what has become of the object. It is known only for the objects of an incident.
	Fate incident.Fate `json:"fate,omitempty"`
	// Finalizers still hold the object if Fate is terminating. With no Fate, they held it when it was deleted.
	Finalizers []string `json:"finalizers,omitempty"`
	// Explanation is nil if the caller is responsible and there is no more to say.
	Explanation *incident.Explanation `json:"explanation,omitempty"`

	// Uncorrected is set for a row from before format 3, when later evidence reached only incidents.
	Uncorrected bool `json:"uncorrected,omitempty"`
	// Version orders the rows about one deletion within a search, and is zero in an answer. See versionOf.
	Version int `json:"-"`
}

// versionOf is twice a line's revision, plus one if it is retracted. So a retraction comes after the line that it retracts.
func versionOf(d *rules.Deletion) int {
	if d.Retracted {
		return 2*d.Revision + 1
	}
	return 2 * d.Revision
}

func isRetraction(version int) bool { return version%2 == 1 }

// MatchesUser reports whether a pattern, in which * stands for any run of characters, matches a
// user, the user whom they impersonated, or something that the authenticator said about them. The
// last finds the person behind a shared cloud role.
func MatchesUser(pattern, user, impersonated string, extra map[string]string) bool {
	if text.Glob(pattern, user) || impersonated != "" && text.Glob(pattern, impersonated) {
		return true
	}
	for _, value := range extra {
		if text.Glob(pattern, value) {
			return true
		}
	}
	return false
}

// involves reports whether the pattern matches the row's caller or its responsible party.
func (r *Row) involves(pattern string) bool {
	if party := r.Responsible; party != nil && MatchesUser(pattern, party.User, party.Impersonated, party.Extra) {
		return true
	}
	return MatchesUser(pattern, r.User, r.Impersonated, r.Extra)
}

// Accepts reports whether a row has the user and the incident that the query asks for. These two
// are checked apart from the rest, because later evidence can change both.
func (q *Query) Accepts(r *Row) bool {
	return (q.User == "" || r.involves(q.User)) && (q.Incident == "" || q.Incident == r.Incident)
}
