package unwrap

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// logEntry is what Cloud Logging makes of an audit event from GKE.
type logEntry struct {
	// These are its own members.
	insertID, timestamp, labels, split, operation jsonview.Value
	// These are the members of its protoPayload.
	service, caller, authorizations, metadata, grpcStatus, request, response jsonview.Value
	method                                                                   string // io.k8s.core.v1.pods.delete; its spelling of the group is not the API's
	resource                                                                 string // core/v1/namespaces/shop/pods/web
}

func readLogEntry(entry jsonview.Value) (l logEntry) {
	var payload jsonview.Value
	for name, member := range entry.Members() {
		switch name {
		case "protoPayload":
			payload = member
		case "insertId":
			l.insertID = member
		case "timestamp":
			l.timestamp = member
		case "labels":
			l.labels = member
		case "split":
			l.split = member
		case "operation":
			l.operation = member
		}
	}
	for name, member := range payload.Members() {
		switch name {
		case "serviceName":
			l.service = member
		case "methodName":
			l.method = member.Text()
		case "resourceName":
			l.resource = member.Text()
		case "authenticationInfo":
			l.caller = member
		case "authorizationInfo":
			l.authorizations = member
		case "requestMetadata":
			l.metadata = member
		case "status":
			l.grpcStatus = member
		case "request":
			l.request = member
		case "response":
			l.response = member
		}
	}
	return l
}

// httpCodes maps gRPC's codes back, as google.rpc.Code defines.
var httpCodes = map[int64]int64{
	0: 200, 1: 499, 3: 400, 4: 504, 5: 404, 6: 409, 7: 403, 8: 429, 9: 400, 10: 409, 11: 400, 12: 501, 14: 503, 16: 401,
}

// maxSplits is far above the number of parts that the largest list is split into.
const maxSplits = 1 << 16

// takeGKE delivers a LogEntry, unless it is not Kubernetes'. The bodies of a large entry come apart.
//
// The parts of a split entry may reach different replicas, in any order. So each is delivered as it
// comes, under the ID that they share, and the engine puts together what they list.
func (r *Reader) takeGKE(object jsonview.Value, apart decode.Bodies, at path) {
	entry := readLogEntry(object)
	if entry.service.Text() != "k8s.io" && !strings.HasPrefix(entry.method, "io.k8s.") {
		return
	}
	if apart.Request != nil || apart.Response != nil {
		entry.request, entry.response = jsonview.Parse(apart.Request), jsonview.Parse(apart.Response)
	}
	split := entry.split.At("uid").Text() != ""
	e, err := r.events.Decode(entry.asEvent(), decode.Bodies{Shrunk: apart.Shrunk || split})
	if err == nil {
		e.Request, e.Response = decode.BodyOf(entry.request.Raw()), decode.BodyOf(entry.response.Raw())
		e.QueryUnknown, e.Split, e.Part = true, split, int(min(max(entry.split.At("index").Int(), 0), maxSplits))
	}
	r.deliverOrSkip(e, err, at)
}

// asEvent returns the entry as the apiserver would have written it, but for its bodies.
func (l *logEntry) asEvent() []byte {
	type user struct {
		Username string `json:"username"`
	}
	var e struct {
		Level        string         `json:"level"`
		AuditID      string         `json:"auditID"`
		Stage        string         `json:"stage"`
		URI          string         `json:"requestURI"`
		Verb         string         `json:"verb"`
		User         user           `json:"user"`
		Impersonated user           `json:"impersonatedUser"`
		SourceIPs    [1]string      `json:"sourceIPs"`
		UserAgent    string         `json:"userAgent"`
		Status       gkeStatus      `json:"responseStatus"`
		Time         string         `json:"stageTimestamp"`
		Annotations  jsontext.Value `json:"annotations"`
	}
	e.Level, e.AuditID = l.level(), cmp.Or(l.operation.At("id").Text(), l.split.At("uid").Text(), l.insertID.Text())
	e.URI, e.Verb = l.uri(), l.method[strings.LastIndexByte(l.method, '.')+1:]
	e.User.Username = cmp.Or(l.caller.At("principalEmail").Text(), l.caller.At("principalSubject").Text())
	e.Impersonated.Username = l.caller.At("authoritySelector").Text()
	e.SourceIPs[0], e.UserAgent = l.metadata.At("callerIp").Text(), l.metadata.At("callerSuppliedUserAgent").Text()
	e.Status, e.Time, e.Annotations = l.status(e.Verb), l.timestamp.Text(), l.labels.Raw()
	if dryRun := l.labels.At("command.gke.io/dryRun").Text(); dryRun != "" && dryRun != "false" {
		e.URI += "?dryRun=All"
	}
	if l.operation.At("first").IsTrue() && !l.operation.At("last").IsTrue() {
		e.Stage = audit.StageResponseStarted
	}
	out, _ := json.Marshal(&e, withoutZeros) // every part is valid
	return out
}

