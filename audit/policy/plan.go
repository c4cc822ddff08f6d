package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/kube"
)

// Parts are what a policy is made from.
type Parts struct {
	Needs []Need
	// Caps are lines that come before the needs, and so hold some of their requests to a lower level.
	Caps []Need
	// Background are lines for the requests that are left when the needs have taken theirs.
	Background []Need
}

// Lines gives the smallest policy that meets the needs. The first line that fits decides, so they
// come in this order:
//
//  1. Credentials, at level Metadata if something needs them, and otherwise not at all. A Secret's
//     delete is at level Request, because only its options tell a dry run from a deletion.
//  2. The caps.
//  3. The needs, highest level first.
//  4. The background.
//  5. The broad needs, which would otherwise keep the background from asking for bodies.
func (p Parts) Lines() []Need {
	var ofCredentials, narrow, broad []Need
	for _, need := range p.Needs {
		if need.Background {
			continue
		}
		if credentials := credentialsIn(need); len(credentials) > 0 {
			line := need
			line.Resources, line.Level = credentials, Metadata
			if need.Level >= Request && slices.Contains(credentials, kube.Secrets) && OnlyDeletes(need.Verbs...) {
				line.Resources, line.Level = []kube.Resource{kube.Secrets}, Request
			}
			ofCredentials = append(ofCredentials, line)
		}
		if isBroad(need) {
			broad = append(broad, need)
		} else {
			narrow = append(narrow, need)
		}
	}
	// The background must not leave out what a broad need would have logged after it.
	background := slices.DeleteFunc(slices.Clone(p.Background), func(line Need) bool {
		return slices.ContainsFunc(broad, func(need Need) bool { return need.Wants(line) })
	})
	narrow = merge(narrow)
	broad = slices.DeleteFunc(merge(broad), func(need Need) bool { return coveredBy(narrow, need) })

	lines := append(merge(ofCredentials), Need{Rule: "Never the bodies of Secrets or tokens", Resources: Credentials})
	for _, line := range slices.Concat(p.Caps, narrow, background, broad) {
		if line.Resources != nil {
			line.Resources = slices.DeleteFunc(slices.Clone(line.Resources), isCredential)
			if len(line.Resources) == 0 {
				continue
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// OnlyDeletes reports whether requests with these verbs have no body but their options.
func OnlyDeletes(verbs ...string) bool {
	return includes([]string{"delete", "deletecollection"}, verbs)
}

// isBroad reports whether a need takes anyone's requests for any resource, without their bodies.
func isBroad(need Need) bool {
	return need.Level == Metadata && need.Resources == nil && need.Users == nil && need.Groups == nil
}

func isCredential(r kube.Resource) bool { return slices.Contains(Credentials, r) }

func credentialsIn(need Need) []kube.Resource {
	if need.Custom {
		return nil
	}
	if need.Resources == nil {
		return Credentials
	}
	return slices.DeleteFunc(slices.Clone(need.Resources), func(r kube.Resource) bool { return !isCredential(r) })
}

// merge joins needs that differ only in their rule and resources, and drops those that another
// covers. The highest level comes first.
func merge(needs []Need) []Need {
	var lines []Need
	for _, need := range needs {
		i := slices.IndexFunc(lines, func(line Need) bool {
			return line.Level == need.Level && slices.Equal(line.Namespaces, need.Namespaces) &&
				slices.Equal(line.Verbs, need.Verbs) && slices.Equal(line.Users, need.Users) && slices.Equal(line.Groups, need.Groups)
		})
		if i < 0 {
			lines = append(lines, need)
			continue
		}
		line := &lines[i]
		if !slices.Contains(strings.Split(line.Rule, ", "), need.Rule) {
			line.Rule += ", " + need.Rule
		}
		if line.Resources == nil || need.Resources == nil {
			line.Resources = nil
		} else {
			line.Resources = slices.Concat(line.Resources, need.Resources)
		}
	}
	slices.SortStableFunc(lines, func(a, b Need) int { return cmp.Compare(b.Level, a.Level) })
	for i := len(lines) - 1; i >= 0; i-- {
		if coveredBy(lines[:i], lines[i]) || coveredBy(lines[i+1:], lines[i]) {
			lines = slices.Delete(lines, i, i+1)
		}
	}
	return lines
}

func coveredBy(lines []Need, need Need) bool {
	return slices.ContainsFunc(lines, func(line Need) bool { return line.covers(need) })
}
