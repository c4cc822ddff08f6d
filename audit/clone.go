package audit

import (
	"bytes"
	"strings"
)

// Clone returns a copy of e that stays valid after the call that handed e over.
func Clone(e *Event) *Event {
	c := *e
	for _, s := range []*string{
		&c.Stage, &c.Verb, &c.Group, &c.Resource, &c.Subresource, &c.Username, &c.Level, &c.AuditID, &c.RequestURI,
		&c.Impersonated, &c.SourceIP, &c.UserAgent, &c.Namespace, &c.Name, &c.StatusUID, &c.StatusMessage,
	} {
		*s = strings.Clone(*s)
	}
	c.Annotations, c.Request, c.Response = bytes.Clone(e.Annotations), bytes.Clone(e.Request), bytes.Clone(e.Response)
	c.Views = nil
	// The other fields are decoded into new memory, which is shared but never overwritten.
	return &c
}
