// Package silence keeps chosen alerts and incidents from notifying anyone for a while. What is
// silenced is still published, recorded and counted.
//
// Silences are stored in JetStream. Each replica keeps a copy in memory, so matching does no I/O.
package silence

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	maxDuration = 90 * 24 * time.Hour
	maxActive   = 1000
	maxBytes    = 16 << 10 // of one silence
)

// Silence is one silence, as the admin API shows it.
type Silence struct {
	ID        string    `json:"id"`
	Matchers  Matchers  `json:"matchers"`
	Author    string    `json:"author"`
	Reason    string    `json:"reason"`
	CreatedAt time.Time `json:"createdAt"`
	Until     time.Time `json:"until"`
	// By is the name of the credential that added the silence, whereas anyone can give any Author. Add sets it.
	By string `json:"by,omitempty"`
}

// Matchers choose alerts and incidents. Each list holds patterns, in which * stands for any run of characters.
// An alert must match every list that is not empty.
type Matchers struct {
	Clusters   []string `json:"clusters,omitempty"`
	Rules      []string `json:"rules,omitempty"`
	Severities []string `json:"severities,omitempty"`
	// Namespaces must cover all of the alert's, so that silencing one hides nothing in another.
	Namespaces []string `json:"namespaces,omitempty"`
	// Users must cover all of the alert's; see the function Users.
	Users     []string `json:"users,omitempty"`
	Incidents []string `json:"incidents,omitempty"`
	// NamespaceLabels and NamespaceAnnotations give a pattern for each key. Like Namespaces, they must
	// hold for all of the alert's namespaces.
	NamespaceLabels      map[string]string `json:"namespaceLabels,omitempty"`
	NamespaceAnnotations map[string]string `json:"namespaceAnnotations,omitempty"`
	// Exact makes * an ordinary character, for values that were copied from an alert.
	Exact bool `json:"exact,omitempty"`
}

// Users lists who answers for an alert: whoever set off its cascade, or else its authenticated
// callers.
func Users(a *alert.Alert) []string {
	if a.Cause != nil {
		return []string{a.Cause.User}
	}
	var users []string
	for _, actor := range a.Actors {
		users = append(users, actor.User)
	}
	return users
}

// subject is what the matchers look at in an alert, or in one rule's part of an incident.
type subject struct {
	cluster, rule, incident string
	severity                alert.Severity
	namespaces, users       []string
	metadata                map[string]alert.NamespaceMetadata
}

func alertSubject(a *alert.Alert) subject {
	return subject{
		cluster: a.Cluster, rule: a.Rule, incident: a.Incident, severity: a.Severity,
		namespaces: a.Namespaces, users: Users(a), metadata: a.NamespaceMetadata,
	}
}

func incidentSubject(inc *incident.Incident, rule string) subject {
	s := subject{
		cluster: inc.Cluster, rule: rule, incident: inc.ID, severity: inc.Severity,
		namespaces: inc.Namespaces, metadata: inc.NamespaceMetadata,
	}
	if inc.Responsible != nil {
		s.users = []string{inc.Responsible.User}
	}
	return s
}

func (m *Matchers) match(s subject) bool {
	return m.cover(m.Clusters, s.cluster) && m.cover(m.Rules, s.rule) && m.cover(m.Severities, string(s.severity)) &&
		m.cover(m.Incidents, s.incident) && m.cover(m.Namespaces, s.namespaces...) && m.cover(m.Users, s.users...) &&
		m.coverMetadata(s)
}

// coverMetadata is false for a namespace whose labels are not known, and if there is no namespace.
func (m *Matchers) coverMetadata(s subject) bool {
	if !m.usesMetadata() {
		return true
	}
	has := func(patterns, values map[string]string) bool {
		for key, pattern := range patterns {
			if value, present := values[key]; !present || !m.cover([]string{pattern}, value) {
				return false
			}
		}
		return true
	}
	for _, name := range s.namespaces {
		if !has(m.NamespaceLabels, s.metadata[name].Labels) || !has(m.NamespaceAnnotations, s.metadata[name].Annotations) {
			return false
		}
	}
	return len(s.namespaces) > 0
}

func (m *Matchers) usesMetadata() bool { return len(m.NamespaceLabels)+len(m.NamespaceAnnotations) > 0 }

// cover takes no values at all as the one value "".
func (m *Matchers) cover(patterns []string, values ...string) bool {
	if len(patterns) == 0 {
		return true
	}
	if len(values) == 0 {
		values = []string{""}
	}
	for _, v := range values {
		if !slices.Contains(patterns, v) && (m.Exact || !text.GlobAny(patterns, v)) {
			return false
		}
	}
	return true
}

// String writes the matchers as "rule=a,b namespace=c". It is empty if there are none.
func (m Matchers) String() string {
	var words []string
	add := func(name string, patterns []string) {
		if len(patterns) > 0 {
			words = append(words, name+"="+strings.Join(patterns, ","))
		}
	}
	add("cluster", m.Clusters)
	add("rule", m.Rules)
	add("severity", m.Severities)
	add("namespace", m.Namespaces)
	add("user", m.Users)
	add("incident", m.Incidents)
	for _, key := range slices.Sorted(maps.Keys(m.NamespaceLabels)) {
		add("label:"+key, []string{m.NamespaceLabels[key]})
	}
	for _, key := range slices.Sorted(maps.Keys(m.NamespaceAnnotations)) {
		add("annotation:"+key, []string{m.NamespaceAnnotations[key]})
	}
	return strings.Join(words, " ")
}

func (s *Silence) check() error {
	switch {
	case s.Matchers.String() == "":
		return errors.New("it needs a matcher; to silence everything, match the cluster *")
	case strings.TrimSpace(s.Author) == "" || len(s.Author) > 256:
		return errors.New("it needs an author, of at most 256 bytes")
	case strings.TrimSpace(s.Reason) == "" || len(s.Reason) > 1024:
		return errors.New("it needs a reason, of at most 1024 bytes")
	case !s.Until.After(s.CreatedAt):
		return errors.New("it needs an expiry in the future")
	case s.Until.Sub(s.CreatedAt) > maxDuration:
		return fmt.Errorf("it may last %s at most; for longer, write an exception in the config file", text.Duration(maxDuration))
	}
	severities := []string{string(alert.Info), string(alert.Warning), string(alert.Critical)}
	for _, pattern := range s.Matchers.Severities {
		if !slices.ContainsFunc(severities, func(known string) bool { return text.Glob(pattern, known) }) {
			return fmt.Errorf("%q is no severity; %s", pattern, text.Choices(pattern, severities))
		}
	}
	return nil
}
