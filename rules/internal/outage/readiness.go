package outage

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
	"github.com/kubewitness/kubewitness/rules/internal/snapshot"
)

// This file follows whether Services have ready endpoints, and workloads ready pods.

const (
	maxSlices = 64
	// endpointsIgnoredFor is for how long after an EndpointSlice the older Endpoints are passed over. Controllers write both.
	endpointsIgnoredFor = record.Hour
)

func isReady(h *snapshot.Health) bool {
	return slices.ContainsFunc(h.Parts, func(p snapshot.Part) bool { return p.IsReady })
}

func (w *Watch) putHealth(key uint64, h snapshot.Health) {
	w.around.Evict("outages", w.Health.Put(key, h, maxHealth))
}

// noteReadiness takes in a sign of whether a Service or a workload is ready, and begins or ends its outage.
// Signs may arrive out of order. If "not ready at 10:05" comes first and "ready at 10:00" after it, the
// Service stays down, and the late sign shows that it worked until an outage began at 10:05.
func (w *Watch) noteReadiness(r *record.Record) {
	sign, outage := r.Sign, record.Outage{Symptom: record.NoEndpoints, Since: r.Time, Subject: incident.Ref{Resource: "services", Namespace: r.Namespace, Name: r.Sign.Name}}
	switch sign.Kind {
	case record.WorkloadReported:
		outage.Symptom, outage.Subject.Resource = record.NoReadyPods, r.Resource
		if r.Subresource == "status" {
			w.StatusAt = max(w.StatusAt, r.Time)
		}
	case record.SliceWritten:
		w.SliceAt = max(w.SliceAt, r.Time)
	default:
		if r.Time-w.SliceAt < endpointsIgnoredFor {
			return
		}
	}
	if sign.IsUnwanted {
		w.noteUnwanted(outage.Subject, r.Time)
		return
	}
	key := record.KeyOf(outage.Subject)
	h, isKnown := w.Health.Get(key)
	wasReady := isReady(&h)
	// A client's write shows the state that it found, and may be answered after controllers have acted on it.
	at := r.Start
	laterAt := setPart(&h, sign, at)
	if sign.IsReady && at > h.ReadyAt {
		h.Pod, h.ReadyAt = sign.Pod, at
	}
	w.putHealth(key, h)
	o := w.Open[key]
	switch {
	case isReady(&h):
		w.noteBack(key, h.ReadyAt)
		return
	case o != nil && o.Step == record.Back:
		o.Step, o.LastSign = record.Down, max(r.Time, o.BackAt+1)
		outage.Step = record.Down
		o.Relapse = &Open{Outage: outage, Request: new(r.Request), LastSign: o.LastSign + 1, WorkedAt: h.ReadyAt, Pod: h.Pod}
		w.lookIn(o, 0)
		w.around.Tell(o, o.LastSign)
		return
	case o != nil && isTold(o):
		return
	case laterAt != 0 && sign.IsReady && at == h.ReadyAt && (o == nil || at > o.Since):
		outage.Since = laterAt // This arrived late, and shows that the next sign was the first of an outage.
		o = w.begin(key, outage, &r.Request)
	case o != nil && r.Verb == "create" && h.ReadyAt == 0:
		delete(w.Open, key) // It was new, and has yet to work.
		return
	case o == nil && (wasReady || !isKnown && r.Verb != "create"):
		o = w.begin(key, outage, &r.Request)
	case o == nil:
		return
	case !sign.IsReady && h.ReadyAt < at && r.Time < o.Since:
		o.Since, o.Request = r.Time, new(r.Request)
	}
	if h.ReadyAt != 0 {
		o.WorkedAt, o.Pod = h.ReadyAt, h.Pod
	} else if sign.Pod != "" {
		o.WorkedAt, o.Pod = o.Since, sign.Pod
	}
}

