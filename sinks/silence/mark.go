package silence

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Mark sets a.Silenced from the matching silence that lasts longest, or clears it. It does no I/O.
func (s *Store) Mark(a *alert.Alert) {
	a.Silenced = s.longestMatch(alertSubject(a))
}

// MarkIncident sets inc.Silenced if the incident is silenced now, and otherwise leaves it as it is.
// It does no I/O.
//
// Each of the incident's rules must be silenced, by one silence or by several, so that silencing
// one rule hides nothing that another has found. The mark names the silence that ends first.
func (s *Store) MarkIncident(inc *incident.Incident) {
	rules := inc.Rules
	if len(rules) == 0 {
		rules = []string{""}
	}
	var first *alert.Silenced
	for _, rule := range rules {
		match := s.longestMatch(incidentSubject(inc, rule))
		if match == nil {
			return
		}
		if first == nil || match.Until.Before(first.Until) {
			first = match
		}
	}
	inc.Silenced = first
}

func (s *Store) longestMatch(what subject) *alert.Silenced {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var best *Silence
	now := time.Now()
	for _, c := range s.silences {
		if c.Until.After(now) && (best == nil || byExpiry(*c, *best) > 0) && c.Matchers.match(what) {
			best = c
		}
	}
	if best == nil {
		return nil
	}
	return &alert.Silenced{ID: best.ID, Author: best.Author, By: best.By, Reason: best.Reason, Until: best.Until}
}

// Generation is a number that rises whenever Mark or MarkIncident might answer differently.
func (s *Store) Generation() uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	// An expiry adds one. A change adds more than all the expired silences that it could remove.
	generation, now := s.changes<<20, time.Now()
	for _, c := range s.silences {
		if !c.Until.After(now) {
			generation++
		}
	}
	return generation
}

// Refresh gives a stored mark as it stands now. It does not change the one given.
func (s *Store) Refresh(mark *alert.Silenced) *alert.Silenced {
	if !mark.InForce(time.Now()) {
		return mark
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	now := *mark
	now.Removed = s.silences[mark.ID] == nil
	return &now
}
