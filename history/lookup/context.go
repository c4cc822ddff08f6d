package lookup

import (
	"context"
	"slices"

	"github.com/kubewitness/kubewitness/history"
	"github.com/kubewitness/kubewitness/internal/times"
	"github.com/kubewitness/kubewitness/kube"
	"github.com/kubewitness/kubewitness/rules/incident"
)

// maxContext is the most writes in a timeline's Context. It leaves room for those that turn out to have changed nothing.
const maxContext = 60

// addContext finds the updates and patches behind the incident, and what else was written in the incident's namespaces just before it.
func (l *Local) addContext(ctx context.Context, story *Story) error {
	t := &story.Timeline
	t.Causes, t.Context = []history.Write{}, []history.Write{}
	began := story.StartsAt
	if len(t.Objects) > 0 {
		began = times.Earlier(began, t.Objects[0].DeletedAt)
	}
	first := began
	links := causesOf(story)
	for _, link := range links {
		if link.AuditID == "" || link.Time.IsZero() {
			continue
		}
		if began.Sub(link.Time) <= Nearby {
			first = times.Earlier(first, link.Time)
		}
		if link.Name == "" || link.Verb == "delete" {
			continue
		}
		found, err := l.Activity(ctx, history.Query{
			Cluster: story.Cluster, Resource: link.Resource, Name: link.Name, Since: link.Time.Add(-Nearby), Until: link.Time.Add(Nearby),
		})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(found.Writes, func(w history.Write) bool { return w.AuditID == link.AuditID }); i >= 0 && found.Writes[i].IsEdit() {
			t.Causes = append(t.Causes, found.Writes[i])
		}
	}
	slices.SortStableFunc(t.Causes, func(a, b history.Write) int { return a.Time.Compare(b.Time) })
	if len(story.Namespaces) == 0 {
		return nil
	}
	q := history.Query{Cluster: story.Cluster, Since: first.Add(-Nearby), Until: began.Add(-1), Limit: maxWritesRead}
	if len(story.Namespaces) == 1 {
		q.Namespace = story.Namespaces[0]
	}
	found, err := l.Activity(ctx, q)
	for _, w := range found.Writes {
		isInChain := w.AuditID != "" && slices.ContainsFunc(links, func(link incident.Link) bool { return link.AuditID == w.AuditID })
		isHere := slices.Contains(story.Namespaces, w.Namespace) || w.Resource == kube.Namespaces.Name && slices.Contains(story.Namespaces, w.Name)
		if isHere && !isInChain && !isBustle(&w) && len(t.Context) < maxContext {
			t.Context = append(t.Context, w)
		}
	}
	slices.Reverse(t.Context)
	return err
}

// causesOf gives the chain, which leads only to the worst loss, and then the first few writes that the alerts name.
func causesOf(story *Story) []incident.Link {
	const most = 10
	links := slices.Clone(story.Chain)
	for i := range story.Timeline.Alerts {
		c := story.Timeline.Alerts[i].Cause
		if c != nil && len(links) < len(story.Chain)+most && !slices.ContainsFunc(links, func(link incident.Link) bool { return link.AuditID == c.AuditID }) {
			links = append(links, incident.Link{Verb: c.Verb, Resource: c.Resource, Name: c.Name, Time: c.Time, AuditID: c.AuditID})
		}
	}
	return links
}

// isBustle picks out the writes that would crowd out the rest, and only follow from others.
func isBustle(w *history.Write) bool {
	return w.Resource == kube.Pods.Name && !w.IsEdit() || kube.IsHelmRevision(w.Resource, w.Name)
}
