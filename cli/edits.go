package cli

import (
	"cmp"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
)

// maxLogBodies bounds the bodies that are held of one cluster's objects while a log is read.
const maxLogBodies = 256 << 20

// logEdits works out what the writes that a query finds in logs have changed. It does so during the
// replay, since a pipe can be read only once.
type logEdits struct {
	query     history.Query
	scope     *restore.Scope
	byCluster map[string]*restore.Edits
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
	l.scope.EachChange(e, func(change *restore.Change) { c.all = append(c.all, change.Clone()) })
	extra := map[string]string{}
	for key, values := range e.Extra {
		extra[key] = cmp.Or(values...)
	}
	q := &l.query
	c.cluster = e.ManagedCluster
	c.isWanted = e.Verb != "create" && e.Resource != kube.Secrets.Name && kube.Controller(e.Username, e.UserAgent) == "" && !kube.IsNode(e.Username) &&
		!e.Time.Before(q.Since) && (q.Until.IsZero() || !e.Time.After(q.Until)) &&
		(q.User == "" || history.MatchesUser(q.User, e.Username, e.Impersonated, extra))
	return c
}

func (l *logEdits) add(cluster string, c logChanges) {
	if l.byCluster[cluster] == nil {
		l.byCluster[cluster] = restore.NewEdits(maxLogBodies)
	}
	for _, change := range c.all {
		l.byCluster[cluster].Add(change, c.isWanted)
	}
}

func (l *logEdits) addTo(writes []history.Write) {
	history.AddChanges(writes, l.query.Values, func(cluster string, _ []restore.WriteID) (*restore.Edits, error) {
		return cmp.Or(l.byCluster[cluster], restore.NewEdits(0)), nil
	})
}
