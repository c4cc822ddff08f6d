package ingest

import (
	"time"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
)

// remindEvery is how often the log says again that a rule lacks something. Where a provider sets the
// audit policy, that cannot be mended, so it must not fill the log.
const remindEvery = 24 * time.Hour

// shortfallNotes remembers what the log has said of one cluster's shortfalls.
type shortfallNotes struct {
	rules  *ruleset.Rules // After a reload everything is said afresh.
	logged map[shortfallKind]time.Time
}

type shortfallKind struct {
	rule  string
	blind bool
}

// reportShortfalls tells of the rules that need more than a batch's events showed.
func (in *Ingester) reportShortfalls(c *cluster, rules *ruleset.Rules, shortfalls []policy.Shortfall) {
	for _, s := range shortfalls {
		effect := "weakened"
		if s.Blind {
			effect = "blind"
		}
		in.Health.Shortfalls.WithLabelValues(c.name, s.Rule, effect).Inc()
		if in.Coverage != nil {
			in.Coverage.NoteShortfall(c.name, s.Rule, s.Blind)
		}
		if c.claimShortfallWarning(rules, shortfallKind{s.Rule, s.Blind}, time.Now()) {
			in.Log.Warn("a rule needs more than the audit log shows; `kubewitness policy` prints a policy that shows it",
				"cluster", c.name, "rule", s.Rule, "effect", effect, "reason", s.Reason)
		}
	}
}

// claimShortfallWarning reports whether a warning is due. If so, the caller must log it.
func (c *cluster) claimShortfallWarning(rules *ruleset.Rules, kind shortfallKind, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shortfalls.rules != rules {
		c.shortfalls = shortfallNotes{rules: rules, logged: map[shortfallKind]time.Time{}}
	}
	if now.Sub(c.shortfalls.logged[kind]) < remindEvery {
		return false
	}
	c.shortfalls.logged[kind] = now
	return true
}
