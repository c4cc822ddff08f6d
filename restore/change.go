package restore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
)

// Change is what one request tells about an object, or about several if it is a deletecollection.
// It shares no memory with the event.
type Change struct {
	// ManagedCluster is the cluster that the provider's envelope names.
	ManagedCluster audit.ManagedCluster

	key    Key
	action action
	time   time.Time
	user   string
	// controller is the last word of the user, or of the user agent where controllers share a user.
	controller string
	// seen is the object as the request left it, or nil if the log has no body.
	seen *snapshot
	// uid is that of a deleted object, where the reply was only a Status.
	uid string

	// replicas is the count that a write to the scale subresource set. running is the count of pods then.
	replicas *int64
	running  int64
	// pinnedPorts are the node ports that a new Service asked for.
	pinnedPorts []int64

	// Of a deletecollection: its selectors, and the objects that its reply lists, if it lists them.
	labelSelector, fieldSelector string
	listed                       []*snapshot
	hasList                      bool
}

// action is what a request did to its object.
type action int

const (
	read action = iota // The object did not change, or only its status did.
	created
	written
	scaled
	deleted
	swept        // by a deletecollection
	perhapsSwept // by a deletecollection that timed out
)

// snapshot is an object at one time.
type snapshot struct {
	audit.Object
	time time.Time
	// body is the whole object. It is nil if the log has only its metadata or a part of it, and for a Secret.
	body []byte
	// apiVersion is that of the list that the object was in. Items do not repeat it.
	apiVersion string
}

// controllerOwner returns the owner whose controller made the object, or nil.
func (s *snapshot) controllerOwner() *audit.Reference {
	for i, owner := range s.Metadata.OwnerReferences {
		if owner.Controller {
			return &s.Metadata.OwnerReferences[i]
		}
	}
	return nil
}

// Change turns an event that Wants has passed into a change. It returns false if the event is out of scope.
func (s *Scope) Change(e *audit.Event) (*Change, bool) {
	key := Key{kube.Resource{Group: e.Group, Name: e.Resource}, e.Namespace, e.Name}
	if key.Resource == kube.Namespaces {
		key.Namespace = ""
	}
	if !s.mayFollow(key) || audit.IsDryRun(e) || e.Verb == "get" && (e.Subresource != "" || !s.selects(key)) {
		return nil, false
	}
	c := &Change{
		ManagedCluster: e.ManagedCluster, action: actionOf(e), time: e.Time, user: strings.Clone(e.Username), controller: controllerOf(e), uid: strings.Clone(e.StatusUID),
		key: Key{kube.Resource{Group: strings.Clone(key.Group), Name: strings.Clone(key.Resource.Name)}, strings.Clone(key.Namespace), strings.Clone(key.Name)},
	}
	switch c.action {
	case swept, perhapsSwept:
		c.readSweep(e)
		return c, true
	case scaled:
		c.readScale(e)
		return c, true
	}
	c.readObject(e)
	return c, c.key.Name != ""
}

func actionOf(e *audit.Event) action {
	switch {
	case timedOutSweep(&e.Head):
		return perhapsSwept
	case e.Verb == "deletecollection":
		return swept
	case e.Verb == "delete", e.Subresource == "eviction":
		return deleted
	case e.Subresource == "scale":
		return scaled
	case e.Verb == "get", e.Subresource != "":
		return read
	case e.Verb == "create", e.Code == http.StatusCreated: // A server-side apply creates with a patch.
		return created
	}
	return written
}

func controllerOf(e *audit.Event) string {
	name := e.Username
	if name == "system:kube-controller-manager" || name == "aksService" {
		name = e.UserAgent
	} else if !strings.HasPrefix(name, "system:") {
		return ""
	}
	return strings.Clone(name[strings.LastIndexAny(name, "/:")+1:])
}

// readObject takes the object from the reply. Failing that, the request of a create or an update is
// the whole object too, though without the defaults that the apiserver adds.
func (c *Change) readObject(e *audit.Event) {
	c.seen = c.snapshotOf(e.Response, e.Shrunk)
	if c.seen == nil && e.Subresource == "" && (e.Verb == "create" || e.Verb == "update") {
		c.seen = c.snapshotOf(e.Request, e.Shrunk)
	}
	if c.seen == nil {
		return
	}
	c.key.Name = cmp.Or(c.key.Name, c.seen.Metadata.Name) // A create with generateName has no name in its URL.
	if c.key.Is(kube.Scalable) && c.action == written {
		c.running = runningReplicas(e.Response)
	}
	if c.key.Resource == kube.Services && c.action == created {
		c.pinnedPorts = nodePorts(e.Request)
	}
}

// snapshotOf returns nil for a body that is no object of the resource, such as a Status or a Table.
func (c *Change) snapshotOf(body audit.Body, shrunk bool) *snapshot {
	object, ok := body.Object()
	if !ok || object.Metadata.Name == "" {
		return nil
	}
	s := &snapshot{Object: object, time: c.time}
	isManaged := c.key.Is(kube.Managed) && s.controllerOwner() != nil
	if !shrunk && !isManaged && c.key.Resource != kube.Secrets && object.Kind != "PartialObjectMetadata" {
		s.body = bytes.Clone(body)
	}
	return s
}

func (c *Change) readScale(e *audit.Event) {
	if reply, _ := e.Response.Object(); reply.Kind == "Scale" {
		c.replicas = cmp.Or(reply.Spec.Replicas, new(int64)) // A Scale leaves out a count of zero.
		c.running = runningReplicas(e.Response)
		return
	}
	request, _ := e.Request.Object()
	c.replicas = request.Spec.Replicas
}

func (c *Change) readSweep(e *audit.Event) {
	query := e.Query()
	c.labelSelector, c.fieldSelector = strings.Clone(query.Get("labelSelector")), strings.Clone(query.Get("fieldSelector"))
	if e.QueryUnknown && kube.Controller(e.Username, e.UserAgent) != kube.NamespaceController {
		c.fieldSelector = audit.UnknownSelector
	}
	var list struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}
	if e.Response.Decode(&list) != nil {
		return
	}
	kind, isList := strings.CutSuffix(list.Kind, "List")
	c.hasList = isList
	for _, item := range list.Items {
		if s := c.snapshotOf(audit.Body(item), e.Shrunk || kind == "PartialObjectMetadata"); s != nil {
			s.Kind, s.apiVersion = cmp.Or(s.Kind, kind), list.APIVersion
			c.listed = append(c.listed, s)
		}
	}
}

// runningReplicas returns status.replicas, or 0 if the body has none.
func runningReplicas(body audit.Body) int64 {
	var object struct {
		Status struct {
			Replicas int64 `json:"replicas"`
		} `json:"status"`
	}
	_ = body.Decode(&object) // Without it the count is just unknown.
	return object.Status.Replicas
}

// nodePorts returns the node ports that a Service's body sets.
func nodePorts(body audit.Body) []int64 {
	var service struct {
		Spec struct {
			Ports []struct {
				NodePort int64 `json:"nodePort"`
			} `json:"ports"`
		} `json:"spec"`
	}
	_ = body.Decode(&service) // Without it no port counts as pinned.
	var ports []int64
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 {
			ports = append(ports, port.NodePort)
		}
	}
	return ports
}