// setPart gives a Service or a workload the state that a sign shows. If a later sign has been there first, it gives that one's time instead.
// A Service has a part for each EndpointSlice, and is ready while any part is. A sign with no slice stands for the whole.
func setPart(h *snapshot.Health, sign *record.Sign, at record.Time) (laterAt record.Time) {
	isReplaced := func(p snapshot.Part) bool { return p.Slice == sign.Slice || p.Slice == 0 || sign.Slice == 0 }
	if !slices.ContainsFunc(h.Parts, isReplaced) {
		isReplaced = func(p snapshot.Part) bool { return p.Slice == record.UnnamedSlice } // This is the first time that its name shows.
	} else if sign.Slice == record.UnnamedSlice {
		isReplaced = func(p snapshot.Part) bool { return p.Slice == 0 } // Each is another new slice.
	}
	for _, p := range h.Parts {
		if p.At >= at && (isReplaced(p) || p.Slice != 0 && sign.Slice == record.UnnamedSlice && len(h.Parts) == 1) {
			return p.At
		}
	}
	h.Parts = append(slices.DeleteFunc(h.Parts, isReplaced), snapshot.Part{Slice: sign.Slice, At: at, IsReady: sign.IsReady})
	h.Parts = h.Parts[max(len(h.Parts)-maxSlices, 0):]
	return 0
}

func (w *Watch) noteBack(key uint64, at record.Time) {
	switch o := w.Open[key]; {
	case o == nil || o.Step == record.Back:
	case !isTold(o):
		w.end(key, record.Ended, at)
	default:
		o.Step, o.BackAt, o.Relapse = record.Back, max(at, o.LastSign), nil
		w.lookIn(o, staysBack)
		w.around.Tell(o, o.BackAt)
	}
}

// noteUnwanted takes in that a Service or a workload was deleted, or a workload scaled to zero. It must work again before it can fail.
func (w *Watch) noteUnwanted(subject incident.Ref, at record.Time) {
	h, isKnown := w.Health.Get(record.KeyOf(subject))
	if !isKnown && subject.Resource != "services" || setPart(&h, &record.Sign{}, at) != 0 && isReady(&h) {
		return // It has been made again since.
	}
	w.putHealth(record.KeyOf(subject), snapshot.Health{Parts: h.Parts, ReadyAt: at})
	w.end(record.KeyOf(subject), record.Gone, at)
}

// forgetSlice takes in that an EndpointSlice was deleted. That alone starts no outage, since the last one is emptied instead.
func (w *Watch) forgetSlice(slice incident.Ref) {
	key := record.ObjectKey("services", slice.Namespace, slice.Name[:max(strings.LastIndexByte(slice.Name, '-'), 0)])
	if h, isKnown := w.Health.Get(key); isKnown && len(h.Parts) > 1 {
		h.Parts = slices.DeleteFunc(h.Parts, func(p snapshot.Part) bool { return p.Slice == record.MarkOf(slice.Name) })
		w.putHealth(key, h)
	}
}

// noteDisturbed takes in that someone deleted or evicted a pod, which may be a workload's.
func (w *Watch) noteDisturbed(r *record.Request, pod string) {
	if w.StatusAt == 0 {
		return // The log does not show workloads fail.
	}
	for _, resource := range record.FollowedWorkloads {
		key := record.ObjectKey(resource, r.Namespace, kube.OwnerOfPod(resource, pod))
		if h, isKnown := w.Health.Get(key); isKnown && h.DisturbedAt+lookAfter < r.Time {
			h.DisturbedAt = r.Time
			w.putHealth(key, h)
		}
	}
}

// wasDisturbed reports whether a workload lost its last ready pod to someone's deletion, and so not to a rollout.
func (w *Watch) wasDisturbed(o *Open) bool {
	h, _ := w.Health.Get(record.KeyOf(o.Subject))
	return o.Since-lookAfter < h.DisturbedAt && h.DisturbedAt <= o.Since
}
