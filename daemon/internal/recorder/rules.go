package recorder

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/ruleset"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// RulesReloaded logs a reload, or an attempt at one. Each replica reloads for itself, and logs its own.
func (r *Recorder) RulesReloaded(reload ruleset.Reload) {
	entry := r.rulesEntry("the rules are unchanged")
	switch {
	case reload.Err != nil:
		entry = r.rulesEntry("the rules in use were kept: " + reload.Err.Error())
		entry.Action = actions.RulesRefused
	case reload.Changed:
		entry = r.rulesEntry("the rules have changed")
	}
	if reload.Asked {
		entry.Via = actions.ViaSignal
	}
	r.later("a reload of the rules", func(ctx context.Context) error { return r.Store.AppendAction(ctx, entry) })
	if reload.Changed {
		r.later("the rules' version", func(ctx context.Context) error { return r.Store.SetRulesVersion(ctx, entry.RulesVersion) })
	}
}

// RulesLoaded logs the rules of a daemon that is starting, if they are not those that were last in
// force. Otherwise a restart would be a way to change the rules unseen.
func (r *Recorder) RulesLoaded() {
	entry := r.rulesEntry("the rules have changed since the daemon last ran")
	r.later("the rules at the start", func(ctx context.Context) error {
		before, err := r.Store.RulesVersion(ctx)
		if err != nil || before == entry.RulesVersion {
			return err
		}
		if before != "" {
			if err := r.Store.AppendAction(ctx, entry); err != nil {
				return err
			}
		}
		return r.Store.SetRulesVersion(ctx, entry.RulesVersion)
	})
}

// rulesEntry describes the rules that are in force now. The daemon cannot know who edited their files.
func (r *Recorder) rulesEntry(outcome string) actions.Entry {
	current := r.Rules.Current()
	host, _ := os.Hostname() // The entry is worth having without it.
	detail := fmt.Sprintf("%s in force on %s; %s", text.Count(len(current.Names()), "rules"), host, outcome)
	return actions.Entry{
		Action: actions.RulesReloaded, Mark: incident.Mark{By: config.DaemonName, Via: actions.ViaDaemon, Time: time.Now().UTC()},
		Detail: text.Cut(text.Redact(detail), maxDetailBytes), RulesVersion: current.Version(),
	}
}
