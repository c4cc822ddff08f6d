package unwrap

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/jsonview"
)

// envelope has the members in which a provider names a cluster. They are read only from wrappers
// and from a provider's own form of an event, where no client of the cluster can write.
type envelope struct {
	logGroup, owner jsonview.Value // CloudWatch's
	resourceID      jsonview.Value // Azure's
	resource        jsonview.Value // Cloud Logging's
}

// member gives the place for a member of this name, or nil if it is none of an envelope's.
func (e *envelope) member(name string) *jsonview.Value {
	switch name {
	case "logGroup", "log_group", "@log": // as a subscription, Vector and Logs Insights name it
		return &e.logGroup
	case "owner":
		return &e.owner
	case "resourceId", "_ResourceId", "ResourceId": // as diagnostic settings and Log Analytics name it
		return &e.resourceID
	case "resource":
		return &e.resource
	}
	return nil
}

// set keeps a member if it is one of an envelope's. Of two that share a place, the first with any text counts.
func (e *envelope) set(name string, value jsonview.Value) {
	if place := e.member(name); place != nil && place.Text() == "" {
		*place = value
	}
}

var (
	// Logs Insights puts the account before the group: 123456789012:/aws/eks/prod/cluster.
	eksLogGroup   = regexp.MustCompile(`\A(?:(\d+):)?/aws/eks/([^/]+)/cluster\z`)
	aksResourceID = regexp.MustCompile(`\A/subscriptions/([^/]+)/resourcegroups/([^/]+)/providers/microsoft\.containerservice/managedclusters/([^/]+)\z`)
)

// managedCluster returns the cluster that the envelope names, or nil. Its strings are its own.
func (e *envelope) managedCluster() *audit.ManagedCluster {
	labels := e.resource.At("labels")
	label := func(name string) string { return strings.Clone(labels.At(name).Text()) }
	if cluster := label("cluster_name"); cluster != "" {
		return &audit.ManagedCluster{Provider: audit.GKE, Account: label("project_id"), Location: label("location"), Cluster: cluster}
	}
	if m := eksLogGroup.FindStringSubmatch(strings.Clone(e.logGroup.Text())); m != nil {
		return &audit.ManagedCluster{Provider: audit.EKS, Account: cmp.Or(m[1], strings.Clone(e.owner.Text())), Cluster: m[2]}
	}
	// Azure's names ignore case, and its logs write one cluster's name in either.
	if m := aksResourceID.FindStringSubmatch(strings.Clone(strings.ToLower(e.resourceID.Text()))); m != nil {
		return &audit.ManagedCluster{Provider: audit.AKS, Account: m[1], Location: m[2], Cluster: m[3]}
	}
	return nil
}

// insightsCluster returns the cluster that a row of Logs Insights' results names, or nil. A row is
// an array such as [{"field":"@log","value":"…"},{"field":"@message","value":"…"}].
func insightsCluster(row jsonview.Value) *audit.ManagedCluster {
	if !bytes.Contains(row.Raw(), []byte(`"@log"`)) {
		return nil
	}
	for cell := range row.Items() {
		if cell.At("field").Text() == "@log" {
			return (&envelope{logGroup: cell.At("value")}).managedCluster()
		}
	}
	return nil
}
