package unwrap

import (
	"slices"

	"github.com/kubewitness/kubewitness/audit/decode"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
	"github.com/kubewitness/kubewitness/audit/internal/lookahead"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// aksColumns maps the columns of Azure's AKSAudit and AKSAuditAdmin tables to an event's fields.
var aksColumns = map[string]struct {
	field   string
	dynamic bool // an export may have the value's JSON in a string
}{
	"Level": {"level", false}, "AuditId": {"auditID", false}, "Stage": {"stage", false},
	"RequestUri": {"requestURI", false}, "Verb": {"verb", false}, "UserAgent": {"userAgent", false},
	"RequestReceivedTime": {"requestReceivedTimestamp", false}, "StageReceivedTime": {"stageTimestamp", false},
	"User": {"user", true}, "ImpersonatedUser": {"impersonatedUser", true}, "SourceIps": {"sourceIPs", true},
	"ObjectRef": {"objectRef", true}, "ResponseStatus": {"responseStatus", true}, "Annotations": {"annotations", true},
	"RequestObject": {"requestObject", true}, "ResponseObject": {"responseObject", true},
}

// keepAKSBody keeps a body of a large row. An export may have its JSON in a string.
func keepAKSBody(fields *decode.Fields, walk *jsonwalk.Decoder, field string) error {
	if walk.Kind() != '"' {
		return fields.Keep(walk, field)
	}
	value, err := takeIfSmall(walk)
	if value == nil {
		fields.Shrunk = true
		return err
	}
	if text := jsonwalk.Unquote(value); jsonwalk.Valid(text) {
		return fields.Keep(jsonwalk.New(lookahead.Over(text, 1), len(text)+1), field)
	}
	return nil
}

// fromAKS returns a row as the apiserver would have written it.
func fromAKS(row jsonview.Value) []byte {
	out := []byte("{")
	for name, member := range row.Members() {
		column, known := aksColumns[name]
		if !known {
			continue
		}
		value := member.Raw()
		if column.dynamic && member.Kind() == '"' {
			value = jsonwalk.Unquote(value)
			// The brackets stand for the event, in which the value will be one level deeper.
			if !jsonwalk.Valid(value) || !jsonwalk.Valid(slices.Concat([]byte("["), value, []byte("]"))) {
				continue // This is "None", or a note that the value was too big.
			}
		}
		out = append(jsonwalk.AppendName(out, column.field), value...)
	}
	return append(out, '}')
}
