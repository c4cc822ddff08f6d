package decode

import (
	"bytes"
	"maps"
	"slices"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// itemSummary is what is kept of an item of a huge list: audit.Object's fields, as the JSON that they came in.
// Its memory is reused from one item to the next.
type itemSummary struct {
	Metadata struct {
		Name        jsontext.Value `json:"name"`
		Namespace   jsontext.Value `json:"namespace"`
		UID         jsontext.Value `json:"uid"`
		Created     jsontext.Value `json:"creationTimestamp"`
		Deleted     jsontext.Value `json:"deletionTimestamp"`
		Grace       jsontext.Value `json:"deletionGracePeriodSeconds"`
		Finalizers  jsontext.Value `json:"finalizers"`
		Owners      jsontext.Value `json:"ownerReferences"`
		Generation  jsontext.Value `json:"generation"`
		Labels      jsontext.Value `json:"labels"`
		Annotations jsontext.Value `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		NodeName      jsontext.Value `json:"nodeName"`
		RestartPolicy jsontext.Value `json:"restartPolicy"`
		ClaimRef      jsontext.Value `json:"claimRef"`
		Type          jsontext.Value `json:"type"`
		Replicas      jsontext.Value `json:"replicas"`
		VolumeName    jsontext.Value `json:"volumeName"`
		ReclaimPolicy jsontext.Value `json:"persistentVolumeReclaimPolicy"`
	} `json:"spec"`
	Status struct {
		Phase      jsontext.Value `json:"phase"`
		Conditions jsontext.Value `json:"conditions"`
	} `json:"status"`

	labelBytes int // what the labels and annotations of all items so far have taken
}

// appendItem appends the summary of item to out, and reports whether item is valid JSON.
func (s *itemSummary) appendItem(out, item []byte) ([]byte, bool) {
	if jsonwalk.Unmarshal(item, s) != nil {
		*s = itemSummary{labelBytes: s.labelBytes}
		if !jsonwalk.UnmarshalLenient(item, s) {
			*s = itemSummary{labelBytes: s.labelBytes}
			return out, false
		}
	}
	// take moves a value from the summary to out.
	take := func(name string, v *jsontext.Value) {
		if len(*v) > 0 {
			out, *v = append(jsonwalk.AppendName(out, name), *v...), (*v)[:0]
		}
	}
	m := &s.Metadata
	out = append(out, `{"metadata":{`...)
	take("name", &m.Name)
	take("namespace", &m.Namespace)
	take("uid", &m.UID)
	take("creationTimestamp", &m.Created)
	take("deletionTimestamp", &m.Deleted)
	take("deletionGracePeriodSeconds", &m.Grace)
	take("finalizers", &m.Finalizers)
	take("ownerReferences", &m.Owners)
	take("generation", &m.Generation)
	m.Labels, m.Annotations = s.limitLabels(m.Labels), s.limitLabels(m.Annotations)
	take("labels", &m.Labels)
	take("annotations", &m.Annotations)
	out = append(out, `},"spec":{`...)
	take("nodeName", &s.Spec.NodeName)
	take("restartPolicy", &s.Spec.RestartPolicy)
	take("claimRef", &s.Spec.ClaimRef)
	take("type", &s.Spec.Type)
	take("replicas", &s.Spec.Replicas)
	take("volumeName", &s.Spec.VolumeName)
	take("persistentVolumeReclaimPolicy", &s.Spec.ReclaimPolicy)
	out = append(out, `},"status":{`...)
	take("phase", &s.Status.Phase)
	s.Status.Conditions = disruptionOf(s.Status.Conditions)
	take("conditions", &s.Status.Conditions)
	return append(out, "}}"...), true
}

// limitLabels returns what is kept of an item's labels or annotations.
func (s *itemSummary) limitLabels(raw []byte) []byte {
	if s.labelBytes > maxKeptListLabels {
		return raw[:0]
	}
	if len(raw) > audit.MaxLabelValue || bytes.Contains(raw, []byte("last-applied-configuration")) {
		var labels map[string]string
		jsonwalk.UnmarshalLenient(raw, &labels)
		raw = appendLabels(raw[:0], labels)
	}
	s.labelBytes += len(raw)
	return raw
}

// appendLabels appends, as a JSON object, what an audit.Object keeps of labels or annotations.
func appendLabels(out []byte, labels map[string]string) []byte {
	audit.LimitLabels(labels)
	out = append(out, '{')
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		// The only error is invalid UTF-8, which is replaced.
		out, _ = jsontext.AppendQuote(jsonwalk.AppendName(out, key), labels[key])
	}
	return append(out, '}')
}

// disruptionOf keeps the one condition that tells a pod that was killed from one that failed.
func disruptionOf(conditions []byte) []byte {
	const kept = "DisruptionTarget"
	if !bytes.Contains(conditions, []byte(kept)) {
		return conditions[:0]
	}
	var all []audit.Condition
	jsonwalk.UnmarshalLenient(conditions, &all)
	out, _ := json.Marshal(slices.DeleteFunc(all, func(c audit.Condition) bool { return c.Type != kept })) // strings that were just decoded
	return out
}
