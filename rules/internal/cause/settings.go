package cause

import (
	"cmp"
	"slices"

	"github.com/kubewitness/kubewitness/internal/recent"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file remembers the requests that may cause an outage, which outages.go weighs: changes to settings, and
// deletions of what admission depends on.

const (
	// settingMemory is for how long such a request can be a cause. A broken webhook shows only when a pod is next made.
	settingMemory = record.Day
	// printMemory is for how long a setting is known, so that a write which repeats it is no change.
	printMemory = 30 * record.Day

	maxSettings = 8192
	maxPrints   = 32_768
)

// These keep apart the requests that are known to have changed a setting, those that may have, and deletions.
const surely, perhaps, deleted = "surely", "perhaps", "deleted"

type settings struct {
	prints   recent.Map[uint64, snapshot.Print] // by the subject's key
	requests candidates
}

func (t *settings) expire(now int64) {
	t.prints.Age(now, int64(printMemory))
	t.requests.Age(now, int64(settingMemory))
}

// last gives the last request on a subject that came at most some time before an effect, or nil.
func (t *settings) last(sort string, subject incident.Ref, effect *record.Request, within record.Time) *record.Candidate {
	list := before(t.requests.at(sort, subject.Resource, subject.Namespace, subject.Name), effect, within, anything)
	if len(list) == 0 {
		return nil
	}
	return list[len(list)-1]
}

// keepSetting keeps the last few requests on a subject. The earlier ones have been overtaken, so to drop one is no eviction.
func (r *Resolver) keepSetting(sort string, subject incident.Ref, c *record.Candidate) {
	key := record.Hash(0, sort, subject.Resource, subject.Namespace, subject.Name)
	list := append(slices.Clip(r.settings.requests.Get(key)), c)
	slices.SortStableFunc(list, func(a, b *record.Candidate) int { return cmp.Compare(a.Request.Start, b.Request.Start) })
	r.around.Evict("causes", r.settings.requests.Put(key, list[max(len(list)-maxPerName, 0):], maxSettings))
}

func (r *Resolver) rememberSettings(rec *record.Record, request *record.Request) {
	subject := incident.Ref{Resource: rec.Resource, Namespace: rec.Scope(), Name: rec.Name}
	if rec.Kind == record.Deletion && rec.Actor.Controller != kube.NamespaceController {
		if rec.Resource == "services" || rec.Resource == "serviceaccounts" || rec.Resource == "priorityclasses" {
			for i := range rec.Objects {
				subject.Name = rec.Objects[i].Name
				r.keepSetting(deleted, subject, &record.Candidate{Request: request, Object: rec.KeepObject(i)})
			}
		}
	}
	if rec.Write == nil {
		return
	}
	for _, setting := range rec.Write.Settings {
		if setting.Webhook != "" {
			subject = incident.Ref{Resource: record.Webhooks, Name: setting.Webhook}
		}
		known, _ := r.settings.prints.Get(record.KeyOf(subject))
		isComparable := setting.Print != 0 && known.Mark != 0 && known.At < rec.Time && !rec.Write.Created
		if known.At < rec.Time {
			r.around.Evict("causes", r.settings.prints.Put(record.KeyOf(subject), snapshot.Print{Mark: setting.Print, At: rec.Time}, maxPrints))
		}
		sort := perhaps
		switch {
		case isComparable && known.Mark == setting.Print:
			continue
		case rec.Write.Created && (rec.Resource == "services" || rec.Resource == "namespaces" || kube.ParseQualified(rec.Resource).Is(kube.Workload)):
			continue // Nothing worked there before.
		case isComparable, setting.IsChanged, rec.Write.Created:
			sort = surely
		}
		r.keepSetting(sort, subject, &record.Candidate{Request: request, Object: &record.Object{Name: rec.Name}})
	}
}