var withoutZeros = json.JoinOptions(json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// gkeStatus has its members in the apiserver's order.
type gkeStatus struct {
	Message string `json:"message"`
	Details struct {
		UID    string         `json:"uid"`
		Causes jsontext.Value `json:"causes"`
	} `json:"details"`
	Code int64 `json:"code"`
}

// status prefers the apiserver's own Status, where that was the reply.
func (l *logEntry) status(verb string) (s gkeStatus) {
	if reply := l.response; reply.At("kind").Text() == "Status" {
		s.Code, s.Message = reply.At("code").Int(), reply.At("message").Text()
		s.Details.UID, s.Details.Causes = reply.At("details", "uid").Text(), reply.At("details", "causes").Raw()
	}
	s.Code = cmp.Or(s.Code, httpCodes[l.grpcStatus.At("code").Int()], http.StatusInternalServerError)
	if s.Code == http.StatusOK && l.wasRefused() {
		s.Code = http.StatusForbidden
	}
	if s.Code >= http.StatusBadRequest {
		s.Message = cmp.Or(s.Message, l.grpcStatus.At("message").Text())
	}
	if s.Code == http.StatusOK && verb == "create" {
		s.Code = http.StatusCreated
	}
	return s
}

// wasRefused reports whether authorization failed, which an entry may show without a status.
// Protobuf's JSON leaves out a field that is false, so an absent "granted" is a refusal too, unless
// the labels say that the request was allowed.
func (l *logEntry) wasRefused() bool {
	decision := l.labels.At("authorization.k8s.io/decision").Text()
	for authorization := range l.authorizations.Items() {
		if granted := authorization.At("granted"); granted.IsTrue() || !granted.IsSet() && decision == "allow" {
			return false
		}
	}
	return l.authorizations.Len() > 0 || decision == "forbid"
}

// keepGKEPayload keeps the protoPayload of a large entry, with its bodies apart.
func keepGKEPayload(fields *decode.Fields, walk *jsonwalk.Decoder) error {
	payload := []byte("{")
	err := walk.Members(func(name string) error {
		switch name {
		case "request":
			return fields.Keep(walk, "requestObject")
		case "response":
			return fields.Keep(walk, "responseObject")
		}
		value, err := takeIfSmall(walk)
		if value != nil && len(payload)+len(name)+len(value) < jsonwalk.MaxWhole {
			payload = append(jsonwalk.AppendName(payload, name), value...)
		}
		return err
	})
	fields.Add("protoPayload", append(payload, '}'))
	return err
}

func (l *logEntry) level() string {
	switch {
	case l.response.Kind() != 0:
		return "RequestResponse"
	case l.request.Kind() != 0:
		return "Request"
	}
	return "Metadata"
}

// uri has no query: GKE does not record it.
func (l *logEntry) uri() string {
	name := l.resource
	if rest, ok := strings.CutPrefix(name, "core/"); ok {
		return "/api/" + rest
	}
	if strings.Count(name, "/") >= 2 && strings.Count(l.method, ".") > 2 {
		return "/apis/" + name
	}
	return "/" + strings.TrimPrefix(name, "/") // such as readyz, whose method is io.k8s.get
}
