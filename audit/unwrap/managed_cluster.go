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
	// named is the first cluster that a member names. Its strings are its own.
	named *audit.ManagedCluster
	owner string // the account, in a CloudWatch subscription
}

// isEnvelopeMember asks set, so that the names are listed once.
func isEnvelopeMember(name string) bool { return new(envelope).set(name, jsonview.Value{}) }

// set takes in a member, and reports whether an envelope has one of that name.
func (e *envelope) set(name string, value jsonview.Value) bool {
	switch name {
	case "logGroup", "log_group", "@log": // CloudWatch's, as a subscription, Vector and Logs Insights name it
		e.named = cmp.Or(e.named, eksCluster(value.Text()))
	case "resourceId", "_ResourceId", "ResourceId": // Azure's, as diagnostic settings and Log Analytics name it
		e.named = cmp.Or(e.named, aksCluster(value.Text()))
	case "resource": // Cloud Logging's
		e.named = cmp.Or(e.named, gkeCluster(value.At("labels")))
	case "owner":
		e.owner = strings.Clone(value.Text())
	default:
		return false
	}
	return true
}

var (
	// Logs Insights puts the account before the group: 123456789012:/aws/eks/prod/cluster.
	eksLogGroup   = regexp.MustCompile(`\A(?:(\d+):)?/aws/eks/([^/]+)/cluster\z`)
	aksResourceID = regexp.MustCompile(`\A/subscriptions/([^/]+)/resourcegroups/([^/]+)/providers/microsoft\.containerservice/managedclusters/([^/]+)\z`)
)

// managedCluster returns the cluster that the envelope names, or nil.
func (e *envelope) managedCluster() *audit.ManagedCluster {
	if c := e.named; c != nil && c.Provider == audit.EKS && c.Account == "" {
		return &audit.ManagedCluster{Provider: audit.EKS, Account: e.owner, Cluster: c.Cluster}
	}
	return e.named
}

func eksCluster(logGroup string) *audit.ManagedCluster {
	if m := eksLogGroup.FindStringSubmatch(strings.Clone(logGroup)); m != nil {
		return &audit.ManagedCluster{Provider: audit.EKS, Account: m[1], Cluster: m[2]}
	}
	return nil
}

func aksCluster(resourceID string) *audit.ManagedCluster {
	// Azure's names ignore case, and its logs write one cluster's name in either.
	if m := aksResourceID.FindStringSubmatch(strings.Clone(strings.ToLower(resourceID))); m != nil {
		return &audit.ManagedCluster{Provider: audit.AKS, Account: m[1], Location: m[2], Cluster: m[3]}
	}
	return nil
}

func gkeCluster(labels jsonview.Value) *audit.ManagedCluster {
	label := func(name string) string { return strings.Clone(labels.At(name).Text()) }
	if cluster := label("cluster_name"); cluster != "" {
		return &audit.ManagedCluster{Provider: audit.GKE, Account: label("project_id"), Location: label("location"), Cluster: cluster}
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
			return eksCluster(cell.At("value").Text())
		}
	}
	return nil
}
