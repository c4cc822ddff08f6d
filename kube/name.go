package kube

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/internal/text"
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

// Spellings are the usual names of a resource, in lower case: plural, singular and short, with and without the group.
func (r Resource) Spellings() []string {
	names := []string{r.Name, cmp.Or(strings.ToLower(r.Kind()), text.Singular(r.Name))}
	if short := r.row().shortName; short != "" {
		names = append(names, short)
	}
	if r.Group != "" {
		for _, name := range names {
			names = append(names, name+"."+r.Group)
		}
	}
	return names
}

// Mention is one way to read what a person has written for an object. Any part may be empty.
type Mention struct{ Resource, Namespace, Name string }

// ParseMention reads an object as kubectl or a timeline writes it: "web", "deployment.apps/web", "shop/web",
// "deployment shop/web" or "deployment web in shop". It gives the possible readings, the likeliest first.
func ParseMention(s string) []Mention {
	words := strings.Fields(strings.ReplaceAll(s, `"`, ""))
	var namespace string
	if n := len(words); n > 2 && (words[n-2] == "in" || words[n-2] == "-n") {
		words, namespace = words[:n-2], words[n-1]
	}
	switch parts := strings.Split(strings.Join(words, "/"), "/"); {
	case len(parts) == 2 && len(words) == 1 && namespace == "" && !strings.Contains(parts[0], "."):
		return []Mention{{Resource: parts[0], Name: parts[1]}, {Namespace: parts[0], Name: parts[1]}}
	case len(parts) == 2:
		return []Mention{{parts[0], namespace, parts[1]}}
	case len(parts) == 3:
		return []Mention{{parts[0], parts[1], parts[2]}}
	}
	return []Mention{{Namespace: namespace, Name: strings.Join(words, " ")}}
}
