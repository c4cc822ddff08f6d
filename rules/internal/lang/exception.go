package lang

import (
	"fmt"
	"strings"

	"github.com/kubewitness/kubewitness/audit"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/rules/alert"
	"github.com/kubewitness/kubewitness/rules/internal/facts"
)

// CheckException gives the first mistake in an exception, or an empty message if it has none. The
// path leads from the exception to the mistake, as in ".upTo".
func CheckException(e alert.Exception) (path, message string) {
	if len(e.Users)+len(e.Resources)+len(e.Namespaces)+len(e.NamespaceLabels)+len(e.NamespaceAnnotations) == 0 {
		return "", "give users, resources or namespaces: this would except everything"
	}
	if e.UpTo < 0 || e.UpTo > MaxCount {
		return ".upTo", fmt.Sprintf("want from 1 to %d, or leave it out for no ceiling", MaxCount)
	}
	for i, name := range e.Resources {
		if _, err := ParseResource(name); err != nil && !strings.Contains(name, "*") {
			return fmt.Sprintf(".resources[%d]", i), err.Error()
		}
	}
	return "", ""
}

// Excepted gives the exception with the highest ceiling among those that cover an observation, or nil.
func (r *Rule) Excepted(o *facts.Observation) *alert.Exception {
	var best *alert.Exception
	for i := range r.Exceptions {
		e := &r.Exceptions[i]
		if covers(e, o) && (best == nil || allowsMore(e, best)) {
			best = e
		}
	}
	return best
}

// allowsMore reports whether a has a higher ceiling than b. A ceiling of zero means that there is none.
func allowsMore(a, b *alert.Exception) bool {
	return b.UpTo > 0 && (a.UpTo == 0 || a.UpTo > b.UpTo)
}

func covers(e *alert.Exception, o *facts.Observation) bool {
	// When a whole collection goes and the log does not list it, nothing shows that it stayed under a ceiling.
	if r := o.RoutineRequest(); e.UpTo > 0 && o.Unlisted() && (r.Wholesale() || r.Selector == audit.UnknownSelector) {
		return false
	}
	return (text.GlobAny(e.Users, o.Instigator().Actor.User) || text.GlobAny(e.Users, o.Origin().Actor.User)) &&
		text.GlobAny(e.Namespaces, o.Request.Namespace) &&
		text.GlobLabels(e.NamespaceLabels, o.OfNamespace().Labels) &&
		text.GlobLabels(e.NamespaceAnnotations, o.OfNamespace().Annotations) &&
		namesResource(e.Resources, o)
}

// namesResource reports whether a pattern names the observation's resource: bare, with its group, or
// with its subresource.
func namesResource(patterns []string, o *facts.Observation) bool {
	return text.GlobAny(patterns, o.Resource) ||
		text.GlobAny(patterns, o.Resource+"."+o.Request.Group) ||
		text.GlobAny(patterns, o.Resource+"/"+o.Request.Subresource)
}
