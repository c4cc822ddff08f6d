package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/restore"
)

// objectsInPage is how many objects one request asks for, unless they turn out too large for that.
const objectsInPage = 100

// surveys lets only a few clusters be surveyed at once, since each holds a page and what the vault knows.
var surveys = make(chan struct{}, 2)

// held is what the vault last heard of an object.
type held struct {
	at              time.Time
	resourceVersion int64 // zero unless that was a whole body
	deleted         bool
}

// survey lists all that the cluster has, and gives the vault what is new to it.
func (c *Collector) survey(ctx context.Context) error {
	resources, err := c.discover(ctx, nil)
	if len(resources) == 0 {
		return err
	}
	select {
	case surveys <- struct{}{}:
		defer func() { <-surveys }()
	case <-ctx.Done():
		return ctx.Err()
	}
	known, vaultErr := c.known(ctx)
	if vaultErr != nil {
		return vaultErr
	}
	c.mu.Lock()
	clear(c.resources)
	for _, s := range resources {
		c.resources[s.Resource] = s
	}
	c.mu.Unlock()
	errs, moreForbidden := []error{err}, false
	for _, resource := range resources {
		err := c.list(ctx, resource, known[resource.Resource])
		if ctx.Err() != nil {
			return ctx.Err()
		}
		isForbidden := codeOf(err) == http.StatusForbidden
		moreForbidden = c.noteForbidden(resource.Resource, isForbidden) || moreForbidden
		if err != nil && !isForbidden && !IsNotFound(err) {
			errs = append(errs, fmt.Errorf("list %s: %w", kube.Qualified(resource.Group, resource.Name), err))
		}
	}
	if moreForbidden {
		c.logForbidden()
	}
	return errors.Join(errs[:min(len(errs), 4)]...)
}

// known reads the vault's latest word on each object, by resource.
func (c *Collector) known(ctx context.Context) (map[kube.Resource]map[restore.Key]held, error) {
	known := map[kube.Resource]map[restore.Key]held{}
	note := func(change *restore.Change) error {
		if known[change.Key.Resource] == nil {
			known[change.Key.Resource] = map[restore.Key]held{}
		}
		if objects := known[change.Key.Resource]; change.Time.After(objects[change.Key].at) {
			h := held{at: change.Time, deleted: change.IsDeletion()}
			if change.Detail == restore.Whole {
				h.resourceVersion = change.ResourceVersion
			}
			objects[change.Key] = h
		}
		return nil
	}
	search := restore.Search{WithoutBodies: true, Wants: func(change *restore.Change) bool { return change.Key.Name != "" && IsCollected(change.Key.Resource) }}
	_, err := c.vault.Of(c.cluster).Search(ctx, search, note)
	return known, err
}

// list reads one resource, page by page. It takes what it finds out of known.
func (c *Collector) list(ctx context.Context, resource served, known map[restore.Key]held) error {
	// All pages show the cluster as it was at the first.
	var at time.Time
	for next, size := "", objectsInPage; ; {
		var page struct {
			Kind     string
			Metadata struct{ Continue string }
			Items    []json.RawMessage
		}
		if next == "" {
			at = time.Now()
		}
		err := c.get(ctx, resource.path("", ""), url.Values{"limit": {strconv.Itoa(size)}, "continue": {next}}, &page)
		switch {
		case errors.Is(err, errTooLarge) && size > 1:
			size /= 10
			continue
		case err != nil:
			return err
		case page.Kind == "":
			return errors.New("the reply is no list: is this address an apiserver?")
		}
		batch := c.vault.NewBatch()
		for _, item := range page.Items {
			change, isKept := restore.Sighting(resource.Resource, resource.apiVersion, resource.kind, item, at)
			if isKept && (change.ResourceVersion == 0 || change.ResourceVersion != known[change.Key].resourceVersion) {
				batch.Add(c.cluster, change)
			}
			delete(known, change.Key)
		}
		if next = page.Metadata.Continue; next == "" {
			// What the vault takes to be alive, and the cluster does not have, was deleted unseen. Without
			// this it would come back with its namespace. The margin is for clocks that differ.
			for key, h := range known {
				if !h.deleted && h.at.Before(at.Add(-gap)) {
					batch.Add(c.cluster, &restore.Change{Key: key, Action: restore.Deleted, Time: at})
				}
			}
		}
		if err := batch.Wait(ctx); err != nil || next == "" {
			return err
		}
	}
}
