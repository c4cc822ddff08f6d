// Package incident is the incident as it appears on NATS, in the admin API and in replay's output.
//
// An alert says that one rule was met. An incident tells the whole story: who is responsible, through
// which controllers they acted, everything that was removed, and what has come back.
package incident

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// Schema names this form of the incident. Fields are added to it, never changed or removed.
const Schema = "kubewitness.incident/v1"

// Incident is one revision of an incident. Each revision is complete, and replaces the one before.
type Incident struct {
	Schema string `json:"schema"`
	// ID is the same as the incident field of the alert that opened it.
	ID       string         `json:"id"`
	Revision int            `json:"revision"`
	Cluster  string         `json:"cluster"`
	Severity alert.Severity `json:"severity"`
	State    State          `json:"state"`
	// Escalation rises each time that people should be told afresh: when the severity rises, the loss
	// has grown a great deal, or one more namespace is stuck.
	Escalation int    `json:"escalation"`
	Title      string `json:"title"`

	// Responsible is nil when nobody is named, as after a fault.
	Responsible *Party `json:"responsible"`
	// Chain leads from the responsible party's request to the worst loss.
	Chain []Link `json:"chain"`
	// Tied are requests of different parties that explain the chain's first request equally well, so that none is named.
	Tied       []Link   `json:"tied,omitempty"`
	Namespaces []string `json:"namespaces"`
	// NamespaceMetadata has an entry for each of Namespaces that is known to have labels or annotations.
	NamespaceMetadata map[string]alert.NamespaceMetadata `json:"namespaceMetadata,omitempty"`
	// Removed counts distinct objects by resource. Only a custom resource's name includes its group.
	Removed map[string]int `json:"removed"`
	// StillGone is the part of Removed that has not been made again and that no controller will remake.
	StillGone map[string]int `json:"stillGone"`
	// Unknown is the part of Removed that may or may not be back, because the log does not show that or the incident is full.
	Unknown map[string]int `json:"unknown,omitempty"`
	// Losses are up to MaxLosses of the removed objects, worst first. The timeline has them all.
	Losses []Object `json:"losses"`
	// Stuck are up to MaxLosses of the objects that cannot finish their deletion, oldest first.
	Stuck []Stuck `json:"stuck,omitempty"`
	// Details explain the incident. See the Detail constants for the usual keys.
	Details map[string]string `json:"details,omitempty"`
	// NextSteps come from all of the incident's alerts, most urgent first.
	NextSteps []alert.Step `json:"nextSteps,omitempty"`

	// Alerts are the IDs of the incident's alerts, and Rules are the names of their rules.
	Alerts []string `json:"alerts"`
	Rules  []string `json:"rules"`
	// Routine is set if this is work that the party does on most days.
	Routine bool `json:"routine,omitempty"`
	// MergedInto names the incident that took over all of this one's deletions. It is this one's last word.
	MergedInto string `json:"mergedInto,omitempty"`

	// Acknowledged, Closed and Expected tell what people have said about the incident.
	Acknowledged *Mark `json:"acknowledged,omitempty"`
	Closed       *Mark `json:"closed,omitempty"`
	Expected     *Mark `json:"expected,omitempty"`
	// Silenced tells which silence kept the incident from notifying anyone.
	Silenced *alert.Silenced `json:"silenced,omitempty"`

	StartsAt  time.Time `json:"startsAt"`
	UpdatedAt time.Time `json:"updatedAt"`
	// EndsAt is when the incident stopped being ongoing.
	EndsAt time.Time `json:"endsAt,omitzero"`
}

// MaxLosses is the most objects that one revision lists.
const MaxLosses = 20

// MaxObjects is the most objects that one incident holds.
const MaxObjects = 100_000

// The usual keys of Incident.Details.
const (
	DetailHelmRelease  = "helmRelease"  // as namespace/name
	DetailRevision     = "revision"     // the git revision that a controller applied
	DetailClaimedUser  = "claimedUser"  // a person whom only an Event names; whoever may write Events can forge it
	DetailBlocker      = "blocker"      // what holds the stuck objects
	DetailHarmless     = "harmless"     // why nothing that was removed matters
	DetailPrevention   = "prevention"   // what the guard would have refused, and how to turn it on
	DetailNotRecovered = "notRecovered" // why it has not recovered, although nothing is known to be gone
)

// State says how far an incident has got.
type State string

// The states.
const (
	// Ongoing means that deletions go on, or that something is stuck.
	Ongoing State = "ongoing"
	// Stopped means that nothing has been deleted for a minute, and something is still gone or we cannot tell.
	Stopped State = "stopped"
	// Recovered means that everything has been made again, and its pods have nodes.
	Recovered State = "recovered"
	// Closed means that a person has said that it is dealt with.
	Closed State = "closed"
)

// Party is whoever sent the first request of a chain.
type Party struct {
	User         string `json:"user"`
	Impersonated string `json:"impersonated,omitempty"`
	UserAgent    string `json:"userAgent"`
	SourceIP     string `json:"sourceIP"`
	// Extra holds what the authenticator said, such as the person behind a shared cloud role.
	Extra map[string]string `json:"extra,omitempty"`
	// Groups are the groups that the party had, which decide much of what it may do.
	Groups    []string        `json:"groups,omitempty"`
	Certainty alert.Certainty `json:"certainty"`
}

// Link is one request of a chain.
type Link struct {
	User string `json:"user"`
	// Label is the user as a colleague would say it, such as "Argo CD" or "the garbage collector".
	Label     string    `json:"label"`
	Verb      string    `json:"verb"`
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name,omitempty"`
	Time      time.Time `json:"time,omitzero"`
	AuditID   string    `json:"auditID,omitempty"`
	// Evidence says why the next request is put down to this one. The last link has none.
	Evidence *Evidence `json:"evidence,omitempty"`
	// Rivals are other parties' requests that might have explained the next one, and lost on weaker evidence.
	Rivals []Link `json:"rivals,omitempty"`
}

// Evidence is what ties two requests together.
type Evidence struct {
	Kind string `json:"kind"`
	// Rank is proof, reference, name or timing, the strongest first.
	Rank string `json:"rank"`
	// Text says it as a clause, in which "it" is the later request's object.
	Text string `json:"text"`
}

// Explanation says why a deletion names its party, and why it did or did not count as harm.
type Explanation struct {
	// Links are the requests that led to the deletion, the first one first.
	Links []Link `json:"links,omitempty"`
	// Tied is as in an Incident.
	Tied []Link `json:"tied,omitempty"`
	// Harmless is the kind of harmless deletion, such as "scratch". It is empty for any other.
	Harmless string `json:"harmless,omitempty"`
	// Reason says in words why the deletion was harmless, or why it was not.
	Reason string `json:"reason,omitempty"`
}

// Stuck is an object whose deletion has begun and cannot finish.
type Stuck struct {
	Resource  string    `json:"resource"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	Since     time.Time `json:"since"`
	// Blocker says in a few words what holds it.
	Blocker    string   `json:"blocker,omitempty"`
	Finalizers []string `json:"finalizers,omitempty"`
}
