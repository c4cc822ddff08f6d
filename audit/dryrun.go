package audit

import (
	"strings"

	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// IsDryRun reports whether a request changed nothing because it asked not to. A client can add
// ?dryRun= to any request, so that counts only where the apiserver honours it.
func IsDryRun(e *Event) bool {
	isDeletion := e.Verb == "delete" || e.Verb == "deletecollection" || e.Subresource == "eviction"
	if isDeletion && DeleteOptions(e).At("dryRun").Len() > 0 {
		return true
	}
	return honoursDryRunQuery(e) && strings.Contains(e.RequestURI, "dryRun=") && e.Query().Get("dryRun") != ""
}

// DeleteOptions gives the options in a deletion's body. An Eviction holds them one level down.
func DeleteOptions(e *Event) jsonview.Value {
	body := e.View(e.Request)
	if options := body.At("deleteOptions"); options.IsObject() {
		return options
	}
	return body
}

func honoursDryRunQuery(e *Event) bool {
	switch e.Subresource {
	case "exec", "attach", "portforward", "proxy":
		return false
	}
	switch e.Verb {
	case "create", "update", "patch":
		return true
	case "delete", "deletecollection":
		return len(e.Request) == 0 // A DELETE with a body ignores the options in its query.
	}
	return false
}
