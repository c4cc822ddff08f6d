package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
)

// The limits hold for each cluster.
const (
	maxValues     = 400  // of each label
	maxSeries     = 2000 // beyond which a user has one more series, with "other" in the remaining labels
	maxLabelBytes = 160  // fits the longest namespace and a service account of ordinary length
	other         = "other"
)

// deletionSeries keeps one cluster's part of kubewitness_deletions_total within the limits.
type deletionSeries struct {
	cluster string
	counter *prometheus.CounterVec
	values  [len(labels{})]*quota[string]
	series  *quota[labels]
	byUser  *quota[labels] // for what series has no room for
	expired time.Time
}

// labels are user, user agent, namespace and resource.
type labels [4]string

func newDeletionSeries(cluster string, counter *prometheus.CounterVec) *deletionSeries {
	drop := func(l labels) { counter.DeleteLabelValues(cluster, l[0], l[1], l[2], l[3]) }
	s := &deletionSeries{cluster: cluster, counter: counter, series: newQuota(maxSeries, drop), byUser: newQuota(maxValues, drop)}
	for i := range s.values {
		s.values[i] = newQuota(maxValues, func(string) {})
	}
	return s
}

func (s *deletionSeries) add(d *rules.Deletion, now time.Time) {
	s.expire(now)
	user, agent, resource := label(d.Actor.User), label(product(d.Actor.UserAgent)), label(d.Resource)
	if len(d.Objects) == 0 {
		s.count(labels{user, agent, label(d.Namespace), resource}, 1, now)
	}
	// One request's objects may lie in several namespaces.
	for objects := d.Objects; len(objects) > 0; {
		n := 1
		for n < len(objects) && objects[n].Namespace == objects[0].Namespace {
			n++
		}
		s.count(labels{user, agent, label(objects[0].Namespace), resource}, n, now)
		objects = objects[n:]
	}
}

func (s *deletionSeries) count(l labels, objects int, now time.Time) {
	for i, value := range l {
		if !s.values[i].admit(value, objects, now) {
			l[i] = other
		}
	}
	if userOnly := (labels{l[0], other, other, other}); l == userOnly || !s.series.admit(l, objects, now) {
		if l = userOnly; l[0] == other || !s.byUser.admit(l, objects, now) {
			l[0] = other // the one series that needs no place
		}
	}
	s.counter.WithLabelValues(s.cluster, l[0], l[1], l[2], l[3]).Add(float64(objects))
}

func (s *deletionSeries) expire(now time.Time) {
	if now.Sub(s.expired) < time.Minute {
		return
	}
	s.expired = now
	for _, values := range s.values {
		values.expire(now)
	}
	s.series.expire(now)
	s.byUser.expire(now)
}

func label(value string) string { return text.Cut(text.Plain(value), maxLabelBytes) }

// product drops the version, platform and commit from a user agent, so that an upgrade starts no
// new series. It keeps the suffix by which client-go programs tell their controllers apart:
// "manager/v1.2 (linux/amd64) kubernetes/abc1234/cleaner" is "manager/cleaner".
func product(agent string) string {
	name := strings.TrimSpace(agent)
	if end := strings.IndexAny(name, "/ "); end >= 0 {
		name = name[:end]
	}
	name = strings.TrimSuffix(name, ".exe")
	_, commit, _ := strings.Cut(agent, " kubernetes/")
	if _, suffix, _ := strings.Cut(commit, "/"); suffix != "" {
		return name + "/" + suffix[strings.LastIndexByte(suffix, ':')+1:]
	}
	return name
}
