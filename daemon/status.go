package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/coverage"
	"github.com/kubewitness/kubewitness/daemon/internal/health"
	"github.com/kubewitness/kubewitness/daemon/internal/runner"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// Replicas ask each other these things over plain NATS.
const (
	describeSubject = "kubewitness.describe"
	forgetSubject   = "kubewitness.forget"
)

// answerReplicas is the step of Start from which this replica has its part in `status` and `clusters forget`.
func (d *Daemon) answerReplicas(context.Context) error {
	describe := func([]byte) []byte {
		replica := health.Describe(d.registry)
		if err := d.ready(); err != nil {
			replica.Trouble = err.Error()
		}
		data, _ := json.Marshal(replica) // It holds nothing that JSON cannot.
		return data
	}
	forget := func(cluster []byte) []byte {
		d.ingester.Forget(string(cluster))
		d.health.Forget(string(cluster))
		return nil
	}
	return errors.Join(d.fleet.Answer(describeSubject, describe), d.fleet.Answer(forgetSubject, forget))
}

// watchedLogs describes the log of every cluster that is known and not retired, with or without events.
func (d *Daemon) watchedLogs(ctx context.Context) (map[string]coverage.Log, error) {
	logs, err := d.coverage.Logs(ctx, "")
	if err != nil {
		return nil, err
	}
	names, err := d.store.LeasedClusters(ctx)
	for _, name := range slices.AppendSeq(names, maps.Keys(d.cfg.Clusters)) {
		if _, known := logs[name]; !known {
			logs[name] = coverage.Log{LogStatus: api.LogStatus{Gaps: []api.Gap{}}}
		}
	}
	maps.DeleteFunc(logs, func(_ string, log coverage.Log) bool { return log.Forgotten })
	return logs, err
}

// hasEvents reports whether any cluster is being watched, or was before an upgrade.
func (d *Daemon) hasEvents(ctx context.Context) (bool, error) {
	if names, err := d.store.LeasedClusters(ctx); err != nil || slices.ContainsFunc(names, func(name string) bool { return d.clients[name] == nil }) {
		return true, err
	}
	logs, err := d.coverage.Logs(ctx, "")
	return len(logs) > 0, err
}

// status says whether each cluster is being watched, and how the sources and sinks are doing.
func (d *Daemon) status(ctx context.Context) (api.Status, error) {
	logs, err := d.watchedLogs(ctx)
	if err != nil {
		return api.Status{}, err
	}
	status := api.Status{Time: time.Now().UTC(), Clusters: []api.ClusterStatus{}, Sources: []api.SourceStatus{}, Sinks: []api.SinkStatus{}}
	status.Started, status.PolicyChanged = d.startedAt, d.policyChanged()
	all, err := d.describeReplicas(ctx, &status)
	if err != nil {
		return api.Status{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		status.Clusters = append(status.Clusters, api.ClusterStatus{
			Name: name, LogStatus: logs[name].LogStatus, Backlog: int(all.Backlog[name]), CertificateEnds: all.Certificates["client/"+name],
		})
	}
	d.addGuards(ctx, status.Clusters)
	for _, name := range slices.Sorted(maps.Keys(all.SourceFailing)) {
		status.Sources = append(status.Sources, api.SourceStatus{Name: name, Failing: all.SourceFailing[name] > 0, LagSeconds: all.SourceLag[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(all.SinkPending)) {
		status.Sinks = append(status.Sinks, api.SinkStatus{Name: name, Pending: int(all.SinkPending[name]), Failing: append([]string{}, all.FailingRoutes[name]...)})
	}
	maps.DeleteFunc(all.Certificates, func(name string, _ time.Time) bool { return strings.HasPrefix(name, "client/") })
	status.Certificates, status.Vault = all.Certificates, d.VaultStatus()
	return status, nil
}

// addGuards asks all clusters at once, and briefly, since one that is down is when status is wanted most.
func (d *Daemon) addGuards(ctx context.Context, clusters []api.ClusterStatus) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var asking sync.WaitGroup
	for i := range clusters {
		if client := d.clients[clusters[i].Name]; client != nil {
			asking.Go(func() {
				if guard, err := client.Guard(ctx); err == nil {
					clusters[i].Guard = &guard
				}
			})
		}
	}
	asking.Wait()
}

// describeReplicas joins what all replicas know, and adds their troubles to the status.
func (d *Daemon) describeReplicas(ctx context.Context, status *api.Status) (all health.Replica, err error) {
	answers, missing, err := d.fleet.Ask(ctx, describeSubject, nil)
	if missing > 0 {
		status.Troubles = append(status.Troubles, text.Count(missing, "replicas")+" did not answer, so some sources and sinks may not be listed")
	}
	for _, answer := range answers {
		// Each source, sink and cluster is with one replica, and decoding adds to the maps that are there.
		all.Trouble, all.RulesRefused = "", false
		if err := json.Unmarshal(answer, &all); err != nil {
			return all, fmt.Errorf("a replica's answer: %w", err)
		}
		if all.Trouble != "" {
			status.Troubles = append(status.Troubles, "a replica takes no events: "+all.Trouble)
		}
		if all.RulesRefused {
			status.Troubles = append(status.Troubles, "the config or a rule file does not load, so the earlier rules are in use; `kubewitness check` says why")
		}
	}
	slices.Sort(status.Troubles)
	status.Troubles = slices.Compact(status.Troubles)
	return all, err
}

// forgetCluster retires a cluster. Its history and incidents stay.
func (d *Daemon) forgetCluster(ctx context.Context, cluster string, mark incident.Mark) error {
	logs, err := d.watchedLogs(ctx)
	if err != nil {
		return err
	}
	if _, known := logs[cluster]; !known && len(logs) == 0 {
		return lookup.NotFound("no cluster is being watched")
	} else if !known {
		return lookup.NotFound("no cluster called %q is being watched; %s", cluster, text.Choices(cluster, slices.Sorted(maps.Keys(logs))))
	}
	if err := d.journal.Ready(); err != nil {
		return fmt.Errorf("cannot forget a cluster now: %w", err)
	}
	// Once the log has the action, a caller who hangs up must not leave it half done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	mark.Time, mark.Note = time.Now().UTC(), "the cluster was retired"
	if err := d.store.AppendAction(ctx, actions.Entry{Action: actions.ClusterForgotten, Mark: mark, Cluster: cluster, Detail: "cluster " + cluster}); err != nil {
		return err
	}
	if err := d.rules.Append(ctx, d.journal, cluster, runner.ForgetEntry(mark)); err != nil {
		return err
	}
	if _, _, err := d.fleet.Ask(ctx, forgetSubject, []byte(cluster)); err != nil {
		return err
	}
	// This comes last, since only a cluster that is still listed can be forgotten again after a failure.
	return d.coverage.Forget(ctx, cluster)
}
