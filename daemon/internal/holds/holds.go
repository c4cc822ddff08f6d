// Package holds places and lifts holds, which refuse an incident's further deletions.
//
// A cluster's ConfigMap is the only record of its holds. So any replica can lift any hold, and one
// that fell due while the daemon was down is lifted when it is back. Only a person places a hold.
package holds

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/daemon/internal/live"
	"github.com/kubewitness/kubewitness/guard"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/history/lookup"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// workTime bounds all that one request does.
	workTime = 40 * time.Second
	// probeTime is how long an apiserver is given to put a hold in force.
	probeTime = 5 * time.Second
	// historyLag is how long a new incident's deletions may take to reach history.
	historyLag = 3 * time.Second
	// maxDeletions is how many of an incident's latest deletions are read for their accounts.
	maxDeletions = 10_000
)

// Client reads and changes a cluster's ConfigMaps.
type Client interface {
	ConfigMap(ctx context.Context, namespace, name string) (data map[string]string, version string, err error)
	PatchConfigMap(ctx context.Context, namespace, name string, patch guard.Patch, dryRun bool) error
}

// Cluster is the way to one cluster's holds.
type Cluster struct {
	Client    Client // nil if the daemon has no access to the cluster
	ConfigMap guard.ConfigMap
	// Context is kubectl's context for the cluster, or empty.
	Context string
}

// Options are a Keeper's parts.
type Options struct {
	Cluster   func(name string) Cluster
	Incidents *lookup.Local
	// Record writes to the action log.
	Record func(context.Context, actions.Entry) error
	Log    *slog.Logger
}

// Keeper is safe for concurrent use.
type Keeper struct {
	Options
	// placed tells the watcher of a cluster that it has a new hold.
	placed map[string]chan struct{}
}

// New makes a Keeper. Watch must run for each of the clusters to which the daemon has access.
func New(o Options, withAccess []string) *Keeper {
	k := &Keeper{Options: o, placed: map[string]chan struct{}{}}
	for _, name := range withAccess {
		k.placed[name] = make(chan struct{}, 1)
	}
	return k
}

// Hold refuses further deletions by an incident's accounts in its namespaces, for a time.
func (k *Keeper) Hold(ctx context.Context, id string, length time.Duration, mark incident.Mark) (api.HoldResult, error) {
	if length < time.Second || length > guard.MaxDuration {
		return api.HoldResult{}, lookup.BadQuery("a hold lasts between a second and %s", text.Duration(guard.MaxDuration))
	}
	// A caller who hangs up must not leave a hold half placed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workTime)
	defer cancel()
	in, err := k.Incidents.Current(ctx, id)
	if err != nil {
		return api.HoldResult{}, err
	}
	hold, err := k.holdFor(ctx, in.ID)
	if err != nil {
		return api.HoldResult{}, err
	}
	hold.Until = time.Now().Add(length).UTC().Round(time.Second)
	c, result := k.Cluster(in.Cluster), api.HoldResult{Hold: hold, Cluster: in.Cluster, State: api.HoldInForce}
	placed, err := c.open(ctx)
	if err != nil {
		result.State, result.Reason = api.HoldManual, err.Error()
		result.Command, result.Undo = c.ConfigMap.Command(c.Context, hold.Place()), c.ConfigMap.Command(c.Context, hold.Lift())
		if live.IsNotFound(err) {
			result.Reason = "the cluster lacks the ConfigMap " + c.ConfigMap.String() + ", so the command first installs the guard's policies"
			result.Command = c.ConfigMap.InstallCommand(c.Context) + " && " + result.Command
		}
		return result, nil
	}
	if _, again := placed[hold.Incident]; !again && len(placed) >= guard.MaxHolds {
		return api.HoldResult{}, lookup.BadQuery("cluster %s has its limit of %d holds; release one", in.Cluster, guard.MaxHolds)
	}
	if err := k.change(ctx, c, hold.Place(), entryFor(actions.Hold, mark, in.Cluster, hold)); err != nil {
		return api.HoldResult{}, err
	}
	if err := c.awaitInForce(ctx, hold); err != nil {
		result.State, result.Reason = api.HoldUnconfirmed, err.Error()
	}
	return result, nil
}

// holdFor gives a hold on whoever sent an incident's deletes, in the namespaces where they did.
func (k *Keeper) holdFor(ctx context.Context, id string) (guard.Hold, error) {
	var answer history.Answer
	err := retry(ctx, historyLag, func() (done bool, err error) {
		answer, err = k.Incidents.Deletions(ctx, history.Query{Incident: id, Limit: maxDeletions})
		return len(answer.Deletions) > 0, err
	})
	if err != nil {
		return guard.Hold{}, err
	}
	hold := covering(id, answer.Deletions)
	if len(hold.Accounts) == 0 {
		return hold, lookup.BadQuery("incident %s has nobody to hold: a hold covers only deletions in namespaces, and never a kubelet or one of Kubernetes' controllers", id)
	}
	if err := hold.Check(); err != nil {
		return hold, lookup.BadQuery("%v", err)
	}
	return hold, nil
}

