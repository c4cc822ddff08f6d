package decode

import (
	"bytes"
	"maps"
	"slices"

	"github.com/goccy/go-json/jsontext"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// itemSummary cuts the items of a huge list down to audit.Object's fields, as the JSON that they came in.
type itemSummary struct {
	labelBytes int // what the labels and annotations of all items so far have taken
}

// appendItem appends the summary of an item to out.
func (s *itemSummary) appendItem(out []byte, item jsonview.Value) []byte {
	out = append(out, '{')
	for name, section := range item.Members() {
		if name != "metadata" && name != "spec" && name != "status" {
			continue
		}
		out = append(appendPlainName(out, name), '{')
		for field, value := range section.Members() {
			if kept := s.keptOf(name, field, value); len(kept) > 0 {
				out = append(appendPlainName(out, field), kept...)
			}
		}
		out = append(out, '}')
	}
	return append(out, '}')
}

// appendPlainName is jsonwalk.AppendName for a name that needs no escapes.
func appendPlainName(out []byte, name string) []byte {
	if out[len(out)-1] != '{' {
		out = append(out, ',')
	}
	return append(append(append(out, '"'), name...), `":`...)
}

// keptOf gives what is kept of one field of an item's metadata, spec or status.
func (s *itemSummary) keptOf(section, field string, value jsonview.Value) []byte {
	var keptIn string
	switch field {
	case "name", "namespace", "uid", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "finalizers", "ownerReferences",
		"generation", "labels", "annotations":
		keptIn = "metadata"
	case "nodeName", "restartPolicy", "claimRef", "type", "replicas", "volumeName", "persistentVolumeReclaimPolicy":
		keptIn = "spec"
	case "phase", "conditions":
		keptIn = "status"
	}
	switch {
	case section != keptIn:
		return nil
	case field == "labels", field == "annotations":
		return s.limitLabels(value)
	case field == "conditions":
		return disruptionOf(value)
	}
	return value.Raw()
}

// limitLabels returns what is kept of an item's labels or annotations.
func (s *itemSummary) limitLabels(v jsonview.Value) []byte {
	if s.labelBytes > maxKeptListLabels {
		return nil
	}
	raw := v.Raw()
	if len(raw) > audit.MaxLabelValue || bytes.Contains(raw, []byte("last-applied-configuration")) {
		raw = appendLabels(nil, v.Texts())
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
func disruptionOf(conditions jsonview.Value) []byte {
	const kept = "DisruptionTarget"
	if bytes.Contains(conditions.Raw(), []byte(kept)) {
		for c := range conditions.Items() {
			if c.At("type").Text() == kept {
				return slices.Concat([]byte("["), c.Raw(), []byte("]"))
			}
		}
	}
	return nil
}
