package unwrap

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/audit/internal/jsonwalk"
)

// envelope has the members in which a provider names a cluster. They are read only from wrappers
// and from a provider's own form of an event, where no client of the cluster can write.
type envelope struct {
	// CloudWatch's log group, as a subscription, Vector and Logs Insights name it.
	LogGroup       string `json:"logGroup"`
	VectorLogGroup string `json:"log_group"`
	InsightsLog    string `json:"@log"`
	Owner          string `json:"owner"`

	// Azure's resource ID, as diagnostic settings and Log Analytics name it.
	ResourceID       string `json:"resourceId"`
	TableResourceID  string `json:"_ResourceId"`
	LegacyResourceID string `json:"ResourceId"`

	// Cloud Logging's monitored resource.
	Resource struct {
		Labels struct {
			Cluster  string `json:"cluster_name"`
			Location string `json:"location"`
			Project  string `json:"project_id"`
		} `json:"labels"`
	} `json:"resource"`
}

// isClusterMember reports whether name is one of envelope's members.
func isClusterMember(name string) bool {
	return slices.Contains([]string{"logGroup", "log_group", "@log", "owner", "resourceId", "_ResourceId", "ResourceId", "resource"}, name)
}

var (
	// Logs Insights puts the account before the group: 123456789012:/aws/eks/prod/cluster.
	eksLogGroup   = regexp.MustCompile(`\A(?:(\d+):)?/aws/eks/([^/]+)/cluster\z`)
	aksResourceID = regexp.MustCompile(`\A/subscriptions/([^/]+)/resourcegroups/([^/]+)/providers/microsoft\.containerservice/managedclusters/([^/]+)\z`)
)

// managedCluster returns the cluster that the envelope names, or nil.
func (e *envelope) managedCluster() *audit.ManagedCluster {
	if labels := e.Resource.Labels; labels.Cluster != "" {
		return &audit.ManagedCluster{Provider: audit.GKE, Account: labels.Project, Location: labels.Location, Cluster: labels.Cluster}
	}
	if group := cmp.Or(e.LogGroup, e.VectorLogGroup, e.InsightsLog); group != "" {
		if m := eksLogGroup.FindStringSubmatch(group); m != nil {
			return &audit.ManagedCluster{Provider: audit.EKS, Account: cmp.Or(m[1], e.Owner), Cluster: m[2]}
		}
	}
	if id := cmp.Or(e.ResourceID, e.TableResourceID, e.LegacyResourceID); id != "" {
		// Azure's names ignore case, and its logs write one cluster's name in either.
		if m := aksResourceID.FindStringSubmatch(strings.ToLower(id)); m != nil {
			return &audit.ManagedCluster{Provider: audit.AKS, Account: m[1], Location: m[2], Cluster: m[3]}
		}
	}
	return nil
}

// readMember reads one of the envelope's members from a large object.
func (e *envelope) readMember(walk *jsonwalk.Decoder, name string) error {
	value, err := takeIfSmall(walk)
	if value != nil {
		jsonwalk.UnmarshalLenient(slices.Concat(jsonwalk.AppendName([]byte("{"), name), value, []byte("}")), e)
	}
	return err
}

// insightsCluster returns the cluster that a row of Logs Insights' results names, or nil. A row is
// an array such as [{"field":"@log","value":"…"},{"field":"@message","value":"…"}].
func insightsCluster(array []byte) *audit.ManagedCluster {
	if !bytes.Contains(array, []byte(`"@log"`)) {
		return nil
	}
	var row []struct {
		Field string `json:"field"`
		Value string `json:"value"`
	}
	jsonwalk.UnmarshalLenient(array, &row)
	for _, cell := range row {
		if cell.Field == "@log" {
			return (&envelope{InsightsLog: cell.Value}).managedCluster()
		}
	}
	return nil
}