func covering(id string, deletions []history.Row) guard.Hold {
	accounts, namespaces := map[string]bool{}, map[string]bool{}
	for _, d := range deletions {
		// Admission sees the identity that a caller has assumed.
		account, namespace := cmp.Or(d.Impersonated, d.User), d.Namespace
		if d.Resource == "namespaces" {
			namespace = d.Name
		}
		// AKS runs Kubernetes' controllers and other programs under one name.
		isKubernetes := kube.Controller(account, d.UserAgent) != "" || kube.IsNode(account) || account == kube.AKSService
		if !isKubernetes && namespace != "" {
			accounts[account], namespaces[namespace] = true, true
		}
	}
	return guard.Hold{Incident: id, Accounts: slices.Sorted(maps.Keys(accounts)), Namespaces: slices.Sorted(maps.Keys(namespaces))}
}

// Release lifts an incident's hold, and those of the incidents that were merged into it.
func (k *Keeper) Release(ctx context.Context, id string, mark incident.Mark) (api.HoldResult, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workTime)
	defer cancel()
	in, err := k.Incidents.Current(ctx, id)
	if err != nil {
		return api.HoldResult{}, err
	}
	c := k.Cluster(in.Cluster)
	result := api.HoldResult{Hold: guard.Hold{Incident: in.ID, Accounts: []string{}, Namespaces: []string{}}, Cluster: in.Cluster}
	placed, err := c.open(ctx)
	if err != nil {
		result.State, result.Reason, result.Command = api.HoldManual, err.Error(), c.ConfigMap.Command(c.Context, result.Lift())
		return result, nil
	}
	for _, key := range slices.Sorted(maps.Keys(placed)) {
		if owner, err := k.Incidents.Current(ctx, key); key != in.ID && (err != nil || owner.ID != in.ID) {
			continue
		}
		hold := guard.ParseHold(key, placed[key])
		if err := k.change(ctx, c, hold.Lift(), entryFor(actions.Release, mark, in.Cluster, hold)); err != nil {
			return api.HoldResult{}, err
		}
		result.State = api.HoldReleased
		result.Accounts, result.Namespaces = append(result.Accounts, hold.Accounts...), append(result.Namespaces, hold.Namespaces...)
	}
	if result.State == "" {
		return result, lookup.NotFound("incident %s has no hold", in.ID)
	}
	return result, nil
}

// change logs an action and then takes it, so that nothing is done without a trace.
func (k *Keeper) change(ctx context.Context, c Cluster, patch guard.Patch, entry actions.Entry) error {
	if err := k.Record(ctx, entry); err != nil {
		return err
	}
	err := c.patch(ctx, patch, false)
	// Even a patch that failed may have been stored.
	select {
	case k.placed[entry.Cluster] <- struct{}{}:
	default:
	}
	if err != nil {
		return fmt.Errorf("the action is logged, but may not have reached the cluster; try again: %w", err)
	}
	return nil
}

func entryFor(kind actions.Kind, mark incident.Mark, cluster string, hold guard.Hold) actions.Entry {
	mark.Time = time.Now().UTC()
	detail := "deletions by " + text.List(hold.Accounts, 3) + " in " + text.List(hold.Namespaces, 5)
	if kind == actions.Hold {
		detail += " until " + hold.Until.Format(time.RFC3339)
	}
	return actions.Entry{Action: kind, Mark: mark, Cluster: cluster, Incident: hold.Incident, Detail: detail}
}

// open reads the cluster's holds, or says why the daemon cannot change them.
func (c Cluster) open(ctx context.Context) (map[string]string, error) {
	if c.Client == nil {
		return nil, errors.New("the daemon has no access to the cluster")
	}
	placed, _, err := c.Client.ConfigMap(ctx, c.ConfigMap.Namespace, c.ConfigMap.Name)
	if err == nil {
		err = c.patch(ctx, guard.Patch{}, true)
	}
	if err != nil {
		return nil, fmt.Errorf("the daemon cannot change the ConfigMap %s, which `kubewitness guard` makes: %w", c.ConfigMap, err)
	}
	return placed, nil
}

func (c Cluster) patch(ctx context.Context, patch guard.Patch, dryRun bool) error {
	return c.Client.PatchConfigMap(ctx, c.ConfigMap.Namespace, c.ConfigMap.Name, patch, dryRun)
}

// awaitInForce returns nil once the policy has shown that it knows the hold. The policy lets
// everything through when it fails, so a hold that was stored may still do nothing.
func (c Cluster) awaitInForce(ctx context.Context, hold guard.Hold) error {
	var refusal error
	inForce := func() bool { return refusal != nil && strings.Contains(refusal.Error(), guard.InForce) }
	err := retry(ctx, probeTime, func() (bool, error) {
		refusal = c.patch(ctx, hold.Probe(), true)
		return inForce(), nil
	})
	if inForce() {
		return nil
	}
	return cmp.Or(err, refusal, errors.New("the apiserver's policy has not taken it up; see whether `kubectl get validatingadmissionpolicies` lists kubewitness-hold"))
}

// retry calls try until it is done or fails, or the time is up.
func retry(ctx context.Context, limit time.Duration, try func() (done bool, err error)) error {
	for end := time.Now().Add(limit); ; {
		if done, err := try(); done || err != nil || time.Now().After(end) {
			return err
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
