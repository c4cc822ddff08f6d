package record

import (
	"github.com/cespare/xxhash/v2"

	"github.com/kubewitness/kubewitness/rules/incident"
)

// This file has what is kept for outages that one write causes: signs of whether something works, the
// settings that can break it, and the outage as rules see it.

// Sign is what one request shows of whether something works.
type Sign struct {
	Kind SignKind `cbor:"1,keyasint,omitempty"`
	// Name is the Service's, the workload's or the node's.
	Name string `cbor:"2,keyasint,omitempty"`
	// IsReady is set if a Service or a workload has a ready pod, and IsUnwanted if a workload is to have none.
	IsReady    bool `cbor:"3,keyasint,omitempty"`
	IsUnwanted bool `cbor:"4,keyasint,omitempty"`
	// Pod is one of a Service's ready pods or, if it has none, one that was ready until it was deleted.
	Pod string `cbor:"5,keyasint,omitempty"`
	// Slice is the name of the EndpointSlice that the sign is about. It is zero if the sign is about the whole Service.
	Slice   Mark     `cbor:"6,keyasint,omitempty"`
	Refusal *Refusal `cbor:"7,keyasint,omitempty"`
}

// UnnamedSlice stands for a new EndpointSlice, whose name only the response shows. No mark is even.
const UnnamedSlice Mark = 2

// SignKind says what a sign is about.
type SignKind uint8

// The kinds.
const (
	SliceWritten SignKind = iota + 1
	EndpointsWritten
	WorkloadReported
	PodRefused
	// NodeJoined and all kinds after it are about nodes.
	NodeJoined
	// NodeReported is a kubelet's report of its node's status, and NodeRefused its being turned away.
	NodeReported
	NodeRefused
	NodeCordoned
	NodeUncordoned
)

// Refusal says what kept a controller from making a pod.
type Refusal struct {
	// By is that thing in words, such as "quota compute".
	By string `cbor:"1,keyasint,omitempty"`
	// IsFailure is set for a webhook that could not be called. It refuses any pod, where the others judge each.
	IsFailure bool `cbor:"2,keyasint,omitempty"`
	// IsMissing is set if it says that one of the Suspects does not exist.
	IsMissing bool `cbor:"5,keyasint,omitempty"`
	// Pod is the pod's name, if the refusal gives it.
	Pod string `cbor:"3,keyasint,omitempty"`
	// Suspects are the objects that it depends on. A webhook is one of the resource Webhooks.
	Suspects []incident.Ref `cbor:"4,keyasint,omitempty"`
}

// Webhooks stands for a resource. A refusal names one webhook, and not the configuration that lists it.
const Webhooks = "webhooks"

// Setting is the part of an object that can cause an outage, as a write left it: a Service's selector, a
// workload's template, one webhook, the spec of a policy or a quota, or all of aws-auth.
type Setting struct {
	// Webhook is the name of the webhook, if the setting is one.
	Webhook string `cbor:"1,keyasint,omitempty"`
	// Print is the mark of its text. It is zero if the log does not show that.
	Print Mark `cbor:"2,keyasint,omitempty"`
	// IsChanged is set if the request alone shows a change, as a patch does that holds only differences.
	IsChanged bool `cbor:"3,keyasint,omitempty"`
}

// Symptom is a kind of harm that the log can show.
type Symptom string

// The symptoms.
const (
	NoEndpoints   Symptom = "no-endpoints"
	NoReadyPods   Symptom = "no-ready-pods"
	PodsRefused   Symptom = "pods-refused"
	NodesCordoned Symptom = "nodes-cordoned"
	NodesShutOut  Symptom = "nodes-shut-out"
)

// OutageStep says how far an outage has got.
type OutageStep string

// The steps.
const (
	Down OutageStep = "down"
	// Back means that it works again, and Ended that it has gone on working.
	Back  OutageStep = "back"
	Ended OutageStep = "ended"
	// Gone means that there is nothing left to follow, as when the Service is deleted.
	Gone OutageStep = "gone"
)

// Outage is harm that the log shows, after one step of it.
type Outage struct {
	Symptom Symptom    `cbor:"1,keyasint,omitempty"`
	Step    OutageStep `cbor:"2,keyasint,omitempty"`
	Since   Time       `cbor:"3,keyasint,omitempty"`
	// Subject is the Service or the workload. For pods it has only their namespace, and for nodes only the resource.
	Subject incident.Ref `cbor:"4,keyasint,omitempty"`
	Refusal *Refusal     `cbor:"5,keyasint,omitempty"`
	// Nodes are the first few that it is about, of Count. KnownNodes is how many the cluster is known to have.
	Nodes      []string `cbor:"6,keyasint,omitempty"`
	Count      int      `cbor:"7,keyasint,omitempty"`
	KnownNodes int      `cbor:"8,keyasint,omitempty"`
}

// FollowedWorkloads are the resources whose status says whether their pods are ready.
var FollowedWorkloads = []string{"deployments", "statefulsets", "daemonsets"}

// AWSAuth is the ConfigMap that lets the nodes of an EKS cluster in.
var AWSAuth = incident.Ref{Resource: "configmaps", Namespace: "kube-system", Name: "aws-auth"}

// PrintOf marks the text of a setting. It never gives zero.
func PrintOf(parts ...[]byte) Mark {
	var sum uint64
	for _, part := range parts {
		sum = Hash(sum ^ xxhash.Sum64(part))
	}
	return Mark(sum) | 1
}

// KeyOf is ObjectKey for an object's name as a whole.
func KeyOf(ref incident.Ref) uint64 { return ObjectKey(ref.Resource, ref.Namespace, ref.Name) }
