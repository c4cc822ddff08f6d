package restore

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/kube"
)

// Changes turns an event that Wants has passed into changes that share no memory with it.
func (s *Scope) Changes(e *audit.Event) (changes []*Change) {
	s.EachChange(e, func(c *Change) {
		c = c.Clone()
		s.pack(c)
		if !s.forKeeping {
			c.snapshot() // Events are read on every core, and changes are added on one.
		}
		changes = append(changes, c)
	})
	return changes
}

// EachChange is Changes for a caller that keeps nothing: a change is valid only during its visit.
func (s *Scope) EachChange(e *audit.Event, visit func(*Change)) {
	key := Key{kube.Resource{Group: e.Group, Name: e.Resource}, e.Namespace, e.Name}
	if key.Resource == kube.Namespaces {
		key.Namespace = ""
	}
	if !s.mayFollow(key) || e.Verb == "get" && (e.Subresource != "" || !s.selects(key)) {
		return
	}
	response, isWhole := e.Response, !e.Shrunk
	action, controller := actionOf(e), controllerOf(e)
	if s.forKeeping && isChurn(key, action, e.Username, controller, response) || audit.IsDryRun(e) {
		return
	}
	c := &Change{Key: key, Action: action, Time: e.Time, AuditID: e.AuditID, User: e.Username, Controller: controller, UID: e.StatusUID}
	keep := func(c *Change) {
		if !s.forKeeping || c.isWorthKeeping() {
			visit(c)
		}
	}
	switch action {
	case Swept, PerhapsSwept:
		c.Key.Name = ""
		if action == PerhapsSwept || !c.eachListed(response, isWhole, s.forKeeping, keep) {
			query := e.Query()
			c.LabelSelector, c.FieldSelector = query.Get("labelSelector"), query.Get("fieldSelector")
			if e.QueryUnknown && controller != kube.NamespaceController {
				c.FieldSelector = audit.UnknownSelector
			}
			keep(c)
		}
		return
	case Scaled:
		c.readScale(e)
	default:
		// The request of a create or an update is the whole object too, though without the apiserver's defaults.
		if !c.readBody(response, isWhole) && e.Subresource == "" && (e.Verb == "create" || e.Verb == "update") {
			c.readBody(e.Request, !e.Shrunk)
			c.ResourceVersion, c.Generation = 0, 0 // They are those of the version that it replaced.
		}
		if action == Written && e.Verb == "patch" && !e.Shrunk && !kube.HoldsCredentials(e.Resource, "") {
			c.Patch = shortPatch(e.Request)
		}
		if key.Resource == kube.Services && action == Created {
			c.ChosenPorts, c.ChoseAddress = choicesIn(e.Request)
		}
	}
	if c.Key.Name != "" {
		keep(c)
	}
}

// maxPatch is the size of the longest patch that is kept.
const maxPatch = 2 << 10

// shortPatch gives a patch without kubectl's copy of the whole object. It gives nothing for one that is still
// long, or for a server-side apply, which is the whole object itself.
func shortPatch(patch []byte) string {
	if bytes.HasPrefix(patch, []byte(`{"apiVersion"`)) || bytes.HasPrefix(patch, []byte(`{"kind"`)) {
		return ""
	}
	const copyStart = `"` + audit.LastApplied + `":"`
	start, rest, hasCopy := bytes.Cut(patch, []byte(copyStart))
	if hasCopy {
		start = patch[:len(start)+len(copyStart)]
		for len(rest) > 1 && rest[0] != '"' {
			if rest[0] == '\\' {
				rest = rest[1:]
			}
			rest = rest[1:]
		}
	}
	if len(start)+len(rest) > maxPatch {
		return ""
	}
	return string(start) + string(rest)
}

