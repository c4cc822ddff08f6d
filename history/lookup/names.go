package lookup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kubewitness/kubewitness/api"
	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/history/actions"
	"github.com/kubewitness/kubewitness/internal/text"
	"github.com/kubewitness/kubewitness/kube"
)

// Names are what a question can ask about. It is the answer to GET /api/v1/names. Each list is in order.
type Names struct {
	Clusters []string `json:"clusters"`
	Rules    []string `json:"rules"`
	// Resources are some that have been seen, named as in an incident. History may hold others.
	Resources []string `json:"resources"`
}

// NamesIn gives the names in a source's incidents, together with those of known.
func NamesIn(ctx context.Context, source Source, known Names) (Names, error) {
	all, err := source.FindIncidents(ctx, func(*Summary) bool { return true })
	gather := func(first []string, of func(*Summary) []string) []string {
		names := map[string]bool{}
		add := func(list []string) {
			for _, name := range list {
				names[name] = true
			}
		}
		add(first)
		for _, s := range all {
			add(of(s))
		}
		return append([]string{}, slices.Sorted(maps.Keys(names))...)
	}
	return Names{
		Clusters:  gather(known.Clusters, func(s *Summary) []string { return []string{s.Cluster} }),
		Rules:     gather(known.Rules, func(s *Summary) []string { return s.Rules }),
		Resources: gather(known.Resources, func(s *Summary) []string { return s.Resources }),
	}, err
}

// Names asks the daemon for its names.
func (r Remote) Names(ctx context.Context) (Names, error) { return get[Names](ctx, r, "names", nil) }

// CheckCluster fails for a cluster that is not known. It lets a pattern pass, since that may be meant for clusters to come.
func (n Names) CheckCluster(name string) error { return check("cluster", name, n.Clusters) }

// CheckRule is CheckCluster for a rule.
func (n Names) CheckRule(name string) error { return check("rule", name, n.Rules) }

func check(what, name string, known []string) error {
	if name == "" || len(known) == 0 || strings.Contains(name, "*") || slices.Contains(known, name) {
		return nil
	}
	return NotFound("no %s is called %q; did you mean %s?", what, name, text.Nearest(name, known))
}

// Checked is a Reader that will not let a misspelt cluster, rule or kind pass for "nothing happened". It looks at
// the names only after an empty answer, so a question that finds something costs no more.
type Checked struct {
	Reader
	Names func(context.Context) (Names, error)
}

// subject is what a question is about. Any part may be empty.
type subject struct{ cluster, rule, resource string }

// Incidents implements Reader.
func (c Checked) Incidents(ctx context.Context, q IncidentQuery) (IncidentList, error) {
	list, err := c.Reader.Incidents(ctx, q)
	return list, c.explain(ctx, err, len(list.Incidents), subject{cluster: q.Cluster, rule: q.Rule})
}

// Deletions implements Reader.
func (c Checked) Deletions(ctx context.Context, q history.Query) (history.Answer, error) {
	answer, err := c.Reader.Deletions(ctx, q)
	return answer, c.explain(ctx, err, len(answer.Deletions), subject{cluster: q.Cluster, resource: q.Resource})
}

// Activity implements Reader.
func (c Checked) Activity(ctx context.Context, q history.Query) (history.Activity, error) {
	activity, err := c.Reader.Activity(ctx, q)
	return activity, c.explain(ctx, err, len(activity.Writes), subject{cluster: q.Cluster, resource: q.Resource})
}

// Alerts implements Reader.
func (c Checked) Alerts(ctx context.Context, q AlertQuery) (api.AlertList, error) {
	list, err := c.Reader.Alerts(ctx, q)
	return list, c.explain(ctx, err, len(list.Alerts), subject{cluster: q.Cluster, rule: q.Rule})
}

// Actions implements Reader.
func (c Checked) Actions(ctx context.Context, q actions.Query) (actions.List, error) {
	list, err := c.Reader.Actions(ctx, q)
	// Actions that are about no incident come with those of any cluster.
	ofIncidents := slices.DeleteFunc(slices.Clone(list.Actions), func(e actions.Entry) bool { return e.Incident == "" })
	return list, c.explain(ctx, err, len(ofIncidents), subject{cluster: q.Cluster})
}

// explain passes on a question's error, or else says which unknown name has left its answer empty.
func (c Checked) explain(ctx context.Context, err error, found int, about subject) error {
	if err != nil || found > 0 || about == (subject{}) {
		return err
	}
	names, err := c.Names(ctx)
	if err != nil {
		return nil //nolint:nilerr // An older daemon has no names, and its answer still stands.
	}
	return cmp.Or(names.CheckCluster(about.cluster), names.CheckRule(about.rule), c.checkResource(ctx, about.resource, names.Resources))
}

// checkResource accepts Kubernetes' own resources, and any custom one that was ever written or deleted.
func (c Checked) checkResource(ctx context.Context, resource string, seen []string) error {
	known := kube.BuiltIns()
	for _, name := range seen {
		known = append(known, kube.ParseQualified(name))
	}
	asked := kube.ParseName(resource)
	if slices.ContainsFunc(known, func(r kube.Resource) bool { return asked.Matches(r.Group, r.Name) }) {
		return nil
	}
	ever := history.Query{Resource: resource, Limit: 1}
	if activity, err := c.Reader.Activity(ctx, ever); err != nil || len(activity.Writes) > 0 {
		return err
	}
	if answer, err := c.Reader.Deletions(ctx, ever); err != nil || len(answer.Deletions) > 0 {
		return err
	}
	var spellings []string
	for _, r := range known {
		spellings = append(spellings, r.Spellings()...)
	}
	return NotFound("%q is no kind that Kubernetes has, or that the log has shown; did you mean %s?", resource, text.Nearest(resource, spellings))
}
