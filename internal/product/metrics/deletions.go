package metrics

import (
	"strings"
	"time"
	"unique"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules"
)

// The limits hold for each cluster.
const (
	maxValues     = 400  // of each label
	maxSeries     = 2000 // beyond which a user has one more series, with "other" in the remaining labels
	maxLabelBytes = 160  // fits the longest namespace and a service account of ordinary length
)

// labelValue is a label's text, which all the series of all clusters that have it share.
type labelValue = unique.Handle[string]

// other stands for the values that are past a limit.
var other = unique.Make("other")

var deletionsDesc = prometheus.NewDesc("kubewitness_deletions_total",
	`Objects deleted or evicted. A deletecollection of unknown size counts as one. Labels are capped; the rest is "other".`,
	[]string{"cluster", "user", "user_agent", "namespace", "resource"}, nil)

// deletionSeries is one cluster's part of kubewitness_deletions_total, kept within the limits.
//
// A fleet has tens of thousands of these series. They are kept in a plain map because a CounterVec
// takes five times the memory, and must search all clusters' series to forget one cluster's.
type deletionSeries struct {
	cluster string
	counts  map[labels]deletionCount
	values  [len(labels{})]*quota[labelValue]
	series  *quota[labels]
	byUser  *quota[labels] // for what series has no room for
	expired time.Time
}

// labels are user, user agent, namespace and resource.
type labels [4]labelValue

type deletionCount struct {
	objects int
	created int64 // Unix nanoseconds
}

func newDeletionSeries(cluster string) *deletionSeries {
	counts := map[labels]deletionCount{}
	drop := func(l labels) { delete(counts, l) }
	s := &deletionSeries{cluster: cluster, counts: counts, series: newQuota(maxSeries, drop), byUser: newQuota(maxValues, drop)}
	for i := range s.values {
		s.values[i] = newQuota(maxValues, func(labelValue) {})
	}
	return s
}

func (s *deletionSeries) add(d *rules.Deletion, now time.Time) {
	s.expire(now)
	user, agent, resource := sharedLabel(d.Actor.User), sharedLabel(product(d.Actor.UserAgent)), sharedLabel(d.Resource)
	if len(d.Objects) == 0 {
		s.count(labels{user, agent, sharedLabel(d.Namespace), resource}, 1, now)
	}
	// One request's objects may lie in several namespaces.
	for objects := d.Objects; len(objects) > 0; {
		n := 1
		for n < len(objects) && objects[n].Namespace == objects[0].Namespace {
			n++
		}
		s.count(labels{user, agent, sharedLabel(objects[0].Namespace), resource}, n, now)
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
		l = userOnly
		if l[0] == other || !s.byUser.admit(l, objects, now) {
			l[0] = other // the one series that needs no place
		}
	}
	count, known := s.counts[l]
	if !known {
		count.created = time.Now().UnixNano()
	}
	count.objects += objects
	s.counts[l] = count
}

// labelPairs lets the samples of one scrape share their label pairs, which would otherwise be most
// of what it allocates.
type labelPairs map[[2]string]*dto.LabelPair

func (pairs labelPairs) get(name, value string) *dto.LabelPair {
	key := [2]string{name, value}
	pair := pairs[key]
	if pair == nil {
		pair = &dto.LabelPair{Name: new(name), Value: new(value)}
		pairs[key] = pair
	}
	return pair
}

// appendSamples adds the present value of each series.
func (s *deletionSeries) appendSamples(samples []prometheus.Metric, pairs labelPairs) []prometheus.Metric {
	pair := pairs.get
	for l, count := range s.counts {
		samples = append(samples, &deletionSample{count, [...]*dto.LabelPair{
			pair("cluster", s.cluster), pair("namespace", l[2].Value()), pair("resource", l[3].Value()),
			pair("user", l[0].Value()), pair("user_agent", l[1].Value()),
		}})
	}
	return samples
}

// deletionSample is one series as a scrape sees it.
type deletionSample struct {
	deletionCount
	pairs [5]*dto.LabelPair // in the order of their names
}

func (*deletionSample) Desc() *prometheus.Desc { return deletionsDesc }

func (s *deletionSample) Write(out *dto.Metric) error {
	out.Label = s.pairs[:]
	out.Counter = &dto.Counter{Value: new(float64(s.objects)), CreatedTimestamp: timestamppb.New(time.Unix(0, s.created))}
	return nil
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

func sharedLabel(value string) labelValue { return unique.Make(label(value)) }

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
