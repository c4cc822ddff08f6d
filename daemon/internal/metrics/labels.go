package metrics

import (
	"strings"
	"unique"

	"github.com/kubewitness/kubewitness/internal/text"
)

const (
	maxLabelBytes = 160 // fits the longest namespace and a service account of ordinary length
	// Each table of a labelCache holds this many texts, of at most this length.
	maxCached, maxCachedBytes = 2048, 512
)

// labelValue is a label's text, which all the series of all clusters that have it share.
type labelValue = unique.Handle[string]

// other stands for the values that are past a limit.
var other = unique.Make("other")

func label(value string) string { return text.Cut(text.Plain(value), maxLabelBytes) }

// labelCache has the labels of recent texts. Nearly every deletion repeats the texts of earlier ones,
// and to clean them again would cost far more than to count it.
type labelCache struct{ plain, agents map[string]labelValue }

func newLabelCache() *labelCache {
	return &labelCache{plain: map[string]labelValue{}, agents: map[string]labelValue{}}
}

func (c *labelCache) of(value string) labelValue { return cachedLabel(c.plain, value, label) }

func (c *labelCache) ofAgent(agent string) labelValue {
	return cachedLabel(c.agents, agent, func(agent string) string { return label(product(agent)) })
}

// cachedLabel empties a table that is full, which then fills again with the texts that are still in use.
func cachedLabel(table map[string]labelValue, value string, clean func(string) string) labelValue {
	if known, found := table[value]; found {
		return known
	}
	made := unique.Make(clean(value))
	if len(value) <= maxCachedBytes {
		if len(table) >= maxCached {
			clear(table)
		}
		table[strings.Clone(value)] = made
	}
	return made
}

// product drops the version, platform and commit from a user agent, so that an upgrade starts no
// new series. It keeps the suffix by which client-go programs tell their controllers apart:
// "manager/v1.2 (linux/amd64) kubernetes/abc1234/cleaner" is "manager/cleaner".
func product(agent string) string {
	name := strings.TrimSpace(agent)
	if end := strings.IndexAny(name, "/ "); end >= 0 {
		name = name[:end]
	}
	name = strings.TrimSuffix(name, ".exe")
	_, commit, _ := strings.Cut(agent, " kubernetes/")
	if _, suffix, _ := strings.Cut(commit, "/"); suffix != "" {
		return name + "/" + suffix[strings.LastIndexByte(suffix, ':')+1:]
	}
	return name
}
