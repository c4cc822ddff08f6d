package facts

import (
	"time"

	"github.com/kubewitness/kubewitness/rules/alert"
)

// Write is one request by which a person or a program changed something. It holds names, never a body.
type Write struct {
	Time    time.Time
	AuditID string
	Actor   alert.Actor // without Count
	// Verb is create, update, patch, delete, deletecollection or evict.
	Verb        string
	Group       string
	Resource    string // the plural, without its group
	Subresource string
	Namespace   string // empty for a cluster-scoped object, a namespace included
	Name        string
}
