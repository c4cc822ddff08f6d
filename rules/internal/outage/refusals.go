package outage

import (
	"strconv"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// This file follows whether controllers can make pods. At level Metadata a create does not show which pod it
// is for, so a namespace has at most two such outages: one for a webhook that fails, and one for any other refusal.

// longestRetry is above the longest pause of a controller whose pod is refused. After it, no pod is wanted any more.
const longestRetry = 20 * record.Minute

func refusalKey(namespace string, isFailure bool) uint64 {
	return record.ObjectKey("pods", namespace, strconv.FormatBool(isFailure))
}

func (w *Watch) noteRefusal(r *record.Record) {
	refusal := r.Sign.Refusal
	key := refusalKey(r.Namespace, refusal.IsFailure)
	admittedAt, _ := w.Admitted.Get(r.Namespace)
	if workedAt, _ := w.WorkedAt.Get(key); r.Time <= workedAt || r.Time <= admittedAt && refusal.Pod == "" {
		return
	}
	o := w.Open[key]
	switch {
	case o == nil, o.Refusal.By != refusal.By && !isTold(o) && o.LastSign-o.Since >= lookAfter:
		// What has long been refusing pods, with nobody behind it, must not hide something new.
		o = w.begin(key, record.Outage{Symptom: record.PodsRefused, Since: r.Time, Subject: incident.Ref{Resource: "pods", Namespace: r.Namespace}, Refusal: refusal}, &r.Request)
		o.WorkedAt = admittedAt
	case o.Refusal.By != refusal.By:
	case isTold(o):
		if o.LastSign = max(o.LastSign, r.Time); o.Step == record.Back && r.Time > o.BackAt {
			o.Step = record.Down
			w.around.Tell(o, o.LastSign)
		}
	default:
		hadGoneOn := o.LastSign-o.Since >= lookAfter
		o.Since, o.LastSign = min(o.Since, r.Time), max(o.LastSign, r.Time)
		if !hadGoneOn && o.LastSign-o.Since >= lookAfter {
			w.lookIn(o, 0)
		}
	}
}

func (w *Watch) noteAdmitted(r *record.Record) {
	if at, _ := w.Admitted.Get(r.Namespace); at < r.Time {
		w.around.Evict("outages", w.Admitted.Put(r.Namespace, r.Time, maxHealth))
	}
	w.endRefusals(r, func(o *Open) bool { return o.Refusal.Pod == "" && o.Request.Actor.Controller == r.Actor.Controller })
}

// noteScheduled ends the refusal of one workload's pods. A quota may let smaller ones in all along.
func (w *Watch) noteScheduled(r *record.Record) {
	w.endRefusals(r, func(o *Open) bool { return o.Refusal.Pod != "" && isSameFamily(o.Refusal.Pod, r.Name) })
}

func (w *Watch) endRefusals(r *record.Record, isEnded func(*Open) bool) {
	if len(w.Open) == 0 {
		return
	}
	for _, isFailure := range []bool{true, false} {
		key := refusalKey(r.Namespace, isFailure)
		switch o := w.Open[key]; {
		case o == nil || o.LastSign >= r.Time || o.Step == record.Back || !isEnded(o):
		case isTold(o) && !isFailure && o.Refusal.Pod == "":
			// This may be another workload's pod, which the webhook has always let in.
			o.Step, o.BackAt = record.Back, r.Time
			w.lookIn(o, longestRetry)
			w.around.Tell(o, r.Time)
		default:
			w.around.Evict("outages", w.WorkedAt.Put(key, r.Time, maxHealth))
			w.end(key, record.Ended, r.Time)
		}
	}
}

// isSameFamily reports whether a pod would replace one that was refused. A refusal may give only the start of a generated name.
func isSameFamily(refused, pod string) bool {
	if strings.HasSuffix(refused, "-") {
		refused += "bbbbb"
	}
	return kube.PodFamily(refused) == kube.PodFamily(pod)
}

// refusalOf gives the outage in which the pods of a Service or a workload are refused, or nil.
func (w *Watch) refusalOf(o *Open) *Open {
	for _, isFailure := range []bool{true, false} {
		refused := w.Open[refusalKey(o.Subject.Namespace, isFailure)]
		admittedAt, _ := w.Admitted.Get(o.Subject.Namespace)
		if refused == nil || !isFailure && refused.Refusal.Pod == "" && admittedAt > o.Since {
			continue // What was denied may have been another workload's pod.
		}
		if pod := refused.Refusal.Pod; pod == "" || isSameFamily(pod, o.Pod) || o.Symptom == record.NoReadyPods && strings.HasPrefix(pod, o.Subject.Name+"-") {
			return refused
		}
	}
	return nil
}
