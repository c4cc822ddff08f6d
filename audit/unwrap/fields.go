package unwrap

import (
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// eventFields are the members of an event, in its own form and in GKE's and AKS's, in lower case.
var eventFields = []string{
	"level", "k8s_audit_level", "auditid", "stage", "requesturi", "verb", "user", "impersonateduser", "sourceips",
	"useragent", "objectref", "responsestatus", "requestobject", "responseobject", "annotations",
	"requestreceivedtimestamp", "stagetimestamp", "timestamp",
	"protopayload", "insertid", "operation", "labels", "split", "requestreceivedtime", "stagereceivedtime",
}

// isEventField reports whether a member belongs to an event, and so must not be searched. It also
// knows the names that log stores give to flattened fields, such as requestObject.data.key.
func isEventField(name string) bool {
	name = strings.ToLower(name)
	first, _, _ := strings.Cut(name, ".")
	plain := strings.ReplaceAll(name, "_", "")
	return slices.Contains(eventFields, first) || strings.Contains(plain, "requestobject") ||
		strings.Contains(plain, "responseobject") || strings.Contains(plain, "useragent")
}

// keepField reads the value of a member, and keeps it if an event in any form has that member.
func keepField(fields *decode.Fields, walk *jsonwalk.Decoder, name string) error {
	isObject := walk.Kind() == '{'
	switch {
	case !slices.Contains(eventFields, strings.ToLower(name)):
		return walk.Skip()
	case name == "protoPayload" && isObject:
		return keepGKEPayload(fields, walk)
	case name == "RequestObject" || name == "ResponseObject":
		return keepAKSBody(fields, walk, aksColumns[name].field)
	}
	return fields.Keep(walk, name)
}
