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
	known   []namedOrigin
}

type namedOrigin struct {
	audit.Origin
	name string
}

// of returns the name of the cluster that an origin stands for. Of two clusters with one name, the
// second gets a longer one, such as prod_us-east1_shop.
func (c *clusterNames) of(origin audit.Origin) (string, error) {
	if c.fixed != "" || origin.Name() == "" {
		return cmp.Or(c.fixed, c.unnamed, offlineCluster), nil
	}
	if name, ok := c.find(origin); ok {
		return name, nil
	}
	if len(c.known) == maxLogClusters {
		return "", fmt.Errorf("the logs hold more than %d clusters; give fewer files at a time", maxLogClusters)
	}
	name := origin.Name()
	if c.isTaken(name) {
		name = origin.LongName()
	}
	if c.isTaken(name) {
		name = name[:min(len(name), 58)] + "-" + strconv.Itoa(len(c.known)+1)
	}
	c.known = append(c.known, namedOrigin{origin, name})
	return name, nil
}

// find returns the name that an origin already has. Some kinds of export leave the account out, so
// an origin without one is the same cluster as one that has it.
func (c *clusterNames) find(origin audit.Origin) (string, bool) {
	for _, k := range c.known {
		sameAccount := k.Account == origin.Account || k.Account == "" || origin.Account == ""
		if k.Provider == origin.Provider && k.Cluster == origin.Cluster && k.Location == origin.Location && sameAccount {
			return k.name, true
		}
	}
	return "", false
}

func (c *clusterNames) isTaken(name string) bool {
	return slices.ContainsFunc(c.known, func(k namedOrigin) bool { return k.name == name })
}
