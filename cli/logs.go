package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
)

// offlineCluster names the cluster of events from files, where no provider's envelope names it.
const offlineCluster = config.DefaultCluster

// logReplay runs saved logs through the rules, with one engine for each cluster in them.
type logReplay struct {
	set   *rules.Set
	names clusterNames
	// options gives the options of a cluster's replay. It is called once for each cluster.
	options func(cluster string) rules.ReplayOptions
	// edits may be nil.
	edits *logEdits

	clusters  map[string]*replayedCluster
	byManaged sync.Map // of audit.ManagedCluster to *rules.Replay, for the goroutines that decode
}

// replayedCluster is one cluster's replay, and its result once the logs have ended.
type replayedCluster struct {
	name   string
	replay *rules.Replay
	result rules.Result
}

// matchedEvent is what the decoding goroutines make of an event. If its cluster has no replay yet,
// they pass on the whole event, so that clusters are always started in the order of the log.
type matchedEvent struct {
	replay    *rules.Replay
	matched   rules.Matched
	unmatched *audit.Event
	changes   logChanges
}

// replayLogs replays the logs, and says on standard error what it had to pass over. It returns at
// least one cluster, and the clusters in order of name. If cluster is not empty, every event is
// taken to be that cluster's.
func replayLogs(cmd *cobra.Command, set *rules.Set, paths []string, cluster string, options func(cluster string) rules.ReplayOptions) (audit.Stats, []*replayedCluster, error) {
	r := &logReplay{set: set, names: clusterNames{fixed: cluster}, options: options}
	return r.run(cmd, paths)
}

func (r *logReplay) run(cmd *cobra.Command, paths []string) (audit.Stats, []*replayedCluster, error) {
	r.clusters = map[string]*replayedCluster{}
	wants, match := r.set.Wants, r.match
	if r.edits != nil {
		wants, match = func(h *audit.Head) bool { return r.set.Wants(h) || r.edits.scope.Wants(h) }, r.matchWithChanges
	}
	summary, err := readLogs(cmd, paths, files.Options{}, wants, match, r.add)
	if err != nil {
		return summary.Stats, nil, err
	}
	clusters, err := r.finish(summary)
	if err != nil {
		return summary.Stats, nil, err
	}
	warnOfReading(cmd, summary, r.names.fixed)
	for _, c := range clusters {
		warnOfRules(cmd, c.result)
	}
	return summary.Stats, clusters, nil
}

// readLogs is files.Read with the command's standard input and a display of progress. An error from
// emit ends the read.
func readLogs[T any](cmd *cobra.Command, paths []string, o files.Options, want audit.Filter, convert func(*audit.Event) (T, bool), emit func(T) error) (decode.Summary, error) {
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	p := progress{out: cmd.ErrOrStderr(), next: time.Now().Add(time.Second)}
	defer p.clear()
	o.Stdin, o.Progress = cmd.InOrStdin(), p.show
	summary, err := files.Read(ctx, paths, o, want, convert, func(value T) {
		if err := emit(value); err != nil {
			stop(err)
		}
	})
	return summary, cmp.Or(context.Cause(ctx), err)
}

// match is called from several goroutines at once.
func (r *logReplay) match(e *audit.Event) (matchedEvent, bool) {
	known, ok := r.byManaged.Load(e.ManagedCluster)
	if !ok {
		return matchedEvent{unmatched: audit.Clone(e)}, true
	}
	replay := known.(*rules.Replay)
	matched, ok := replay.Match(e)
	return matchedEvent{replay: replay, matched: matched}, ok
}

func (r *logReplay) matchWithChanges(e *audit.Event) (m matchedEvent, ok bool) {
	if r.set.Wants(&e.Head) {
		if m, ok = r.match(e); !ok {
			m = matchedEvent{}
		}
	}
	m.changes = r.edits.read(e)
	return m, ok || len(m.changes.all) > 0
}

func (r *logReplay) add(m matchedEvent) error {
	if len(m.changes.all) > 0 {
		if err := r.edits.add(&r.names, m.changes); err != nil {
			return err
		}
	}
	if m.replay != nil {
		m.replay.Add(m.matched)
	}
	if m.unmatched == nil {
		return nil
	}
	c, err := r.clusterOf(m.unmatched.ManagedCluster)
	if err != nil {
		return err
	}
	if matched, ok := c.replay.Match(m.unmatched); ok {
		c.replay.Add(matched)
	}
	return nil
}