// Sighting makes a change of an object that was read from a live cluster. It returns false for one that
// is not worth keeping. The API version and the kind are for the items of a list, which may lack them.
func Sighting(resource kube.Resource, apiVersion, kind string, body []byte, at time.Time) (*Change, bool) {
	c := &Change{Key: Key{Resource: resource}, Action: Found, Time: at, APIVersion: apiVersion, Kind: kind}
	return c, c.readBody(body, true) && c.isWorthKeeping()
}

func actionOf(e *audit.Event) Action {
	switch {
	case timedOutSweep(&e.Head):
		return PerhapsSwept
	case e.Verb == "deletecollection":
		return Swept
	case e.Verb == "delete", e.Subresource == "eviction":
		return Deleted
	case e.Subresource == "scale":
		return Scaled
	case e.Verb == "get", e.Subresource != "":
		return Read
	case e.Verb == "create", e.Code == http.StatusCreated: // A server-side apply creates with a patch.
		return Created
	}
	return Written
}

func controllerOf(e *audit.Event) string {
	name := e.Username
	if name == kube.ControllerManager || name == "aksService" {
		name = e.UserAgent
	} else if !strings.HasPrefix(name, "system:") {
		return ""
	}
	return name[strings.LastIndexAny(name, "/:")+1:]
}

// podKeepers make and remove pods, ReplicaSets and Jobs all day, and only their own.
var podKeepers = []string{
	"deployment-controller", "replicaset-controller", "statefulset-controller", "daemon-set-controller", "job-controller", "cronjob-controller",
}

// isChurn picks out, without parsing, the daily work of controllers. That is most of a cluster's
// writes, and none of it is ever restored.
func isChurn(key Key, action Action, user, controller string, body []byte) bool {
	switch {
	case key.Resource == kube.Endpoints:
		return controller == "endpoint-controller" || user == kube.Apiserver
	case !key.Is(kube.Managed) || action == Swept:
		return false
	case slices.Contains(podKeepers, controller) && action != Read, strings.HasPrefix(user, "system:node:") && len(body) == 0:
		return true
	}
	return ownedMetadata(body) != nil
}

// ownedMetadata returns the start of a body, up to its spec, if that shows that a controller made the object.
func ownedMetadata(body []byte) []byte {
	// In a string these quotes would be escaped, so this is an owner reference.
	if metadata, _, found := bytes.Cut(body, []byte(`"spec":`)); found && bytes.Contains(metadata, []byte(`"controller":true`)) {
		return metadata
	}
	return nil
}

// isChurnInList is isChurn for an item of a deletecollection's reply.
func (c *Change) isChurnInList(item []byte) bool {
	metadata := ownedMetadata(item)
	return c.Key.Is(kube.Managed) && metadata != nil &&
		(c.Controller != kube.NamespaceController || c.Key.Resource == kube.Pods && bytes.Contains(metadata, []byte(`"kind":"ReplicaSet"`)))
}

// isWorthKeeping reports whether a later restore could have any use for the change.
func (c *Change) isWorthKeeping() bool {
	switch {
	case c.Key.Name == "":
		// The namespace controller sweeps every resource. One of them is enough to show that it did.
		return c.Controller != kube.NamespaceController || c.Key.Resource == kube.ConfigMaps
	case c.Action == Read && c.Detail == NoBody:
		return false
	case c.Key.Is(kube.Managed) && c.Detail == Partly:
		// What a namespace took with it shows which workloads it had.
		return c.Controller == kube.NamespaceController || !c.isControlled
	}
	return true
}

// identity is what is read of every body. It is little, because ingest waits for it.
type identity struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name              string `json:"name"`
		Namespace         string `json:"namespace"`
		UID               string `json:"uid"`
		ResourceVersion   string `json:"resourceVersion"`
		Generation        int64  `json:"generation"`
		DeletionTimestamp string `json:"deletionTimestamp"`
		OwnerReferences   []struct {
			Controller bool `json:"controller"`
		} `json:"ownerReferences"`
	} `json:"metadata"`
}

// counts are those of a workload, or of its Scale.
type counts struct {
	Spec struct {
		Replicas *int64 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Replicas int64 `json:"replicas"`
	} `json:"status"`
}

