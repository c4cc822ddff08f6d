package live

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/kubewitness/kubewitness/daemon/internal/vault"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
)

const (
	// A collector sends at most requestRate requests a second, after a burst that covers one survey's discovery.
	requestRate, requestBurst = 10, 100
	requestTime               = 30 * time.Second
	// maxWanted is how many objects may wait to be read. Past that, a survey takes their place.
	maxWanted = 10_000
	// gap is how long a cluster must send nothing before writes are taken to have been missed.
	gap = 2 * time.Minute
	// A survey lists everything. One is made at the start, after a gap, and every surveyEvery, which
	// finds the writes that the policy does not log. Two are at least surveyPause apart.
	surveyEvery, surveyPause = 6 * time.Hour, time.Minute
)

// Collector gives the vault the objects of one cluster whose bodies no audit event has brought. It is a
// vault.Follower. Each replica has its own, since each hears of other writes.
type Collector struct {
	client  *Client
	cluster string
	vault   *vault.Vault
	errors  prometheus.Counter
	log     *slog.Logger
	limiter *rate.Limiter

	wake, surveyDue chan struct{}

	mu        sync.Mutex
	queue     []restore.Key
	wanted    map[restore.Key]time.Time // has the time of the write
	heard     time.Time
	resources map[kube.Resource]served
	// missed has when a resource was last found not to be served. It may be at any moment, so that is soon forgotten.
	missed    map[kube.Resource]time.Time
	forbidden map[kube.Resource]bool
}

// NewCollector makes a collector that does nothing until Run. It counts its failures in errors.
func NewCollector(client *Client, cluster string, v *vault.Vault, errors prometheus.Counter, log *slog.Logger) *Collector {
	return &Collector{
		client: client, cluster: cluster, vault: v, errors: errors, log: log.With("cluster", cluster),
		limiter: rate.NewLimiter(requestRate, requestBurst), wake: make(chan struct{}, 1), surveyDue: make(chan struct{}, 1),
		wanted: map[restore.Key]time.Time{}, heard: time.Now(), resources: map[kube.Resource]served{}, forbidden: map[kube.Resource]bool{},
		missed: map[kube.Resource]time.Time{},
	}
}

// Run collects until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.fetchWanted(ctx) })
	for pause, failing := surveyPause, false; ; {
		err := c.survey(ctx)
		if ctx.Err() != nil {
			return
		}
		next := surveyEvery
		if err != nil {
			if c.errors.Inc(); !failing {
				c.log.Warn("cannot read all of the cluster's objects for the vault; trying again", "error", err)
			}
			// The apiserver may only be starting, or one of its extensions may be broken for good.
			next, pause = pause/12, min(2*pause, surveyEvery)
		} else {
			pause = surveyPause
		}
		failing = err != nil
		if !sleep(ctx, min(next, surveyPause), nil) || !sleep(ctx, next-surveyPause, c.surveyDue) {
			return
		}
	}
}

// sleep waits for a time or a signal, and returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration, signal <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-signal:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// Missed implements vault.Follower.
func (c *Collector) Missed() { signal(c.surveyDue) }

// Heard implements vault.Follower.
func (c *Collector) Heard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.heard) > gap {
		signal(c.surveyDue)
	}
	c.heard = time.Now()
}

// Wanted implements vault.Follower.
func (c *Collector) Wanted(key restore.Key, at time.Time) {
	if !c.mayRead(key.Resource, key.Namespace, key.Name) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier, isQueued := c.wanted[key]
	switch {
	case isQueued && at.After(earlier):
		c.wanted[key] = at
	case isQueued:
	case len(c.queue) >= maxWanted:
		signal(c.surveyDue)
	default:
		c.queue, c.wanted[key] = append(c.queue, key), at
		signal(c.wake)
	}
}

// mayRead reports whether an object that an event names may be asked for.
func (c *Collector) mayRead(r kube.Resource, namespace, name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return IsCollected(r) && !c.forbidden[r] && isSegment(name) && (namespace == "" || isSegment(namespace))
}

// isSegment reports whether a name from an event is one segment of a path, and so cannot lead to another resource.
func isSegment(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/%")
}

// Unreadable lists the resources that the cluster does not let the daemon read.
func (c *Collector) Unreadable() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var names []string
	for r := range maps.Keys(c.forbidden) {
		names = append(names, kube.Qualified(r.Group, r.Name))
	}
	slices.Sort(names)
	return names
}

// get is Client.get within the rate limit, and with a deadline.
func (c *Collector) get(ctx context.Context, path string, query url.Values, reply any) error {
	if err := c.limiter.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	return c.client.get(ctx, path, query, reply)
}

func (c *Collector) fetchWanted(ctx context.Context) {
	for {
		c.mu.Lock()
		var key restore.Key
		if len(c.queue) > 0 {
			key, c.queue = c.queue[0], c.queue[1:]
		}
		written, found := c.wanted[key]
		delete(c.wanted, key)
		c.mu.Unlock()
		if !found {
			if !sleep(ctx, time.Hour, c.wake) {
				return
			}
			continue
		}
		switch err := c.fetch(ctx, key, written); {
		case ctx.Err() != nil:
			return
		case codeOf(err) == http.StatusForbidden:
			if c.noteForbidden(key.Resource, true) {
				c.logForbidden()
			}
		case err != nil && !IsNotFound(err):
			c.errors.Inc()
			signal(c.surveyDue) // A survey also says why, if the cause lasts.
		}
	}
}

func (c *Collector) fetch(ctx context.Context, key restore.Key, written time.Time) error {
	resource, err := c.resolve(ctx, key.Resource)
	if err != nil || resource.apiVersion == "" {
		return err
	}
	// What is read has the write in it, so it must count as later even if our clock is behind the apiserver's.
	at := time.Now()
	if !at.After(written) {
		at = written.Add(time.Microsecond)
	}
	var body json.RawMessage
	if err := c.get(ctx, resource.path(key.Namespace, key.Name), nil, &body); err != nil {
		return err
	}
	batch := c.vault.NewBatch()
	if change, ok := restore.Sighting(key.Resource, resource.apiVersion, resource.kind, body, at); ok {
		batch.Add(c.cluster, change)
	}
	batch.Send() // If that fails, the vault calls Missed.
	return nil
}

// resolve says how a resource is served. The result is empty for one that is not collected.
func (c *Collector) resolve(ctx context.Context, r kube.Resource) (served, error) {
	c.mu.Lock()
	resource, known := c.resources[r]
	missed := c.missed[r]
	c.mu.Unlock()
	if known || time.Since(missed) < time.Second {
		return resource, nil
	}
	found, err := c.discover(ctx, &r.Group)
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.missed) >= maxWanted {
		clear(c.missed)
	}
	for _, s := range found {
		c.resources[s.Resource] = s
	}
	if resource = c.resources[r]; resource.apiVersion != "" {
		return resource, nil
	}
	if err == nil {
		c.missed[r] = time.Now()
	}
	return resource, err
}

// noteForbidden reports whether that is news.
func (c *Collector) noteForbidden(r kube.Resource, forbidden bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	was := c.forbidden[r]
	if c.forbidden[r] = true; !forbidden {
		delete(c.forbidden, r)
	}
	return forbidden && !was
}

func (c *Collector) logForbidden() {
	c.log.Warn("the daemon may not read these resources, so the vault has only what audit events show of them; grant get and list, as the chart's clusterAccess.apiGroups does",
		"resources", strings.Join(c.Unreadable(), ", "))
}
