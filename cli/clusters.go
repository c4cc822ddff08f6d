package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kubewitness/kubewitness/audit"
)

// maxLogClusters bounds the engines that one command runs.
const maxLogClusters = 1000

// clusterNames names the clusters in saved logs, from the providers' envelopes. The names depend
// on the order in which the clusters are met, so it is used from the goroutine that merges the files.
type clusterNames struct {
	// fixed, if set, is the name of every event's cluster, whatever its envelope says.
	fixed string
	// unnamed is the name for events whose envelope names no cluster. It is offlineCluster if empty.
	unnamed string
	known   []namedCluster
}

type namedCluster struct {
	audit.ManagedCluster
	name string
}

// of returns the name that a managed cluster goes by. Of two clusters with one name, the
// second gets a longer one, such as prod_us-east1_shop.
func (c *clusterNames) of(managed audit.ManagedCluster) (string, error) {
	if c.fixed != "" || managed.Name() == "" {
		return cmp.Or(c.fixed, c.unnamed, offlineCluster), nil
	}
	if name, ok := c.find(managed); ok {
		return name, nil
	}
	if len(c.known) == maxLogClusters {
		return "", fmt.Errorf("the logs hold more than %d clusters; give fewer files at a time", maxLogClusters)
	}
	name := managed.Name()
	if c.isTaken(name) {
		name = managed.LongName()
	}
	if c.isTaken(name) {
		name = name[:min(len(name), 58)] + "-" + strconv.Itoa(len(c.known)+1)
	}
	c.known = append(c.known, namedCluster{managed, name})
	return name, nil
}

// find returns the name that a managed cluster already has. Some kinds of export leave the account out, so
// a cluster without one is the same as one that has it.
func (c *clusterNames) find(managed audit.ManagedCluster) (string, bool) {
	for _, k := range c.known {
		sameAccount := k.Account == managed.Account || k.Account == "" || managed.Account == ""
		if k.Provider == managed.Provider && k.Cluster == managed.Cluster && k.Location == managed.Location && sameAccount {
			return k.name, true
		}
	}
	return "", false
}

func (c *clusterNames) isTaken(name string) bool {
	return slices.ContainsFunc(c.known, func(k namedCluster) bool { return k.name == name })
}
