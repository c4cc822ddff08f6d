package audit

import (
	"strings"

	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// ObjectIn reads a Kubernetes object. Fields of other types than Object's are left empty, so a custom
// resource or a Status still gives its kind and metadata. The result's strings share the value's memory.
func ObjectIn(v jsonview.Value) Object { return objectReader{inDetail: true}.object(v) }

// OutlineIn is ObjectIn without labels, annotations and conditions, which are most of the work.
func OutlineIn(v jsonview.Value) Object { return objectReader{}.object(v) }

// ItemsIn gives the items of a list, and reports whether the value is one. A custom resource may have a
// field called items too, but it has a name.
func ItemsIn(v jsonview.Value) (items jsonview.Value, isList bool) {
	var kind, metadata jsonview.Value
	for name, member := range v.Members() {
		switch name {
		case "kind":
			kind = member
		case "metadata":
			metadata = member
		case "items":
			items = member
		}
	}
	return items, (items.Kind() == '[' || strings.HasSuffix(kind.Text(), "List")) && metadata.At("name").Text() == ""
}

type objectReader struct{ inDetail, copies bool }

func (r objectReader) keep(text string) string {
	if r.copies {
		return strings.Clone(text)
	}
	return text
}

func (r objectReader) text(v jsonview.Value) string { return r.keep(v.Text()) }

func (r objectReader) texts(list jsonview.Value) (texts []string) {
	for item := range list.Items() {
		texts = append(texts, r.text(item))
	}
	return texts
}

func (r objectReader) object(v jsonview.Value) (o Object) {
	for name, member := range v.Members() {
		switch name {
		case "kind":
			o.Kind = r.text(member)
		case "metadata":
			r.metadata(member, &o.Metadata)
		case "spec":
			r.spec(member, &o.Spec)
		case "status":
			r.status(member, &o.Status)
		}
	}
	return o
}

func (r objectReader) metadata(v jsonview.Value, m *Metadata) {
	for name, member := range v.Members() {
		switch name {
		case "name":
			m.Name = r.text(member)
		case "namespace":
			m.Namespace = r.text(member)
		case "uid":
			m.UID = r.text(member)
		case "creationTimestamp":
			m.CreationTimestamp = member.Time()
		case "deletionTimestamp":
			m.DeletionTimestamp = member.Time()
		case "deletionGracePeriodSeconds":
			m.DeletionGracePeriodSeconds = member.Int()
		case "finalizers":
			m.Finalizers = r.texts(member)
		case "ownerReferences":
			for owner := range member.Items() {
				m.OwnerReferences = append(m.OwnerReferences, r.reference(owner))
			}
		case "generation":
			m.Generation = member.Int()
		case "labels":
			m.Labels = r.labels(member)
		case "annotations":
			m.Annotations = r.labels(member)
		}
	}
}

func (r objectReader) labels(v jsonview.Value) map[string]string {
	if !r.inDetail || !v.IsObject() {
		return nil
	}
	labels := map[string]string{}
	for key, value := range v.Members() {
		if key != LastApplied {
			labels[r.keep(key)] = r.text(value)
		}
	}
	if len(v.Raw()) > MaxLabelValue {
		LimitLabels(labels)
	}
	return labels
}

func (r objectReader) reference(v jsonview.Value) (ref Reference) {
	for name, member := range v.Members() {
		switch name {
		case "apiVersion":
			ref.APIVersion = r.text(member)
		case "kind":
			ref.Kind = r.text(member)
		case "namespace":
			ref.Namespace = r.text(member)
		case "name":
			ref.Name = r.text(member)
		case "uid":
			ref.UID = r.text(member)
		case "controller":
			ref.Controller = member.IsTrue()
		}
	}
	return ref
}

func (r objectReader) spec(v jsonview.Value, s *Spec) {
	for name, member := range v.Members() {
		switch name {
		case "nodeName":
			s.NodeName = r.text(member)
		case "restartPolicy":
			s.RestartPolicy = r.text(member)
		case "finalizers":
			s.Finalizers = r.texts(member)
		case "claimRef":
			if member.IsObject() {
				s.ClaimRef = new(r.reference(member))
			}
		case "type":
			s.Type = r.text(member)
		case "replicas":
			s.Replicas = member.OptionalInt()
		case "volumeName":
			s.VolumeName = r.text(member)
		case "persistentVolumeReclaimPolicy":
			s.PersistentVolumeReclaimPolicy = r.text(member)
		}
	}
}

func (r objectReader) status(v jsonview.Value, s *Status) {
	for name, member := range v.Members() {
		switch {
		case name == "phase":
			s.Phase = r.text(member)
		case name == "conditions" && r.inDetail:
			for c := range member.Items() {
				s.Conditions = append(s.Conditions, Condition{r.text(c.At("type")), r.text(c.At("status")), r.text(c.At("reason")), r.text(c.At("message"))})
			}
		}
	}
}
