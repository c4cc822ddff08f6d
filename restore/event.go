package restore

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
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

var spareChanges = sync.Pool{New: func() any { return new(Change) }}

// EachChange is Changes for a caller that keeps nothing: a change is valid only during its visit.
func (s *Scope) EachChange(e *audit.Event, visit func(*Change)) {
	key := Key{kube.Resource{Group: e.Group, Name: e.Resource}, e.Namespace, e.Name}
	if key.Resource == kube.Namespaces {
		key.Namespace = ""
	}
	if !s.mayFollow(key) || e.Verb == "get" && (e.Subresource != "" || !s.selects(key)) {
		return
	}
	response, isWhole := e.View(e.Response), !e.Shrunk
	action, controller := actionOf(e), controllerOf(e)
	if s.forKeeping && isChurn(key, action, e.Username, controller, response) || audit.IsDryRun(e) {
		return
	}
	c := spareChanges.Get().(*Change)
	defer func() { *c = Change{}; spareChanges.Put(c) }()
	*c = Change{Key: key, Action: action, Time: e.Time, AuditID: e.AuditID, User: e.Username, Controller: controller, UID: e.StatusUID}
	keep := func(c *Change) {
		if !s.forKeeping || c.isWorthKeeping() {
			visit(c)
		}
	}
	switch action {
	case Swept, PerhapsSwept:
		c.Key.Name = ""
		if action == PerhapsSwept || !c.eachListed(response, isWhole, s.forKeeping, keep) {
			c.LabelSelector, c.FieldSelector = e.Selectors()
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
			c.readBody(e.View(e.Request), !e.Shrunk)
			c.ResourceVersion, c.Generation = 0, 0 // They are those of the version that it replaced.
		}
		if action == Written && e.Verb == "patch" && !e.Shrunk && !kube.HoldsCredentials(e.Resource, "") {
			c.Patch = shortPatch(e.View(e.Request))
		}
		if key.Resource == kube.Services && action == Created {
			c.ChosenPorts, c.ChoseAddress = choicesIn(e.View(e.Request))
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
func shortPatch(request jsonview.Value) string {
	if audit.IsApply(request) {
		return ""
	}
	patch := request.Raw()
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
	return c, c.readBody(jsonview.Parse(body), true) && c.isWorthKeeping()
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

// isChurn picks out the daily work of controllers. That is most of a cluster's
// writes, and none of it is ever restored.
func isChurn(key Key, action Action, user, controller string, object jsonview.Value) bool {
	switch {
	case key.Resource == kube.Endpoints:
		return controller == "endpoint-controller" || user == kube.Apiserver
	case !key.Is(kube.Managed) || action == Swept:
		return false
	case slices.Contains(podKeepers, controller) && action != Read, strings.HasPrefix(user, "system:node:") && !object.IsSet():
		return true
	}
	return controllerIn(object.At("metadata", "ownerReferences")).IsSet()
}

// controllerIn gives the owner reference that shows that a controller made an object, or nothing.
func controllerIn(owners jsonview.Value) jsonview.Value {
	for owner := range owners.Items() {
		if owner.At("controller").IsTrue() {
			return owner
		}
	}
	return jsonview.Value{}
}

// isChurnInList is isChurn for an item of a deletecollection's reply.
func (c *Change) isChurnInList(item jsonview.Value) bool {
	if !c.Key.Is(kube.Managed) {
		return false
	}
	owner := controllerIn(item.At("metadata", "ownerReferences"))
	return owner.IsSet() && (c.Controller != kube.NamespaceController || c.Key.Resource == kube.Pods && owner.At("kind").Text() == "ReplicaSet")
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
	apiVersion, kind, name, namespace, uid string
	resourceVersion, generation            int64
	isTerminating                          bool
	owners, spec, status                   jsonview.Value
}

func identityOf(object jsonview.Value) (id identity) {
	var metadata jsonview.Value
	for name, member := range object.Members() {
		switch name {
		case "apiVersion":
			id.apiVersion = member.Text()
		case "kind":
			id.kind = member.Text()
		case "metadata":
			metadata = member
		case "spec":
			id.spec = member
		case "status":
			id.status = member
		}
	}
	for name, member := range metadata.Members() {
		switch name {
		case "name":
			id.name = member.Text()
		case "namespace":
			id.namespace = member.Text()
		case "uid":
			id.uid = member.Text()
		case "resourceVersion":
			id.resourceVersion, _ = strconv.ParseInt(member.Text(), 10, 64) // Without it, only time gives the order.
		case "generation":
			id.generation = member.Int()
		case "deletionTimestamp":
			id.isTerminating = member.IsSet()
		case "ownerReferences":
			id.owners = member
		}
	}
	return id
}

// readBody returns false for a body that is no object of the resource, such as a Status or a Table.
func (c *Change) readBody(body jsonview.Value, isWhole bool) bool {
	id := identityOf(body)
	if id.name == "" || id.kind == "Eviction" {
		return false
	}
	c.Key.Name = cmp.Or(c.Key.Name, id.name) // A create with generateName has no name in its URL.
	if c.Key.Resource != kube.Namespaces && (c.Action == Found || c.Action == Swept) {
		c.Key.Namespace = cmp.Or(c.Key.Namespace, id.namespace)
	}
	c.APIVersion, c.Kind, c.UID = cmp.Or(id.apiVersion, c.APIVersion), cmp.Or(id.kind, c.Kind), cmp.Or(id.uid, c.UID)
	c.ResourceVersion, c.Generation, c.Terminating = id.resourceVersion, id.generation, id.isTerminating
	if kube.HoldsCredentials(c.Key.Resource.Name, "") || c.Kind == "Secret" {
		return true
	}
	c.Body, c.Detail = body.Raw(), Whole
	c.isControlled = c.Key.Is(kube.Managed) && controllerIn(id.owners).IsSet() // Such an object is never restored.
	switch {
	case !isWhole || c.isControlled || c.Kind == "PartialObjectMetadata":
		c.Detail = Partly
	case c.Key.Is(kube.Scalable):
		if c.Replicas = id.spec.At("replicas").OptionalInt(); c.Action == Written {
			c.Running = id.status.At("replicas").Int()
		}
	}
	return true
}

func (c *Change) readScale(e *audit.Event) {
	if reply := identityOf(e.View(e.Response)); reply.kind == "Scale" {
		// A Scale leaves out a count of zero.
		c.ResourceVersion, c.Replicas, c.Running = reply.resourceVersion, new(reply.spec.At("replicas").Int()), reply.status.At("replicas").Int()
		return
	}
	c.Replicas = e.View(e.Request).At("spec", "replicas").OptionalInt()
}

// eachListed makes c the change of each object in a deletecollection's reply in turn, and visits it. It returns false,
// and leaves c alone, if the reply is no list.
func (c *Change) eachListed(reply jsonview.Value, isWhole, skipChurn bool, visit func(*Change)) bool {
	list := identityOf(reply)
	kind, isList := strings.CutSuffix(list.kind, "List")
	if !isList {
		return false
	}
	all := *c
	for item := range reply.At("items").Items() {
		if skipChurn && all.isChurnInList(item) {
			continue
		}
		*c = all
		c.APIVersion, c.Kind, c.UID = list.apiVersion, kind, ""
		if c.readBody(item, isWhole) {
			visit(c)
		}
	}
	return true
}

// choicesIn returns the node ports that a Service's body sets, and whether it sets a cluster IP.
func choicesIn(service jsonview.Value) (ports []int64, address bool) {
	spec := service.At("spec")
	for port := range spec.At("ports").Items() {
		if nodePort := port.At("nodePort").Int(); nodePort != 0 {
			ports = append(ports, nodePort)
		}
	}
	return ports, spec.At("clusterIP").Text() != "" || spec.At("clusterIPs").Len() > 0
}
