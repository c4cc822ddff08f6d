package kube

import (
	"regexp"
	"slices"
	"strings"
)

// Name is a resource as a person names it to kubectl, such as "deploy" or "ingresses.networking".
// The zero Name matches every resource.
type Name struct {
	plurals []string // what the word may stand for
	group   string
}

var versionPrefix = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// ParseName reads a resource's plural, kind or short name, with or without a version and a group.
// A custom resource's short names are known only to its cluster.
func ParseName(name string) Name {
	word, group, _ := strings.Cut(strings.ToLower(name), ".")
	if word == "" {
		return Name{}
	}
	plurals := []string{word, word + "s", word + "es"}
	if stem, ok := strings.CutSuffix(word, "y"); ok {
		plurals = append(plurals, stem+"ies")
	}
	for plural, r := range table {
		if r.shortName == word || word == "crds" && r.shortName == "crd" {
			plurals = append(plurals, plural)
		}
	}
	return Name{plurals, versionPrefix.ReplaceAllString(group, "")}
}

// Matches reports whether the name stands for a resource. Like kubectl, it takes the first labels of a group for the whole.
func (n Name) Matches(group, resource string) bool {
	if rest, ok := strings.CutPrefix(group, n.group); n.group != "" && (!ok || rest != "" && rest[0] != '.') {
		return false
	}
	return n.plurals == nil || slices.Contains(n.plurals, resource)
}
