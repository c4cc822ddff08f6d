// Package catalog turns the config's sources into things that can be run or checked. It is the one
// place that knows every kind of source.
package catalog

import (
	"maps"
	"slices"

	"github.com/kubewitness/kubewitness/config"
	"github.com/kubewitness/kubewitness/daemon/internal/source"
	"github.com/kubewitness/kubewitness/daemon/internal/source/logfile"
	"github.com/kubewitness/kubewitness/internal/product/policy"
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
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		settings := sources[name]
		add := func(kind string, s source.Source) {
			local := settings.Files != nil && !settings.Files.Shared
			entries = append(entries, Entry{Name: name, Kind: kind, Settings: settings, Source: s, Local: local})
		}
		switch {
		case settings.Files != nil:
			add("files", logfile.New(*settings.Files))
		}
	}
	return entries
}
