// Package audit has the audit event as the rest of the program sees it, and the parts of a Kubernetes
// object that are read from its bodies. The folders below it read audit logs, and each imports only
// those before it in this list:
//
//   - decode reads what an apiserver writes, which is EventLists and JSON lines. It guesses nothing.
//   - unwrap finds events in what forwarders and log stores make of them, and salvages cut ones.
//   - files reads files on every core, and merges them by time.
//
// The folder policy works out which events an apiserver has to log.
package audit

import "time"

// Stages of a request. Each is an event of its own.
const (
	StageRequestReceived  = "RequestReceived"
	StageResponseStarted  = "ResponseStarted"
	StageResponseComplete = "ResponseComplete"
	StagePanic            = "Panic"
)

// Head holds the few fields that decide whether the rest of an event is worth reading.
type Head struct {
	Stage       string
	Verb        string
	Group       string
	Resource    string
	Subresource string
	Code        int
	Username    string // the authenticated caller
}

// Event is one audit event. It, and every string and body in it, is valid only during the call
// that hands it over: copy what you keep, and change nothing.
type Event struct {
	Head
	Level        string
	AuditID      string
	RequestURI   string
	Groups       []string
	Extra        map[string][]string
	Impersonated string
	SourceIP     string // the last of sourceIPs, the only one that a client cannot forge
	UserAgent    string
	Namespace    string
	Name         string
	StatusUID    string // responseStatus.details.uid: a deleted object's UID, at level Metadata too
	// StatusMessage and StatusCauses are responseStatus.message and responseStatus.details.causes.
	// They say why a request, such as an eviction, was refused.
	StatusMessage string
	StatusCauses  []StatusCause
	Annotations   Body
	Received      time.Time // when the request began; Time if the event does not say
	Time          time.Time // stageTimestamp, else the next best; zero if there is none
	Request       Body
	Response      Body
	// Shrunk is set if a body was too large, so that parts of it, or all of it, are missing.
	Shrunk bool
	// QueryUnknown is set if the log leaves out the request's query, as GKE's does.
	QueryUnknown bool
	// Split is set if the provider gave the event in several parts, of which Part counts from 0. Each
	// has all fields, and a share of the bodies. In a list, an item with no name belongs to another part.
	Split bool
	Part  int
	// ManagedCluster is the cluster that a cloud provider's envelope names. It is zero if there is none.
	ManagedCluster ManagedCluster

	// Views spares View from parsing a body that the decoder, or an earlier call, has been through. It may be nil.
	Views *Views
}

// StatusCause is one of the reasons for which the apiserver refused a request.
type StatusCause struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	Field   string `json:"field,omitempty"`
}

// Body is a JSON value as the event had it, or empty. Any object that an apiserver accepts is whole.
// Of a list above 256 KiB, each item may be cut down to an Object. A list is whole or absent, never
// short, unless its event is Split.
type Body []byte
