package incident

import "time"

// Object is one object that an incident removed.
type Object struct {
	Ref
	Fate      Fate      `json:"fate"`
	DeletedAt time.Time `json:"deletedAt"`
	// DeletedBy is the user who sent the delete, which may be a controller.
	DeletedBy string `json:"deletedBy"`
	AuditID   string `json:"auditID,omitempty"`
	// Cause is the object whose deletion or change removed this one. It is nil if the party deleted it directly.
	Cause *Ref `json:"cause,omitempty"`
	// BackAt is when an object of the same name was made, or a pod's replacement was scheduled.
	BackAt time.Time `json:"backAt,omitzero"`
	// WasBackAt and DeletedAgainAt are set if it came back and was deleted once more. They tell of the last such time.
	WasBackAt      time.Time `json:"wasBackAt,omitzero"`
	DeletedAgainAt time.Time `json:"deletedAgainAt,omitzero"`
	// Finalizers are those that held the object when it was last seen terminating.
	Finalizers []string `json:"finalizers,omitempty"`
}

// Ref names an object within a cluster.
type Ref struct {
	// Resource is the plural. Only a custom resource's includes its group.
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	// Name is empty for a deletecollection whose objects the log does not list.
	Name string `json:"name"`
}

// Fate says what has become of a removed object.
type Fate string

// The fates.
const (
	// Gone objects have not been made again, and no controller will remake them.
	Gone Fate = "gone"
	// Terminating objects have been deleted, but something still holds them.
	Terminating Fate = "terminating"
	// Back objects have been made again. A pod is back when its replacement has a node.
	Back Fate = "back"
	// Managed objects, such as a Deployment's pods, are made by a controller whenever their owner exists.
	Managed Fate = "managed"
	// Emptied claims exist again under the old name, but without the old data.
	Emptied Fate = "emptied"
	// Unknown objects may or may not be back: the log does not show creates of their kind, or pods being scheduled.
	Unknown Fate = "unknown"
)

// Update says that an object has joined an incident, has changed its fate, or has left. An incident's
// objects are what remains when its updates are applied in order, each replacing any earlier one with the same Ref.
type Update struct {
	Incident string `json:"incident"`
	Object
	// Left is set if later evidence has moved the object to another incident.
	Left bool `json:"left,omitempty"`
}
