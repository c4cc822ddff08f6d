package restore

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/kube"
)

// Change is what one request tells about one object. If the key has no name, it is a deletecollection
// whose objects the log does not list.
type Change struct {
	Key     Key
	Action  Action
	Time    time.Time
	AuditID string
	User    string
	// Controller is the last word of the user, or of the user agent where controllers share a user.
	Controller string

	// Body is the object as the request left it, in as much detail as Detail says.
	Body   []byte
	Detail Detail
	// These are read from the body. A deleted object's UID can be known without one.
	APIVersion, Kind, UID       string
	ResourceVersion, Generation int64
	Terminating                 bool
	// Replicas is a workload's count after the request, and Running is the count of its pods then.
	Replicas *int64
	Running  int64
	// ChosenPorts are the node ports that a new Service asked for. ChoseAddress says that it asked for its cluster IP.
	ChosenPorts  []int64
	ChoseAddress bool

	// Patch is the request of a client's patch, if that is short. It says what changed where no earlier body can.
	Patch string

	// The selectors of a deletecollection.
	LabelSelector, FieldSelector string

	// ReplacedAt is when the object next changed, if Sift has seen that. It shows where a version is missing.
	ReplacedAt time.Time

	// whole takes the place of Body once it has been packed.
	whole  packedBody
	parsed *snapshot
	// isControlled is set, while an event is read, for a pod or the like that has a controller.
	isControlled bool
}

// Action is what a request did to its object. The vault stores the numbers.
type Action int

// The actions.
const (
	Read         Action = 0 // The object did not change, or only its status did.
	Created      Action = 1
	Written      Action = 2
	Scaled       Action = 3
	Deleted      Action = 4
	Swept        Action = 5 // by a deletecollection
	PerhapsSwept Action = 6 // by a deletecollection that failed part of the way
	Found        Action = 7 // in the live cluster
)

// Detail is how much of an object a change holds. The vault stores the numbers.
type Detail int

// The levels of detail.
const (
	NoBody Detail = 0
	Partly Detail = 1 // Its metadata can be trusted, and nothing else.
	Whole  Detail = 2
)

// Clone returns a copy that shares no memory with c.
func (c *Change) Clone() *Change {
	clone := *c
	clone.Key, clone.Body, clone.ChosenPorts = c.Key.Clone(), bytes.Clone(c.Body), slices.Clone(c.ChosenPorts)
	for _, text := range []*string{
		&clone.AuditID, &clone.User, &clone.Controller, &clone.APIVersion, &clone.Kind, &clone.UID, &clone.LabelSelector, &clone.FieldSelector, &clone.Patch,
	} {
		*text = strings.Clone(*text)
	}
	return &clone
}

// LacksBody reports whether the change wrote an object that can be restored, and does not say what it wrote.
func (c *Change) LacksBody() bool {
	isWrite := c.Action == Created || c.Action == Written || c.Action == Scaled && (c.Replicas == nil || !c.Key.Is(kube.Scalable))
	return isWrite && c.Detail != Whole && c.Key.Resource != kube.Secrets
}

// IsDeletion reports whether the change deleted its object, or shows that someone has.
func (c *Change) IsDeletion() bool { return c.Action == Deleted || c.Action == Swept || c.Terminating }

// CompareChanges puts changes in the order in which a Cluster takes them.
func CompareChanges(a, b *Change) int {
	if order := a.Time.Compare(b.Time); order != 0 || a.Key != b.Key {
		return cmp.Or(order, compareKeys(a.Key, b.Key))
	}
	// A deletion is often logged with no version.
	return cmp.Or(compareBools(a.IsDeletion(), b.IsDeletion()), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
