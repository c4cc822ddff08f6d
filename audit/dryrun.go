package audit

import (
	"bytes"
	"strings"
)

// IsDryRun reports whether a request changed nothing because it asked not to. A client can add
// ?dryRun= to any request, so that counts only where the apiserver honours it.
func IsDryRun(e *Event) bool {
	isDeletion := e.Verb == "delete" || e.Verb == "deletecollection" || e.Subresource == "eviction"
	if isDeletion && bodyAsksForDryRun(e.Request) {
		return true
	}
	return honoursDryRunQuery(e) && strings.Contains(e.RequestURI, "dryRun=") && e.Query().Get("dryRun") != ""
}

// bodyAsksForDryRun reads DeleteOptions, or an Eviction, which holds its options one level down.
func bodyAsksForDryRun(body Body) bool {
	// Most bodies do not hold the word, and searching is much faster than decoding.
	if !bytes.Contains(body, []byte("dryRun")) {
		return false
	}
	var options struct {
		DryRun     []string `json:"dryRun"`
		OfEviction *struct {
			DryRun []string `json:"dryRun"`
		} `json:"deleteOptions"`
	}
	if body.Decode(&options) != nil {
		return false
	}
	if options.OfEviction != nil {
		return len(options.OfEviction.DryRun) > 0
	}
	return len(options.DryRun) > 0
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
