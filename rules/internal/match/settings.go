package match

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/rules/incident"
	"github.com/kubewitness/kubewitness/rules/internal/record"
)

// maxWebhooks bounds the webhooks that are kept of one configuration.
const maxWebhooks = 64

// readSettings keeps the parts of a client's write that can cause an outage. It takes a record whose Write is set.
func readSettings(e *audit.Event, r *record.Record) {
	if r.Actor.Controller != "" || e.Subresource != "" {
		return
	}
	var field string // A patch that changes the setting mentions this.
	switch r.Resource {
	case "services":
		field = "selector"
	case "deployments", "statefulsets", "daemonsets":
		field = "template"
	case "validatingwebhookconfigurations", "mutatingwebhookconfigurations":
		field = "webhooks"
	case "validatingadmissionpolicies", "validatingadmissionpolicybindings", "resourcequotas":
		field = "spec"
	case "namespaces":
		field = "pod-security.kubernetes.io/enforce"
	case "configmaps":
		if (incident.Ref{Resource: r.Resource, Namespace: e.Namespace, Name: e.Name}) == record.AWSAuth {
			r.Write.Settings = []record.Setting{{}}
		}
		return
	default:
		return
	}
	// A server-side apply is a patch that holds the whole object, with its kind.
	isDifference := e.Verb == "patch" && len(e.Request) > 0 && !hasKind(e.Request)
	if isDifference && !patches(e.Request, field) {
		return
	}
	var object configured
	if !decodeUncut(e, wholeObject(e), &object) {
		r.Write.Settings = []record.Setting{{IsChanged: isDifference}}
		return
	}
	r.Write.Settings = object.settings(field)
	for i := range r.Write.Settings {
		// A patch to a list of webhooks is usually a new certificate.
		r.Write.Settings[i].IsChanged = isDifference && field != "webhooks"
	}
	if field == "template" && len(e.Response) > 0 && object.Metadata.Generation == object.Status.ObservedGeneration {
		r.Write.Settings = nil // Its controller has seen this spec already.
	}
	if field == "template" && len(e.Response) > 0 && object.Status.isReady() {
		r.Sign = &record.Sign{Kind: record.WorkloadReported, Name: keepName(r.Name), IsReady: true}
	}
}

// patches reports whether a patch has a field. The copy of an object that kubectl keeps in an annotation has its quotes escaped.
func patches(patch audit.Body, field string) bool {
	isJSONPatch := patch[0] == '['
	return bytes.Contains(patch, []byte(`"`+field+`"`)) || isJSONPatch && bytes.Contains(patch, []byte(field[strings.LastIndexByte(field, '/')+1:]))
}

func hasKind(body audit.Body) bool {
	var object struct {
		Kind string `json:"kind"`
	}
	return mentions(body, `"kind"`) && body.Decode(&object) == nil && object.Kind != ""
}

// configured has the settings of any of the resources above.
type configured struct {
	Metadata struct {
		Generation int64 `json:"generation"`
		Labels     struct {
			PodSecurity string `json:"pod-security.kubernetes.io/enforce"`
		} `json:"labels"`
	} `json:"metadata"`
	Spec     json.RawMessage `json:"spec"`
	Status   workloadStatus  `json:"status"`
	Webhooks []struct {
		Name string `json:"name"`
		// These decide which pods it judges, and how. Its certificate is left out, since programs renew that.
		FailurePolicy, Rules, NamespaceSelector, ObjectSelector, MatchConditions json.RawMessage
		ClientConfig                                                             struct{ Service, URL json.RawMessage }
	} `json:"webhooks"`
}

func (c *configured) settings(field string) (settings []record.Setting) {
	var spec struct{ Selector, Template json.RawMessage }
	switch field {
	case "webhooks":
		for _, w := range c.Webhooks[:min(len(c.Webhooks), maxWebhooks)] {
			settings = append(settings, record.Setting{Webhook: keepName(w.Name), Print: record.PrintOf(
				w.FailurePolicy, w.Rules, w.NamespaceSelector, w.ObjectSelector, w.MatchConditions, w.ClientConfig.Service, w.ClientConfig.URL)})
		}
		return settings
	case "spec":
		return []record.Setting{{Print: record.PrintOf(c.Spec)}}
	case "selector", "template":
		if audit.Body(c.Spec).Decode(&spec) != nil {
			return []record.Setting{{}}
		}
		return []record.Setting{{Print: record.PrintOf(spec.Selector, spec.Template)}}
	}
	return []record.Setting{{Print: record.PrintOf([]byte(c.Metadata.Labels.PodSecurity))}}
}
