package match

import (
	"bytes"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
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
	isChange := isDifference(e)
	if isChange && !patches(e.Request, field) {
		return
	}
	object := wholeObject(e)
	if !isUncut(e, object) {
		r.Write.Settings = []record.Setting{{IsChanged: isChange}}
		return
	}
	switch field {
	case "webhooks":
		r.Write.Settings = webhooksOf(object) // A patch to the list is no change by itself, since it is usually a new certificate.
	case "spec":
		r.Write.Settings = []record.Setting{{Print: printOf(object, "spec"), IsChanged: isChange}}
	case "selector", "template":
		r.Write.Settings = []record.Setting{{Print: printOf(object.At("spec"), "selector", "template"), IsChanged: isChange}}
	default:
		r.Write.Settings = []record.Setting{{Print: record.PrintOf([]byte(object.At("metadata", "labels", field).Text())), IsChanged: isChange}}
	}
	if field == "template" && len(e.Response) > 0 {
		if generation, observed := generationsOf(object); generation == observed {
			r.Write.Settings = nil // Its controller has seen this spec already.
		}
		if hasReadyPods(object.At("status")) {
			r.Sign = &record.Sign{Kind: record.WorkloadReported, Name: keepName(r.Name), IsReady: true}
		}
	}
}

// generationsOf gives the number of an object's spec, and that of the last spec that its controller has seen.
func generationsOf(object jsonview.Value) (generation, observed int64) {
	return object.At("metadata", "generation").Int(), object.At("status", "observedGeneration").Int()
}

// patches reports whether a patch has a field. The copy of an object that kubectl keeps in an annotation has its quotes escaped.
func patches(patch audit.Body, field string) bool {
	isJSONPatch := patch[0] == '['
	return bytes.Contains(patch, []byte(`"`+field+`"`)) || isJSONPatch && bytes.Contains(patch, []byte(field[strings.LastIndexByte(field, '/')+1:]))
}

func webhooksOf(configuration jsonview.Value) (settings []record.Setting) {
	for w := range configuration.At("webhooks").Items() {
		if len(settings) == maxWebhooks {
			break
		}
		// These decide which pods it judges, and how. Its certificate is left out, since programs renew that.
		parts := rawMembers(w, "failurePolicy", "rules", "namespaceSelector", "objectSelector", "matchConditions")
		parts = append(parts, rawMembers(w.At("clientConfig"), "service", "url")...)
		settings = append(settings, record.Setting{Webhook: keepName(w.At("name").Text()), Print: record.PrintOf(parts...)})
	}
	return settings
}

func printOf(object jsonview.Value, names ...string) record.Mark {
	return record.PrintOf(rawMembers(object, names...)...)
}

func rawMembers(object jsonview.Value, names ...string) (members [][]byte) {
	for _, name := range names {
		members = append(members, object.At(name).Raw())
	}
	return members
}