// clusterOf returns the replay of a managed cluster, and starts it if need be.
func (r *logReplay) clusterOf(managed audit.ManagedCluster) (*replayedCluster, error) {
	name, err := r.names.of(managed)
	if err != nil {
		return nil, err
	}
	c := r.clusters[name]
	if c == nil {
		options := r.options(name)
		options.Cluster = name
		replay, err := r.set.NewReplay(options)
		if err != nil {
			return nil, err
		}
		c = &replayedCluster{name: name, replay: replay}
		r.clusters[name] = c
	}
	r.byManaged.Store(managed, c.replay)
	return c, nil
}

// finish stops each cluster's clock at its own last event. A cluster whose log ends early then has
// no deadlines passed by the others' events.
func (r *logReplay) finish(summary decode.Summary) ([]*replayedCluster, error) {
	ends := map[*replayedCluster]time.Time{}
	byName := func(a, b audit.ManagedCluster) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }
	for _, managed := range slices.SortedFunc(maps.Keys(summary.ManagedClusters), byName) {
		c, err := r.clusterOf(managed)
		if err != nil {
			return nil, err
		}
		if latest := summary.ManagedClusters[managed].Latest; latest.After(ends[c]) {
			ends[c] = latest
		}
	}
	var clusters []*replayedCluster
	for _, name := range slices.Sorted(maps.Keys(r.clusters)) {
		c := r.clusters[name]
		c.result = c.replay.Finish(ends[c])
		clusters = append(clusters, c)
	}
	return clusters, nil
}

// lookUpLogs replays the logs, and gives a reader that answers as a daemon would. It keeps only the
// deletions and writes that only asks for. If only.Cluster is set, every event is taken to be that cluster's.
// The time is that of the logs' last event.
func lookUpLogs(cmd *cobra.Command, set *rules.Set, paths []string, only history.Query, edits *logEdits) (lookup.Reader, time.Time, error) {
	byCluster := map[string]*lookup.Log{}
	replay := logReplay{set: set, names: clusterNames{fixed: only.Cluster}, edits: edits, options: func(cluster string) rules.ReplayOptions {
		byCluster[cluster] = lookup.NewLog(cluster, only)
		return byCluster[cluster].Options()
	}}
	stats, clusters, err := replay.run(cmd, paths)
	if err != nil {
		return nil, time.Time{}, err
	}
	var logs []*lookup.Log
	names := lookup.Names{Rules: set.Names()} // No cluster is unknown, since --cluster renames them.
	for _, c := range clusters {
		log := byCluster[c.name]
		log.Finish(c.result)
		if log.Overflowed() {
			warn(cmd, "cluster %s has too many deletions or writes to hold, so its oldest are left out; narrow the question", c.name)
		}
		logs, names.Resources = append(logs, log), append(names.Resources, log.Resources()...)
	}
	return lookup.Checked{Reader: lookup.Join(logs), Names: func(context.Context) (lookup.Names, error) { return names, nil }}, stats.Latest, nil
}

func warn(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "warning:", text.Plain(fmt.Sprintf(format, args...)))
}

// warnOfReading says what was amiss in the logs. fixedCluster is the value of --cluster.
func warnOfReading(cmd *cobra.Command, summary decode.Summary, fixedCluster string) {
	if summary.Skipped > 0 {
		warn(cmd, "skipped %d that could not be read; the first: %s", summary.Skipped, summary.FirstSkip)
	}
	if summary.Undated > 0 {
		warn(cmd, "%s had no time, and took that of a neighbouring event, or else of the file itself", text.Count(summary.Undated, "events"))
	}
	named := map[string]bool{}
	for managed := range summary.ManagedClusters {
		named[managed.Name()] = true
	}
	delete(named, "")
	if fixedCluster != "" && len(named) > 1 {
		warn(cmd, "the logs hold the clusters %s, and --cluster reads them all as %s; leave it out to keep them apart",
			text.List(slices.Sorted(maps.Keys(named)), 5), fixedCluster)
	}
}

func warnOfRules(cmd *cobra.Command, result rules.Result) {
	for _, rule := range slices.Sorted(maps.Keys(result.Failures)) {
		warn(cmd, "rule %s failed on %s; the first: %v", rule, text.Count(result.Failures[rule].Count, "events"), result.Failures[rule].First)
	}
	for _, table := range slices.Sorted(maps.Keys(result.Evictions)) {
		warn(cmd, "a limit on memory pushed %d out of %q; see docs/guarantees.md", result.Evictions[table], table)
	}
}
