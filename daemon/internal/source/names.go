package source

import (
	"cmp"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
)

// maxNames bounds the names that a source's bookmark remembers. A further name goes to every cluster that has it.
const maxNames = 1000

// namesake is what tells a cluster from others of its name. A part is empty if no envelope has given it.
type namesake struct {
	Account  string `json:"account,omitempty"`
	Location string `json:"location,omitempty"`
}

// nameOf gives a cluster its own name, unless the source has met another cluster of that name
// before. Their events must not be added up, so the later one gets its long name.
func (f *Feed) nameOf(managed audit.ManagedCluster) string {
	const maxPart = 100
	name := managed.Name()
	met := namesake{managed.Account[:min(len(managed.Account), maxPart)], managed.Location[:min(len(managed.Location), maxPart)]}
	f.mu.Lock()
	defer f.mu.Unlock()
	first, known := f.bookmark.Clusters[name]
	if differ(first.Account, met.Account) || differ(first.Location, met.Location) {
		return managed.LongName()
	}
	if f.bookmark.Clusters == nil {
		f.bookmark.Clusters = map[string]namesake{}
	}
	if known || len(f.bookmark.Clusters) < maxNames {
		f.bookmark.Clusters[name] = namesake{cmp.Or(first.Account, met.Account), cmp.Or(first.Location, met.Location)}
	}
	return name
}

func differ(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }
