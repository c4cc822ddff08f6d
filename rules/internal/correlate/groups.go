package correlate

import (
	"cmp"
	"slices"
)

// groups lists a rule's firing alerts by their group, earliest first. With thousands of namespaces
// stuck on one blocker, a new alert can then find the earliest without looking at them all.
//
// It goes by each episode's latest revision, so an episode must be removed before that or its group
// changes, and added again afterwards.
type groups map[string][]*episode

func (g *groups) add(e *episode) {
	if e.group == "" || e.published.Revision == 0 || !e.published.EndsAt.IsZero() {
		return
	}
	if *g == nil {
		*g = groups{}
	}
	members := (*g)[e.group]
	i, _ := slices.BinarySearchFunc(members, e, byPublishedStart)
	(*g)[e.group] = slices.Insert(members, i, e)
}

func (g *groups) remove(e *episode) {
	members := (*g)[e.group]
	i, found := slices.BinarySearchFunc(members, e, byPublishedStart)
	switch {
	case !found:
	case len(members) == 1:
		delete(*g, e.group)
	default:
		(*g)[e.group] = slices.Delete(members, i, i+1)
	}
}

// oldest gives the earliest alert in a group that still fires, or nil.
func (g *groups) oldest(group string) *episode {
	for _, e := range (*g)[group] {
		if e.key.firing() == e {
			return e
		}
	}
	return nil
}

func byPublishedStart(a, b *episode) int {
	return cmp.Or(a.published.StartsAt.Compare(b.published.StartsAt), cmp.Compare(a.id, b.id))
}
