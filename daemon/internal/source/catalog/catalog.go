// Package catalog turns the config's sources into things that can be run or checked. It is the one
// place that knows every kind of source.
package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/audit/policy"
	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/cloudwatch"
	"github.com/kubewitness/kubewitness/daemon/internal/source/kafka"
	"github.com/kubewitness/kubewitness/daemon/internal/source/logfile"
	"github.com/kubewitness/kubewitness/daemon/internal/source/pubsub"
)

// Entry is one source that the daemon fetches from. It has a lease and a position of its own.
type Entry struct {
	// Name is the source's name in the config. Each cluster of a CloudWatch source is an entry of
	// its own, named SOURCE/CLUSTER, so that one that fails holds up no other.
	Name string
	// Kind is stored with the position, so it must not change from one release to the next.
	Kind     string
	Settings config.Source
	Source   source.Source
	// Local is true if each machine has its own data to read under this name.
	Local bool
}

// List makes the entries, in order of name, and connects to nothing. It leaves out Firehose, which
// calls the daemon. needs gives what the rules in force must see.
func List(sources map[string]config.Source, needs func() []policy.Need) []Entry {
	var entries []Entry
	var accounts cloudwatch.Accounts
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		settings := sources[name]
		add := func(kind string, s source.Source) {
			local := settings.Files != nil && !settings.Files.Shared
			entries = append(entries, Entry{Name: name, Kind: kind, Settings: settings, Source: s, Local: local})
		}
		switch {
		case settings.Files != nil:
			add("files", logfile.New(*settings.Files))
		case settings.PubSub != nil:
			add("pubsub", pubsub.New(*settings.PubSub))
		case settings.EventHubs != nil:
			add("eventHubs", kafka.NewEventHub(*settings.EventHubs))
		case settings.Kafka != nil:
			add("kafka", kafka.New(*settings.Kafka))
		case settings.CloudWatch != nil:
			account := accounts.Add(*settings.CloudWatch)
			for _, cluster := range settings.CloudWatch.Clusters {
				// CloudWatch's answers have no envelope, so the cluster is the one that was asked for.
				own := settings
				own.Cluster = cmp.Or(settings.Cluster, cluster)
				entries = append(entries, Entry{Name: name + "/" + cluster, Kind: "cloudwatch", Settings: own, Source: account.Cluster(cluster, needs)})
			}
		}
	}
	return entries
}
