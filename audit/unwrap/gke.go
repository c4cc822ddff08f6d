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
	Payload struct {
		Service  string `json:"serviceName"`
		Method   string `json:"methodName"`   // io.k8s.core.v1.pods.delete; its spelling of the group is not the API's
		Resource string `json:"resourceName"` // core/v1/namespaces/shop/pods/web
		Caller   struct {
			Email   string `json:"principalEmail"`
			Subject string `json:"principalSubject"`
			// Impersonated is the user that the caller acts as.
			Impersonated string `json:"authoritySelector"`
		} `json:"authenticationInfo"`
		Authorizations []struct {
			Granted *bool `json:"granted"`
		} `json:"authorizationInfo"`
		Metadata struct {
			IP    string `json:"callerIp"`
			Agent string `json:"callerSuppliedUserAgent"`
		} `json:"requestMetadata"`
		Status struct {
			Code    decode.Code `json:"code"` // gRPC's
			Message string      `json:"message"`
		} `json:"status"`
		Request  jsontext.Value `json:"request"`
		Response jsontext.Value `json:"response"`
	} `json:"protoPayload"`
	InsertID  string         `json:"insertId"`
	Timestamp string         `json:"timestamp"`
	Labels    jsontext.Value `json:"labels"`
	Split     struct {
		UID   string `json:"uid"`
		Index int    `json:"index"`
	} `json:"split"`
	Operation struct {
		ID    string `json:"id"`
		First bool   `json:"first"`
		Last  bool   `json:"last"`
	} `json:"operation"`
}

// httpCodes maps gRPC's codes back, as google.rpc.Code defines.
var httpCodes = map[decode.Code]decode.Code{
	0: 200, 1: 499, 3: 400, 4: 504, 5: 404, 6: 409, 7: 403, 8: 429, 9: 400, 10: 409, 11: 400, 12: 501, 14: 503, 16: 401,
}

// maxSplits is far above the number of parts that the largest list is split into.
const maxSplits = 1 << 16

// takeGKE delivers a LogEntry, unless it is not Kubernetes'. The bodies of a large entry come apart.
//
// The parts of a split entry may reach different replicas, in any order. So each is delivered as it
// comes, under the ID that they share, and the engine puts together what they list.
func (r *Reader) takeGKE(raw []byte, apart decode.Bodies, at path) {
	var entry logEntry
	jsonwalk.UnmarshalLenient(raw, &entry)
	if p := &entry.Payload; p.Service != "k8s.io" && !strings.HasPrefix(p.Method, "io.k8s.") {
		return
	}
	split := entry.Split.UID != ""
	e, err := r.events.Decode(entry.asEvent(apart), decode.Bodies{Shrunk: apart.Shrunk || split})
	if err == nil {
		e.QueryUnknown, e.Split, e.Part = true, split, min(max(entry.Split.Index, 0), maxSplits)
	}
	r.deliverOrSkip(e, err, at)
}

// asEvent returns the entry as the apiserver would have written it.
func (l *logEntry) asEvent(apart decode.Bodies) []byte {
	p := &l.Payload
	if apart.Request != nil || apart.Response != nil {
		p.Request, p.Response = jsontext.Value(apart.Request), jsontext.Value(apart.Response)
	}
	var e struct {
		Level   string `json:"level"`
		AuditID string `json:"auditID"`
		Stage   string `json:"stage"`
		URI     string `json:"requestURI"`
		Verb    string `json:"verb"`
		User    struct {
			Username string `json:"username"`
		} `json:"user"`
		Impersonated struct {
			Username string `json:"username"`
		} `json:"impersonatedUser"`
		SourceIPs   [1]string      `json:"sourceIPs"`
		UserAgent   string         `json:"userAgent"`
		Status      gkeStatus      `json:"responseStatus"`
		Request     jsontext.Value `json:"requestObject"`
		Response    jsontext.Value `json:"responseObject"`
		Time        string         `json:"stageTimestamp"`
		Annotations jsontext.Value `json:"annotations"`
	}
	e.Level, e.AuditID = l.level(), cmp.Or(l.Operation.ID, l.Split.UID, l.InsertID)
	e.URI, e.Verb = l.uri(), p.Method[strings.LastIndexByte(p.Method, '.')+1:]
	e.User.Username, e.SourceIPs[0], e.UserAgent = cmp.Or(p.Caller.Email, p.Caller.Subject), p.Metadata.IP, p.Metadata.Agent
	e.Request, e.Response, e.Time, e.Annotations = p.Request, p.Response, l.Timestamp, l.Labels
	e.Impersonated.Username = p.Caller.Impersonated
	var labels gkeLabels
	jsonwalk.UnmarshalLenient(l.Labels, &labels)
	if labels.DryRun != "" && labels.DryRun != "false" {
		e.URI += "?dryRun=All"
	}
	e.Status = l.status(e.Verb, labels)
	if l.Operation.First && !l.Operation.Last {
		e.Stage = audit.StageResponseStarted
	}
	out, _ := json.Marshal(&e, json.OmitZeroStructFields(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // every part is valid
	return out
}

// gkeLabels are the labels of an entry that change its meaning.
type gkeLabels struct {
	DryRun   string `json:"command.gke.io/dryRun"`
	Decision string `json:"authorization.k8s.io/decision"`
}

type gkeStatus struct {
	Code    decode.Code `json:"code"`
	Message string      `json:"message"`
	Details struct {
		UID    string         `json:"uid"`
		Causes jsontext.Value `json:"causes"`
	} `json:"details"`
}

// status prefers the apiserver's own Status, where that was the reply.
func (l *logEntry) status(verb string, labels gkeLabels) gkeStatus {
	var s gkeStatus
	if jsonview.Parse(l.Payload.Response).At("kind").Text() == "Status" {
		jsonwalk.UnmarshalLenient(l.Payload.Response, &s)
	}
	s.Code = cmp.Or(s.Code, httpCodes[l.Payload.Status.Code], http.StatusInternalServerError)
	if s.Code == http.StatusOK && l.wasRefused(labels) {
		s.Code = http.StatusForbidden
	}
	if s.Code >= http.StatusBadRequest {
		s.Message = cmp.Or(s.Message, l.Payload.Status.Message)
	}
	if s.Code == http.StatusOK && verb == "create" {
		s.Code = http.StatusCreated
	}
	return s
}

// wasRefused reports whether authorization failed, which an entry may show without a status.
// Protobuf's JSON leaves out a field that is false, so an absent "granted" is a refusal too, unless
// the labels say that the request was allowed.
func (l *logEntry) wasRefused(labels gkeLabels) bool {
	for _, authorization := range l.Payload.Authorizations {
		granted := authorization.Granted
		if granted != nil && *granted || granted == nil && labels.Decision == "allow" {
			return false
		}
	}
	return len(l.Payload.Authorizations) > 0 || labels.Decision == "forbid"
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
	case l.Payload.Response != nil:
		return "RequestResponse"
	case l.Payload.Request != nil:
		return "Request"
	}
	return "Metadata"
}

// uri has no query: GKE does not record it.
func (l *logEntry) uri() string {
	name := l.Payload.Resource
	if rest, ok := strings.CutPrefix(name, "core/"); ok {
		return "/api/" + rest
	}
	if strings.Count(name, "/") >= 2 && strings.Count(l.Payload.Method, ".") > 2 {
		return "/apis/" + name
	}
	return "/" + strings.TrimPrefix(name, "/") // such as readyz, whose method is io.k8s.get
}
