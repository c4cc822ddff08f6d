package live

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules"
	"github.com/kubewitness/kubewitness/rules/incident"
)

const (
	// SettleEvery is how often Settle should be called.
	SettleEvery = 10 * time.Second
	// A round asks about at most maxChecks objects. Each is asked about less often as its loss gets older:
	// after a tenth of that time, within these bounds.
	maxChecks                 = 50
	leastRecheck, mostRecheck = SettleEvery, 10 * time.Minute
)

// Settler asks the cluster what has become of lost objects. A log that does not show the creates of
// a kind leaves their fate unknown, and would never show them coming back. It is for one goroutine.
type Settler struct {
	collector *Collector
	asked     map[incident.Ref]time.Time
}

// NewSettler makes a Settler that shares the collector's rate limit.
func (c *Collector) NewSettler() *Settler { return &Settler{collector: c} }

// Settle is given all the objects of the cluster's open incidents. It returns what it found that is news.
func (s *Settler) Settle(ctx context.Context, lost []incident.Object) (found []rules.Check) {
	asked, checks := map[incident.Ref]time.Time{}, 0
	// Those that are unknown come first. One that is gone may have been settled so, and must be watched too.
	for _, fate := range []incident.Fate{incident.Unknown, incident.Gone} {
		for _, o := range lost {
			if o.Fate != fate || !s.collector.mayRead(kube.ParseQualified(o.Resource), o.Namespace, o.Name) {
				continue
			}
			last, known := s.asked[o.Ref]
			if known {
				asked[o.Ref] = last
			}
			if checks == maxChecks || time.Since(last) < min(max(time.Since(o.DeletedAt)/10, leastRecheck), mostRecheck)-time.Second {
				continue
			}
			asked[o.Ref], checks = time.Now(), checks+1
			if check, ok := s.collector.check(ctx, o.Ref); ok && (check.Exists || fate == incident.Unknown) {
				found = append(found, check)
			}
		}
	}
	s.asked = asked
	return found
}

// check asks about one object. It returns false if that gives no answer, or the object is terminating.
func (c *Collector) check(ctx context.Context, ref incident.Ref) (rules.Check, bool) {
	check := rules.Check{Ref: ref, Asked: time.Now()}
	resource, err := c.resolve(ctx, kube.ParseQualified(ref.Resource))
	if err != nil {
		return check, false
	}
	if resource.apiVersion == "" {
		// A custom resource is not served once its definition has gone.
		return check, kube.Custom(kube.ParseQualified(ref.Resource).Group)
	}
	if resource.Is(kube.ClusterScoped) {
		ref.Namespace = ""
	}
	var body json.RawMessage
	switch err := c.get(ctx, resource.path(ref.Namespace, ref.Name), nil, &body); {
	case IsNotFound(err):
		return check, true
	case codeOf(err) == http.StatusForbidden:
		c.noteForbidden(resource.Resource, true)
		return check, false
	case err != nil:
		c.errors.Inc()
		return check, false
	}
	var times struct {
		Metadata struct{ CreationTimestamp time.Time }
	}
	object, isObject := audit.Body(body).Object()
	if !isObject || json.Unmarshal(body, &times) != nil {
		return check, false
	}
	check.Exists, check.CreatedAt, check.Volume = true, times.Metadata.CreationTimestamp, object.Spec.VolumeName
	return check, object.Metadata.DeletionTimestamp.IsZero()
}
