package audit

import "time"

// Object is the part of a Kubernetes object that tells what was deleted and
// what it belonged to. It is also what remains of a body that is too big to keep.
type Object struct {
	Kind     string   `json:"kind,omitempty"`
	Metadata Metadata `json:"metadata"`
	Spec     Spec     `json:"spec"`
	Status   Status   `json:"status"`
}

// Metadata is part of an object's metadata.
type Metadata struct {
	Name                       string      `json:"name,omitempty"`
	Namespace                  string      `json:"namespace,omitempty"`
	UID                        string      `json:"uid,omitempty"`
	CreationTimestamp          time.Time   `json:"creationTimestamp,omitzero"`
	DeletionTimestamp          time.Time   `json:"deletionTimestamp,omitzero"`
	DeletionGracePeriodSeconds int64       `json:"deletionGracePeriodSeconds,omitempty"`
	Finalizers                 []string    `json:"finalizers,omitempty"`
	OwnerReferences            []Reference `json:"ownerReferences,omitempty"`
	Generation                 int64       `json:"generation,omitempty"`
	// Labels and Annotations each hold up to 8 KiB, and no value above 1 KiB. kubectl's
	// last-applied-configuration is always left out, since it repeats a Secret's data.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Reference points at an owner, or at a volume's claim.
type Reference struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
	UID        string `json:"uid,omitempty"`
	Controller bool   `json:"controller,omitempty"`
}

// Spec is part of the spec of a pod, a workload, a Service, a namespace, a claim or a volume.
type Spec struct {
	NodeName                      string     `json:"nodeName,omitempty"`
	RestartPolicy                 string     `json:"restartPolicy,omitempty"`
	Finalizers                    []string   `json:"finalizers,omitempty"`
	ClaimRef                      *Reference `json:"claimRef,omitempty"`
	Type                          string     `json:"type,omitempty"`
	Replicas                      *int64     `json:"replicas,omitempty"` // nil if it is absent or no whole number
	VolumeName                    string     `json:"volumeName,omitempty"`
	PersistentVolumeReclaimPolicy string     `json:"persistentVolumeReclaimPolicy,omitempty"`
}

// Status is part of an object's status.
type Status struct {
	Phase      string      `json:"phase,omitempty"`
	Conditions []Condition `json:"conditions,omitempty"`
}

// Condition is one of an object's status conditions.
type Condition struct {
	Type    string `json:"type,omitempty"`
	Status  string `json:"status,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}
