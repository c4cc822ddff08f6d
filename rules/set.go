package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/internal/lang"
	"github.com/kubewitness/kubewitness/rules/internal/match"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// maxProgram keeps the rules within one journal message.
const maxProgram = 900 << 10

// Set is the rules in force. It does not change, and goroutines may share it.
type Set struct {
	program lang.Program
	source  []byte // the program as the journal holds it
	rules   []*lang.Rule
	index   *match.Index
	files   []string
	// controllerBodies only shapes the audit policy, so it is no part of the program.
	controllerBodies bool
	expectation      func() *expectation
}

func newSet(compiled []*lang.Rule, c Config) (*Set, error) {
	s := &Set{program: lang.Program{Routine: c.Routine, Grace: c.Grace, KubectlContexts: c.KubectlContexts}, rules: compiled, index: match.NewIndex(compiled), files: c.Files}
	s.controllerBodies, s.expectation = c.ControllerBodies, sync.OnceValue(s.newExpectation)
	s.program.NamespaceAnnotations, s.program.Records = c.NamespaceAnnotations, c.Records
	s.index.Labels = match.NewLabelFilter(compiled, c.NamespaceAnnotations)
	for _, r := range compiled {
		s.program.Rules = append(s.program.Rules, r.Spec)
	}
	source, err := json.Marshal(s.program)
	if err != nil {
		return nil, err
	}
	s.source = source
	if len(s.source) > maxProgram {
		return nil, fmt.Errorf("the rules with their exceptions come to more than %d KiB", maxProgram>>10)
	}
	recentSets.add(s)
	return s, nil
}

// recentSets holds the last few sets that were made. Each cluster's engine reads the rules from its
// own journal, and without this each would compile and keep a copy of the same ones.
var recentSets setCache

type setCache struct {
	mu   sync.Mutex
	sets []*Set
}

func (c *setCache) add(s *Set) {
	const size = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sets = append(c.sets, s)
	if len(c.sets) > size {
		c.sets = slices.Delete(c.sets, 0, 1)
	}
}

// find gives the set that has this source, or nil.
func (c *setCache) find(source []byte) *Set {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sets {
		if bytes.Equal(s.source, source) {
			return s
		}
	}
	return nil
}

// setFrom compiles the rules that a journal or a checkpoint holds.
func setFrom(source []byte) (*Set, error) {
	if s := recentSets.find(source); s != nil {
		return s, nil
	}
	var p lang.Program
	if err := json.Unmarshal(source, &p); err != nil {
		return nil, fmt.Errorf("stored rules: %w", err)
	}
	var compiled []*lang.Rule
	for _, spec := range p.Rules {
		r, errs := lang.Compile(spec)
		if len(errs) > 0 {
			return nil, fmt.Errorf("stored rule %s: %w", spec.Name, errs[0])
		}
		compiled = append(compiled, r)
	}
	return newSet(compiled, Config{Routine: p.Routine, Grace: p.Grace, KubectlContexts: p.KubectlContexts, NamespaceAnnotations: p.NamespaceAnnotations, Records: p.Records})
}

// Version changes when the rules do.
func (s *Set) Version() string { return fmt.Sprintf("%016x", record.Hash(0, string(s.source))) }

// Files lists the rule files and folders that the config names.
func (s *Set) Files() []string { return slices.Clone(s.files) }

// Names lists the rules.
func (s *Set) Names() []string {
	names := make([]string, len(s.rules))
	for i, r := range s.rules {
		names[i] = r.Name
	}
	return names
}

// Wants is the audit.Filter that passes the events that these rules may need.
func (s *Set) Wants(h *audit.Head) bool { return s.index.Wants(h) }

// ParseResource reads a resource as rules write it: "pods", "pods/exec" or "widgets.example.com".
func ParseResource(name string) (group, resource, subresource string, err error) {
	t, err := lang.ParseResource(name)
	return t.Group, t.Resource, t.Subresource, err
}