// readBody returns false for a body that is no object of the resource, such as a Status or a Table.
func (c *Change) readBody(body audit.Body, isWhole bool) bool {
	if len(body) == 0 {
		return false
	}
	var object struct {
		identity
		counts
	}
	into := any(&object.identity) // Another resource's spec may have any shape.
	if c.Key.Is(kube.Scalable) {
		into = &object
	}
	metadata := &object.Metadata
	if body.Decode(into) != nil || metadata.Name == "" || object.Kind == "Eviction" {
		return false
	}
	c.Key.Name = cmp.Or(c.Key.Name, metadata.Name) // A create with generateName has no name in its URL.
	if c.Key.Resource != kube.Namespaces && (c.Action == Found || c.Action == Swept) {
		c.Key.Namespace = cmp.Or(c.Key.Namespace, metadata.Namespace)
	}
	c.APIVersion, c.Kind, c.UID = cmp.Or(object.APIVersion, c.APIVersion), cmp.Or(object.Kind, c.Kind), cmp.Or(metadata.UID, c.UID)
	c.ResourceVersion, _ = strconv.ParseInt(metadata.ResourceVersion, 10, 64) // Without it, only time gives the order.
	c.Generation, c.Terminating = metadata.Generation, metadata.DeletionTimestamp != ""
	if kube.HoldsCredentials(c.Key.Resource.Name, "") || c.Kind == "Secret" {
		return true
	}
	c.Body, c.Detail = body, Whole
	for _, owner := range metadata.OwnerReferences {
		if owner.Controller && c.Key.Is(kube.Managed) {
			c.isControlled, isWhole = true, false // It is never restored.
		}
	}
	if !isWhole || c.Kind == "PartialObjectMetadata" {
		c.Detail = Partly
		return true
	}
	if c.Replicas = object.Spec.Replicas; c.Action == Written {
		c.Running = object.Status.Replicas
	}
	return true
}

func (c *Change) readScale(e *audit.Event) {
	var reply struct {
		identity
		counts
	}
	if e.Response.Decode(&reply) == nil && reply.Kind == "Scale" {
		c.ResourceVersion, _ = strconv.ParseInt(reply.Metadata.ResourceVersion, 10, 64)
		c.Replicas, c.Running = cmp.Or(reply.Spec.Replicas, new(int64)), reply.Status.Replicas // A Scale leaves out a count of zero.
		return
	}
	request, _ := e.Request.Object()
	c.Replicas = request.Spec.Replicas
}

// eachListed visits a change for each object in a deletecollection's reply. It returns false if that is no list.
func (c *Change) eachListed(reply audit.Body, isWhole, skipChurn bool, visit func(*Change)) bool {
	var list struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
	}
	if reply.Decode(&list) != nil {
		return false
	}
	kind, isList := strings.CutSuffix(list.Kind, "List")
	var one Change
	for _, item := range list.Items {
		if skipChurn && c.isChurnInList(item) {
			continue
		}
		one = *c
		one.APIVersion, one.Kind, one.UID = list.APIVersion, kind, ""
		if isList && one.readBody(audit.Body(item), isWhole) {
			visit(&one)
		}
	}
	return isList
}

// choicesIn returns the node ports that a Service's body sets, and whether it sets a cluster IP.
func choicesIn(body audit.Body) (ports []int64, address bool) {
	var service struct {
		Spec struct {
			ClusterIP  string   `json:"clusterIP"`
			ClusterIPs []string `json:"clusterIPs"`
			Ports      []struct {
				NodePort int64 `json:"nodePort"`
			} `json:"ports"`
		} `json:"spec"`
	}
	_ = body.Decode(&service) // Without it nothing counts as chosen.
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 {
			ports = append(ports, port.NodePort)
		}
	}
	return ports, service.Spec.ClusterIP != "" || len(service.Spec.ClusterIPs) > 0
}
