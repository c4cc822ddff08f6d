package audit

import (
	"net/url"
	"strings"
)

// Query gives the request's query parameters. Like the apiserver, it keeps the pairs that parse.
func (e *Event) Query() url.Values {
	_, raw, _ := strings.Cut(e.RequestURI, "?")
	values, _ := url.ParseQuery(raw)
	return values
}

// UnknownSelector stands for a selector that the log would not show. It is not a valid selector.
const UnknownSelector = "(not logged)"

// Selector gives the request's label and field selectors, joined by a comma.
func (e *Event) Selector() string {
	if e.QueryUnknown && (e.Verb == "deletecollection" || e.Verb == "list" || e.Verb == "watch") {
		return UnknownSelector
	}
	labels, fields := e.Selectors()
	if labels == "" && fields == "" {
		return ""
	}
	return strings.Trim(strings.TrimSpace(labels)+","+strings.TrimSpace(fields), ",")
}

// Selectors gives the selectors in the request's query.
func (e *Event) Selectors() (labels, fields string) {
	// A name in a query may have escapes too.
	if _, raw, _ := strings.Cut(e.RequestURI, "?"); !strings.Contains(raw, "Selector=") && !strings.Contains(raw, "%") {
		return "", ""
	}
	query := e.Query()
	return query.Get("labelSelector"), query.Get("fieldSelector")
}

// SetTargetFromURI sets what an objectRef would, from the request's URI, by the apiserver's rules:
// /api/VERSION or /apis/GROUP/VERSION, then [/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]].
func SetTargetFromURI(e *Event) {
	path, _, _ := strings.Cut(e.RequestURI, "?")
	if strings.Contains(path, "%") { // Searching is much quicker than unescaping.
		if plain, err := url.PathUnescape(path); err == nil {
			path = plain
		}
	}
	path = strings.Trim(path, "/")
	next := func() (segment string) {
		segment, path, _ = strings.Cut(path, "/")
		return segment
	}
	var group, namespace string
	switch next() {
	case "api":
	case "apis":
		group = next()
	default:
		return
	}
	next() // the version
	resource := next()
	if resource == "watch" || resource == "proxy" {
		resource = next()
	}
	name, subresource := next(), next()
	if resource == "namespaces" {
		namespace = name
		if subresource != "" && subresource != "status" && subresource != "finalize" {
			resource, name, subresource = subresource, next(), next()
		}
	}
	if resource != "" {
		e.Group, e.Resource, e.Subresource, e.Namespace, e.Name = group, resource, subresource, namespace, name
	}
}
