package lang

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
)

// Program is everything that decides which alerts a journal gives.
//
// It is stored as JSON in the journal and in checkpoints, and a rule's hashes are taken of its JSON.
// So the Go names of the fields in this file are a stored format, and a new field needs the tag
// `json:",omitempty"`: without it, every rule's hash would change and its state would be dropped.
type Program struct {
	Rules           []Spec
	Routine         bool
	Grace           time.Duration
	KubectlContexts map[string]string `json:",omitempty"`
	// NamespaceAnnotations are patterns for the keys of those that are kept.
	NamespaceAnnotations []string `json:",omitempty"`
	Records              []string `json:",omitempty"`
}

// Spec is one rule as it is written. docs/rule-language.md describes each field. Without a Window or
// a Deadline, a single event fires it.
type Spec struct {
	Name        string            `yaml:"name"`
	Description string            `yaml:"description"`
	Source      facts.Source      `yaml:"source"`
	Match       []Selector        `yaml:"match"`
	When        []string          `yaml:"when"`
	Fields      map[string]string `yaml:"fields"`
	Key         []string          `yaml:"key"`
	Window      *WindowSpec       `yaml:"window"`
	Deadline    *DeadlineSpec     `yaml:"deadline"`
	Severity    string            `yaml:"severity"`
	Routine     bool              `yaml:"routine"`
	Incident    string            `yaml:"incident"`
	Summary     string            `yaml:"summary"`
	Details     map[string]string `yaml:"details"`
	Next        []StepSpec        `yaml:"next"`
	Exceptions  []alert.Exception `yaml:"exceptions"`

	Objects   []string `yaml:"objects" json:",omitempty"`
	Extends   string   `yaml:"extends" json:",omitempty"`
	FormerKey []string `yaml:"formerKey" json:",omitempty"`
	Finding   bool     `yaml:"finding" json:",omitempty"`
}

// WindowSpec fires when a key has gathered enough distinct things within a time.
type WindowSpec struct {
	Thresholds []Threshold `yaml:"thresholds"`
	Distinct   string      `yaml:"distinct"`
	Weight     string      `yaml:"weight"`
	AtOnce     string      `yaml:"atOnce"`
	AlsoUnder  []string    `yaml:"alsoUnder" json:",omitempty"`
}

// Threshold is a count within a time.
type Threshold struct {
	Count  int           `yaml:"count"`
	Within time.Duration `yaml:"within"`
}

// DeadlineSpec fires when a key was opened and not closed in time.
type DeadlineSpec struct {
	After time.Duration `yaml:"after"`
	Open  string        `yaml:"open"`
	Close string        `yaml:"close"`
	Since string        `yaml:"since"`
	// Renew makes each open start the time afresh.
	Renew bool `yaml:"renew"`
	// Lapse closes the key if no open has come for so long.
	Lapse time.Duration `yaml:"lapse" json:",omitempty"`
}

// StepSpec is a next step. Text and Command are templates.
type StepSpec struct {
	When    string `yaml:"when"`
	Text    string `yaml:"text"`
	Command string `yaml:"command"`
	First   bool   `yaml:"first" json:",omitempty"`
}

// Selector picks events by the fields that are cheap to read. An empty list takes everything,
// except that empty Outcomes take only the requests that succeeded.
type Selector struct {
	Verbs     []string        `yaml:"verbs"`
	Resources []string        `yaml:"resources"`
	Users     []string        `yaml:"users"`
	Outcomes  []alert.Outcome `yaml:"outcomes"`
}
