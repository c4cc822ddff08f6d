package audit

import "strings"

// The providers whose envelopes name a cluster.
const (
	EKS = "eks"
	GKE = "gke"
	AKS = "aks"
)

// ManagedCluster is a cluster at EKS, GKE or AKS, as its provider's envelope names it. Two clusters may have the
// same name, and differ only in their account or location.
type ManagedCluster struct {
	Provider string // "eks", "gke" or "aks"
	Account  string // the AWS account, Google Cloud project or Azure subscription, if it is given
	Location string // GKE's region or zone, or AKS's resource group
	Cluster  string
}

const maxClusterName = 63

// Name gives the cluster's name in a form that kubewitness allows, or "" for the zero ManagedCluster.
func (o ManagedCluster) Name() string { return clusterName(o.Cluster) }

// LongName is Name with the location and the account, which tells clusters of one name apart.
func (o ManagedCluster) LongName() string {
	name := o.Cluster
	for _, part := range []string{o.Location, o.Account} {
		if part != "" {
			name += "_" + part
		}
	}
	return clusterName(name)
}

// clusterName replaces the characters that cannot stand in a URL or a NATS subject.
func clusterName(s string) string {
	name := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' {
			return c
		}
		return '-'
	}, s)
	name = strings.TrimLeft(name, "-_")
	return name[:min(len(name), maxClusterName)]
}
