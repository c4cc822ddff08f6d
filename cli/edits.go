package cli

import (
	"cmp"
	"os"
	"slices"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/files"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
	"github.com/spf13/cobra"
)

// maxLogBodies bounds the bodies that are held of one cluster's objects while a log is read.
const maxLogBodies = 128 << 20

// logEdits works out what the writes that a query finds in logs have changed. It does so during the
// replay, since a pipe can be read only once.
type logEdits struct {
	query     history.Query
	scope     *restore.Scope
	byCluster map[string]*restore.Edits
	// only, if set, has the times of the writes that are wanted.
	only map[int64]bool
}

// logChanges are those of one event. isWanted says that the query will list its write.
type logChanges struct {
	cluster  audit.ManagedCluster
	all      []*restore.Change
	isWanted bool
}

func newLogEdits(q history.Query) *logEdits {
	return &logEdits{query: q, scope: restore.NewScopeOfWrites(q.Resource, q.Name, q.Namespace), byCluster: map[string]*restore.Edits{}}
}

// read is called from several goroutines at once.
func (l *logEdits) read(e *audit.Event) (c logChanges) {
	if !l.scope.Wants(&e.Head) {
		return c
	}
	c.all = l.scope.Changes(e)
	extra := map[string]string{}
	for key, values := range e.Extra {
		extra[key] = cmp.Or(values...)
	}
	q := &l.query
	c.cluster = e.ManagedCluster
	c.isWanted = e.Verb != "create" && e.Resource != kube.Secrets.Name && kube.Controller(e.Username, e.UserAgent) == "" && !kube.IsNode(e.Username) &&
		!e.Time.Before(q.Since) && (q.Until.IsZero() || !e.Time.After(q.Until)) &&
		(l.only == nil || l.only[e.Time.UnixMicro()]) &&
		(q.User == "" || history.MatchesUser(q.User, e.Username, e.Impersonated, extra))
	return c
}

func (l *logEdits) add(names *clusterNames, c logChanges) error {
	cluster, err := names.of(c.cluster)
	if err != nil {
		return err
	}
	if l.byCluster[cluster] == nil {
		l.byCluster[cluster] = restore.NewEdits(maxLogBodies)
	}
	for _, change := range c.all {
		l.byCluster[cluster].Add(change, c.isWanted)
	}
	return nil
}

func (l *logEdits) addTo(writes []history.Write) {
	history.AddChanges(writes, l.query.Values, func(cluster string, _ []restore.WriteID) (*restore.Edits, error) {
		return cmp.Or(l.byCluster[cluster], restore.NewEdits(0)), nil
	})
}

// addChangesFromLogs gives the writes around an incident their changed fields. Which they are is known only after
// the replay, so it reads the logs again, and does nothing if one is a pipe.
func addChangesFromLogs(cmd *cobra.Command, paths []string, cluster string, t *lookup.Timeline) error {
	l := newLogEdits(history.Query{})
	l.only = map[int64]bool{}
	for _, w := range slices.Concat(t.Causes, t.Context) {
		if w.IsEdit() {
			l.only[w.Time.UnixMicro()] = true
		}
	}
	if len(l.only) == 0 || len(paths) == 0 || slices.Contains(paths, "-") || slices.ContainsFunc(paths, isPipe) {
		return nil
	}
	names := clusterNames{fixed: cluster}
	read := func(e *audit.Event) (logChanges, bool) {
		c := l.read(e)
		return c, len(c.all) > 0
	}
	_, err := readLogs(cmd, paths, files.Options{}, l.scope.Wants, read, func(c logChanges) error { return l.add(&names, c) })
	l.addTo(t.Causes)
	l.addTo(t.Context)
	return err
}

// isPipe reports whether a log can be read only once.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}
